//! The `audit` command.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Context;
use clap::Args;
use fusebox_core::files::replace_file;
use fusebox_core::text::Escaped;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::exit::Exit;
use super::options::{ConfigArgs, DatabaseArgs};
use super::output::{self, print_error, print_json, print_warning};
use super::parsers::past_time;
use crate::artifact::{PrivateKey, archive};
use crate::audit::export::{self, Export, SignedExport};
use crate::audit::{self, AuditReport, AuditSource, JournalSource, Selection, ServerSource};
use crate::config::Home;
use crate::journal::Journal;
use crate::remote::ServerClient;
use crate::term::{BAD, GOOD, WARNING, count};

#[derive(Args)]
pub(super) struct AuditArgs {
    /// The id or id prefix of the session to audit [default: the whole journal]
    session: Option<String>,

    /// Audit the sessions that were active at or after this time, such as 7d or 2026-03-01 (UTC)
    #[arg(long, value_name = "TIME", value_parser = utc_time, conflicts_with_all = ["session", "from"])]
    since: Option<Timestamp>,

    /// Audit the sessions that had started before this time
    #[arg(long, value_name = "TIME", value_parser = utc_time, conflicts_with_all = ["session", "from"])]
    until: Option<Timestamp>,

    /// Read the journal of this server, with the token in `FUSEBOX_OPERATOR_TOKEN`
    #[arg(long, value_name = "URL", conflicts_with_all = ["database", "from"])]
    server: Option<String>,

    /// If the audit passes, export the records and policy components to this signed file
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with = "from")]
    export: Option<PathBuf>,

    /// Audit an exported file instead of the journal
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// The private key to sign with for --export, or the public key to verify with for --from
    #[arg(long, value_name = "FILE")]
    key: Option<String>,

    /// Accept the records that machines have uploaded without their content
    #[arg(long)]
    allow_withheld: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    /// Print every decision and intervention as JSON Lines instead of auditing them
    #[arg(long, conflicts_with_all = ["json", "export"])]
    jsonl: bool,

    #[command(flatten)]
    database: DatabaseArgs,
}

impl AuditArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let home = Home::locate()?;
        let Some(path) = &self.from else {
            let selection =
                Selection { session: self.session.clone(), since: self.since, until: self.until };
            if let Some(url) = &self.server {
                let client = ServerClient::for_operator(url)?;
                return self.audit_source(&ServerSource { client, selection }, &home);
            }
            if self.database.url().is_none() && env::var_os("FUSEBOX_SERVER").is_some() {
                print_warning("this audits the local journal; to audit a server, pass `--server`");
            }
            let journal = Journal::connect(self.database.url().as_deref(), &home.state)?;
            return self.audit_source(&JournalSource::new(&journal, &selection)?, &home);
        };
        fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        let keyring = ConfigArgs::default().keyring(self.key.as_slice(), None, &home)?;
        let SignedExport { artifact, signer, used_embedded_key } =
            match SignedExport::read(path, keyring) {
                Ok(signed) => signed,
                Err(error) => {
                    print_error(format_args!("{error:#}"));
                    return Ok(Exit::Violation);
                }
            };
        writeln!(output::stderr(), "Signed with the key {signer}")?;
        if used_embedded_key {
            print_warning(
                "the signer is not verified, because that key comes from the file itself and anyone can create one; pass the public key that you expect with `--key`",
            );
        }
        self.audit_source(&Export::new(&artifact, self.session.as_deref())?, &home)
    }

    fn audit_source(&self, source: &dyn AuditSource, home: &Home) -> anyhow::Result<Exit> {
        if self.jsonl {
            let mut out = io::BufWriter::new(output::stdout());
            audit::log::write(source, &mut out)?;
            return Ok(out.flush().map(|()| Exit::Success)?);
        }
        let signing = self
            .export
            .as_ref()
            .zip(self.key.as_ref())
            .map(|(path, key)| PrivateKey::read(key.as_ref()).map(|key| (path, key)))
            .transpose()?;
        let mut chains = Vec::new();
        let outcome = audit::audit(source, home, self.allow_withheld, &mut |chain| {
            chains.extend(signing.is_some().then_some(chain))
        })?;
        let printed = if self.json {
            print_json(&outcome)
        } else {
            write_outcome(&outcome, &mut output::styled_stdout()).map_err(Into::into)
        };
        if !outcome.violations.is_empty() {
            return Ok(Exit::Violation);
        }
        if let Some((path, key)) = signing {
            let mut artifact = export::pack(chains, &outcome, source)?;
            let signer = artifact.sign(&key)?;
            replace_file(path, archive::to_bytes(&artifact)?)?;
            writeln!(
                output::stderr(),
                "Wrote {}, signed with the key {signer}",
                Escaped(path.display())
            )?;
        }
        printed.map(|()| Exit::Success)
    }
}

fn utc_time(text: &str) -> anyhow::Result<Timestamp> {
    past_time(text, &TimeZone::UTC)
}

fn write_outcome(outcome: &AuditReport, out: &mut impl Write) -> io::Result<()> {
    for flagged in &outcome.flags {
        let text =
            format!("{} at {:.0}: {}", flagged.source, flagged.flag.noticed, flagged.flag.detail);
        writeln!(out, "{WARNING}flag{WARNING:#}  {}", Escaped(text))?;
    }
    outcome
        .violations
        .iter()
        .try_for_each(|violation| writeln!(out, "{BAD}FAIL{BAD:#}  {}", Escaped(violation)))?;
    let (colour, label) =
        if outcome.violations.is_empty() { (GOOD, "Intact") } else { (BAD, "Not intact") };
    let (sessions, records, decisions) = (
        count(outcome.sessions, "session"),
        count(outcome.records, "record"),
        count(outcome.decisions, "decision"),
    );
    writeln!(
        out,
        "{colour}{label}{colour:#}: {sessions}, {records}, {decisions} reproduced with the same result."
    )?;
    if outcome.decided_by_server > 0 {
        writeln!(
            out,
            "A server made {}. Audit the server's journal to verify them.",
            count(outcome.decided_by_server, "decision")
        )?;
    }
    if outcome.withheld > 0 {
        let decisions = count(outcome.withheld, "decision");
        writeln!(out, "Uploaded without content, and so not reproduced: {decisions}.")?;
    }
    if outcome.continued_sessions > 0 {
        let sessions = count(outcome.continued_sessions, "session");
        writeln!(out, "Continued after a prune, and so not reproduced: {sessions}.")?;
    }
    if outcome.exceptions > 0 {
        let exceptions = count(outcome.exceptions, "exception");
        writeln!(out, "Approvers granted {exceptions}. `fusebox audit --jsonl` lists them.")?;
    }
    if outcome.pruned_sessions > 0 {
        writeln!(
            out,
            "Removed by `prune`, or by `doctor` after its probes: {}.",
            count(outcome.pruned_sessions, "session")
        )?;
    }
    Ok(())
}
