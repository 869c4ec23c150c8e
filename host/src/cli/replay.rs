use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{ConfigChoice, Exit, one_of, print_error, print_warning};
use crate::agents::transcript::{self, Found};
use crate::config::{Config, Home};
use crate::engine::Workload;
use crate::event::Action;
use crate::journal::Journal;
use crate::report::replay::{Account, replay, replay_journalled};
use crate::report::style::count;
use crate::report::terminal::{self, Totals};
use crate::session::{Guard, Row};

/// Sessions are replayed this many at a time, so that output is in order and memory is bounded.
const BATCH: usize = 64;
const STACK_BYTES: usize = 8 << 20;
/// Work on fewer sessions than this is over before a bar could be read.
const SESSIONS_FOR_A_BAR: usize = 8;

#[derive(Args)]
pub(super) struct Replay {
    /// Transcripts, folders of them, ids of sessions in the journal, or - for standard input [default: this project's transcripts]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one line of JSON for each session
    #[arg(long)]
    json: bool,
    /// Print each event with its facts, as the policies see it, instead of the findings
    #[arg(long, conflicts_with = "json")]
    events: bool,
    /// Exit with 3 if a finding is at least this strong
    #[arg(long, value_name = "ACTION", value_parser = one_of::<Action, _>(["steer", "ask", "deny", "halt"]))]
    fail_on: Option<Action>,
    #[command(flatten)]
    config: ConfigChoice,
}

impl Replay {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        // With less, analysing each shell command would have to map a stack of its own.
        rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global().ok();
        let home = Home::locate()?;
        let config = self.config.load(&home)?;
        let journal =
            Journal::exists(&home.state).then(|| Journal::open(&home.state)).and_then(Result::ok);
        // What is not a file may be a session in the journal.
        let (mut paths, mut journalled) = (Vec::new(), Vec::<Row>::new());
        for path in &self.paths {
            let name = path.to_str().filter(|&name| name != transcript::STDIN && !path.exists());
            match name
                .zip(journal.as_ref())
                .map_or(Ok(None), |(name, journal)| journal.find_session(name))?
            {
                Some(session) => journalled.push(session),
                None => paths.push(path.clone()),
            }
        }
        let Found { sessions, errors, foreign } =
            if self.paths.is_empty() { of_this_project()? } else { transcript::discover(&paths) };
        ensure!(
            sessions.len() + errors.len() + journalled.len() > 0,
            "found no transcripts in the folders given"
        );
        let threads = u32::try_from(rayon::current_num_threads())?;
        let guard = Guard::load(config, &home.cache, Workload::Heavy { threads })?;

        let mut printer = Printer { options: &self, totals: Totals::default(), exit: Exit::Fine };
        errors.into_iter().try_for_each(|error| printer.print(Err(error.into())))?;
        for (journal, session) in journal
            .iter()
            .flat_map(|journal| journalled.iter().map(move |session| (journal, session)))
        {
            printer.print(replay_journalled(&guard, journal, session))?;
        }
        if self.events {
            let mut out = std::io::BufWriter::new(std::io::stdout());
            for files in &sessions {
                replay(&guard, files, &mut |event| {
                    Ok(writeln!(out, "{}", serde_json::to_string(event)?)?)
                })?;
            }
            return Ok(out.flush().map(|()| printer.exit)?);
        }
        let bar = progress_bar(sessions.len())?;
        for batch in sessions.chunks(BATCH) {
            let accounts = batch
                .par_iter()
                .with_max_len(1)
                .map(|files| replay(&guard, files, &mut |_| Ok(())));
            let accounts: Vec<_> = accounts.inspect(|_| bar.inc(1)).collect();
            bar.suspend(|| accounts.into_iter().try_for_each(|account| printer.print(account)))?;
        }
        bar.finish_and_clear();
        if foreign > 0 {
            print_warning(format_args!(
                "skipped {} in no known format",
                count(foreign, "JSON file")
            ));
        }
        if !self.json {
            printer.totals.write(&mut anstream::stdout())?;
        }
        Ok(printer.exit)
    }
}

fn of_this_project() -> anyhow::Result<Found> {
    let project = Config::project_root(&std::env::current_dir()?);
    let paths = transcript::of_project(&project);
    ensure!(
        !paths.is_empty(),
        "found no transcripts of Claude Code, Codex or Gemini CLI for {}; name a file or folder",
        project.display()
    );
    Ok(transcript::discover(&paths))
}

struct Printer<'a> {
    options: &'a Replay,
    totals: Totals,
    exit: Exit,
}

impl Printer<'_> {
    fn print(&mut self, account: anyhow::Result<Account>) -> anyhow::Result<()> {
        let Ok(account) = account.inspect_err(|error| print_error(format_args!("{error:#}")))
        else {
            self.exit = Exit::Error;
            return Ok(());
        };
        account.warnings.iter().for_each(print_warning);
        if self.options.fail_on.is_some() && account.strongest_action() >= self.options.fail_on {
            self.exit = self.exit.max(Exit::Objection);
        }
        self.totals.add(&account);
        if self.options.json {
            Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(&account)?)?)
        } else {
            Ok(terminal::write_account(&mut anstream::stdout(), &account)?)
        }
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
