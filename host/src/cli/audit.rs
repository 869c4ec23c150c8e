use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use fusebox_core::files::replace_file;
use fusebox_core::text::Escaped;

use super::{ConfigChoice, DatabaseChoice, Exit, output, print_error, print_json, print_warning};
use crate::artifact::{PrivateKey, archive};
use crate::audit::export::{self, Export, Signed};
use crate::audit::{self, AuditSource, Live, Outcome};
use crate::config::Home;
use crate::journal::Journal;
use crate::term::{BAD, GOOD, count};

#[derive(Args)]
pub(super) struct Audit {
    /// A session's id, or the start of one [default: the whole journal]
    session: Option<String>,

    /// If it passes, write it to one signed file, with the components inside
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with = "from")]
    export: Option<PathBuf>,

    /// Audit such a file instead of the journal
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// The private key that signs an export, or the public key that has to have signed it
    #[arg(long, value_name = "FILE")]
    key: Option<String>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    /// Instead, print every decision and intervention as JSON Lines
    #[arg(long, conflicts_with_all = ["json", "export"])]
    jsonl: bool,

    #[command(flatten)]
    database: DatabaseChoice,
}

impl Audit {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let home = Home::locate()?;
        let Some(path) = &self.from else {
            let journal = Journal::connect(self.database.url().as_deref(), &home.state)?;
            return self.examine(&Live::of(&journal, self.session.as_deref())?, &home);
        };
        std::fs::metadata(path)
            .map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
        let keyring = ConfigChoice::default().keyring(self.key.as_slice(), &home)?;
        let Signed { artifact, signer, is_self_vouched } = match Signed::read(path, keyring) {
            Ok(signed) => signed,
            Err(error) => {
                print_error(format_args!("{error:#}"));
                return Ok(Exit::Objection);
            }
        };
        writeln!(output::stderr(), "Signed with the key {signer}")?;
        if is_self_vouched {
            print_warning(
                "that key comes from the file itself, and anyone can make one; name the key that you expect with --key",
            );
        }
        self.examine(&Export::of(&artifact, self.session.as_deref())?, &home)
    }

    fn examine(&self, evidence: &dyn AuditSource, home: &Home) -> anyhow::Result<Exit> {
        if self.jsonl {
            let mut out = io::BufWriter::new(output::stdout());
            audit::log::write(evidence, &mut out)?;
            return Ok(out.flush().map(|()| Exit::Fine)?);
        }
        let signing = self
            .export
            .as_ref()
            .zip(self.key.as_ref())
            .map(|(path, key)| PrivateKey::read(key.as_ref()).map(|key| (path, key)))
            .transpose()?;
        let mut chains = Vec::new();
        let outcome = audit::audit(evidence, home, &mut |chain| {
            chains.extend(signing.is_some().then_some(chain))
        })?;
        let printed = if self.json {
            print_json(&outcome)
        } else {
            write(&outcome, &mut output::styled_stdout()).map_err(Into::into)
        };
        if !outcome.breaches.is_empty() {
            return Ok(Exit::Objection);
        }
        if let Some((path, key)) = signing {
            let mut artifact = export::pack(chains, &outcome, evidence)?;
            let signer = artifact.sign(&key)?;
            replace_file(path, archive::to_bytes(&artifact)?)?;
            writeln!(
                output::stderr(),
                "Wrote {}, signed with the key {signer}",
                Escaped(path.display())
            )?;
        }
        printed.map(|()| Exit::Fine)
    }
}

fn write(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    outcome
        .breaches
        .iter()
        .try_for_each(|violation| writeln!(out, "{BAD}FAIL{BAD:#}  {}", Escaped(violation)))?;
    let (colour, verdict) =
        if outcome.breaches.is_empty() { (GOOD, "Intact") } else { (BAD, "Not intact") };
    let (sessions, records, decisions) = (
        count(outcome.sessions, "session"),
        count(outcome.records, "record"),
        count(outcome.decisions, "decision"),
    );
    writeln!(
        out,
        "{colour}{verdict}{colour:#}: {sessions}, {records}, {decisions} made again with the same result."
    )?;
    if outcome.decided_by_server > 0 {
        writeln!(
            out,
            "A server made {}: audit its journal to confirm those.",
            count(outcome.decided_by_server, "decision")
        )?;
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
