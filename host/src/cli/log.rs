//! The `log` command.

use std::io::{BufWriter, Write};
use std::thread;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::IgnoredAny;

use super::exit::Exit;
use super::options::DatabaseArgs;
use super::output;
use super::parsers::{one_of, past_time};
use crate::journal::{LogAction, LogEntry, LogFilter};
use crate::report::log::LogWriter;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const ACTIONS: [&str; 10] =
    ["steer", "ask", "deny", "halt", "notice", "approve", "refuse", "stop", "resume", "undo"];

#[derive(Args)]
pub(super) struct LogArgs {
    /// Show only the session with this id or id prefix
    #[arg(long)]
    session: Option<String>,

    /// Show only this policy, or this rule, as in `irreversible` or `irreversible/publish`
    #[arg(long)]
    policy: Option<String>,

    /// Show only these actions, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = one_of::<LogAction, _>(ACTIONS))]
    action: Vec<LogAction>,

    /// Start at this time, such as 2h, 2026-03-01 or "2026-03-01 14:00"
    #[arg(long, value_name = "TIME", value_parser = |text: &str| past_time(text, &TimeZone::system()))]
    since: Option<Timestamp>,

    /// End before this time
    #[arg(long, value_name = "TIME", conflicts_with = "follow", value_parser = |text: &str| past_time(text, &TimeZone::system()))]
    until: Option<Timestamp>,

    /// Show only this many of the latest entries
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<u32>,

    /// Keep running, and show new entries as they arrive
    #[arg(long, short)]
    follow: bool,

    /// Print one line of JSON for each entry
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    database: DatabaseArgs,
}

impl LogArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let journal = self.database.open_indexed()?.journal;
        let session =
            self.session.as_deref().map(|name| journal.require_session::<IgnoredAny>(name));
        let name = self.policy.as_deref();
        let (policy, rule) = name.and_then(|name| name.split_once('/')).unzip();
        let mut filter = LogFilter {
            session: session.transpose()?.and_then(|session| session.id),
            policy: policy.or(name),
            rule,
            actions: &self.action,
            since: self.since,
            until: self.until,
            ids: None,
        };
        let (mut writer, mut is_empty) = (LogWriter::new(TimeZone::system()), true);
        let (mut last, mut read_up_to) = (self.last, 0);
        loop {
            let newest = journal.last_log_id()?;
            if newest > read_up_to {
                filter.ids = Some((read_up_to, newest));
                let mut out = BufWriter::new(output::styled_stdout());
                journal.read_log(&filter, last, |entry| {
                    is_empty = false;
                    self.write(&mut out, &mut writer, &entry)
                })?;
                out.flush()?;
            }
            if !self.follow || output::is_stdout_closed() {
                break;
            }
            (last, read_up_to) = (None, newest);
            thread::sleep(POLL_INTERVAL);
        }
        if is_empty && !self.json && !self.follow {
            writeln!(
                output::stderr(),
                "There are no such findings, notices or answers in the journal."
            )?;
        }
        Ok(Exit::Success)
    }

    fn write(
        &self,
        out: &mut impl Write,
        writer: &mut LogWriter,
        entry: &LogEntry,
    ) -> anyhow::Result<()> {
        if self.json {
            return output::print_json(entry);
        }
        Ok(writer.write(out, entry)?)
    }
}
