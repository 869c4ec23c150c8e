//! The `stats` command.

use clap::Args;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::exit::Exit;
use super::options::DatabaseArgs;
use super::output::{self, print_json};
use super::parsers::past_time;
use crate::journal::Selection;
use crate::report::stats::Stats;

#[derive(Args)]
pub(super) struct StatsArgs {
    /// Start with the day of this time in UTC, such as 7d or 2026-03-01 [default: all time]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| past_time(text, &TimeZone::UTC))]
    since: Option<Timestamp>,

    /// Print the totals as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    database: DatabaseArgs,
}

impl StatsArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let since = self.since.map(|time| Offset::UTC.to_datetime(time).date());
        let selection = Selection { since, only_served: false };
        let stats = Stats::collect(&self.database.open_indexed()?.journal, selection)?;
        if self.json {
            print_json(&stats)?;
        } else {
            stats.write(&mut output::styled_stdout())?;
        }
        Ok(Exit::Success)
    }
}
