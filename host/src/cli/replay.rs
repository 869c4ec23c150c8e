use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{ConfigChoice, Exit, one_of, print_error, print_warning};
use crate::agents::transcript::{self, Found};
use crate::config::{Config, Home};
use crate::engine::Workload;
use crate::event::Action;
use crate::report::replay::replay;
use crate::report::style::count;
use crate::report::terminal::{self, Totals};
use crate::session::Guard;

/// Sessions are replayed this many at a time, so that output is in order and memory is bounded.
const BATCH: usize = 64;
/// Work on fewer sessions than this is over before a bar could be read.
const SESSIONS_FOR_A_BAR: usize = 8;

#[derive(Args)]
pub(super) struct Replay {
    /// Transcripts, folders of them, or - for standard input [default: this project's transcripts]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one line of JSON for each session
    #[arg(long)]
    json: bool,
    /// Exit with 3 if a finding is at least this strong
    #[arg(long, value_name = "ACTION", value_parser = one_of::<Action, _>(["steer", "ask", "deny", "halt"]))]
    fail_on: Option<Action>,
    #[command(flatten)]
    config: ConfigChoice,
}

impl Replay {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let home = Home::locate()?;
        let config = self.config.load(&home)?;
        let Found { sessions, errors, foreign } = self.find()?;
        let threads = u32::try_from(rayon::current_num_threads())?;
        let guard = Guard::load(config, &home.cache, Workload::Heavy { threads })?;

        errors.iter().for_each(print_error);
        let mut exit = if errors.is_empty() { Exit::Fine } else { Exit::Error };
        let mut out = anstream::stdout();
        let mut totals = Totals::default();
        let bar = progress_bar(sessions.len())?;
        for batch in sessions.chunks(BATCH) {
            let accounts: Vec<_> = batch
                .par_iter()
                .with_max_len(1)
                .map(|files| replay(&guard, files))
                .inspect(|_| bar.inc(1))
                .collect();
            bar.suspend(|| {
                for account in accounts {
                    let Ok(account) = account.inspect_err(|error| print_error(error)) else {
                        exit = Exit::Error;
                        continue;
                    };
                    account.warnings.iter().for_each(print_warning);
                    if self.fail_on.is_some() && account.strongest_action() >= self.fail_on {
                        exit = exit.max(Exit::Objection);
                    }
                    totals.add(&account);
                    if self.json {
                        writeln!(std::io::stdout(), "{}", serde_json::to_string(&account)?)?;
                    } else {
                        terminal::write_account(&mut out, &account)?;
                    }
                }
                anyhow::Ok(())
            })?;
        }
        bar.finish_and_clear();
        if foreign > 0 {
            print_warning(format_args!(
                "skipped {} in no known format",
                count(foreign, "JSON file")
            ));
        }
        if !self.json {
            totals.write(&mut out)?;
        }
        Ok(exit)
    }

    fn find(&self) -> anyhow::Result<Found> {
        if !self.paths.is_empty() {
            let found = transcript::discover(&self.paths);
            ensure!(
                !found.sessions.is_empty() || !found.errors.is_empty(),
                "found no transcripts in the folders given"
            );
            return Ok(found);
        }
        let project = Config::project_root(&std::env::current_dir()?);
        let paths = transcript::of_project(&project);
        if paths.is_empty() {
            bail!(
                "found no transcripts of Claude Code, Codex or Gemini CLI for {}; name a file or folder",
                project.display()
            );
        }
        Ok(transcript::discover(&paths))
    }
}

/// It draws only on a terminal.
fn progress_bar(sessions: usize) -> anyhow::Result<ProgressBar> {
    if sessions < SESSIONS_FOR_A_BAR {
        return Ok(ProgressBar::hidden());
    }
    let style =
        ProgressStyle::with_template("Replaying {wide_bar} {pos}/{len} sessions, {eta} left")?;
    let bar = ProgressBar::new(sessions as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar)
}
