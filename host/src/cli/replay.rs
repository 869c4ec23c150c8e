use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use fusebox_core::event::Action;
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::Settings;

use super::batch::{self, in_order};
use super::{
    ConfigChoice, Exit, one_of, output, print_error, print_json, print_warning, write_output,
};
use crate::agents::transcript::STDIN;
use crate::authoring::inspect;
use crate::config::Home;
use crate::replay::{Recording, Recordings, ReplaySummary, replay};
use crate::report::comparison::Comparison;
use crate::report::html::{self, SessionPage};
use crate::report::terminal::{self, Totals};
use crate::report::timeline::Timeline;
use crate::term::count;
use crate::{config, loader};

#[derive(Args)]
pub(super) struct Replay {
    /// Transcripts, folders of them, ids of sessions in the journal, or - for standard input [default: this project's transcripts]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Print one line of JSON for each session
    #[arg(long)]
    json: bool,

    /// Also write a self-contained page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Print each event with its facts, as the policies see it, instead of the findings
    #[arg(long, conflicts_with_all = ["json", "html", "fail_on"])]
    events: bool,

    /// Exit with 3 if a finding is at least this strong
    #[arg(long, value_name = "ACTION", value_parser = one_of::<Action, _>(["steer", "ask", "deny", "halt"]))]
    fail_on: Option<Action>,

    /// Judge with only this component, or standard policy. A table of its name gives its settings
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,

    /// List the decisions that would be different under this configuration
    #[arg(long, value_name = "FILE", conflicts_with_all = ["html", "events", "policy"])]
    against: Option<PathBuf>,

    #[command(flatten)]
    config: ConfigChoice,
}

impl Replay {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let workload = batch::prepare()?;
        self.html.iter().try_for_each(|path| super::report::ensure_page(path))?;
        let home = Home::locate()?;
        let config = self.with_named_policies(self.config.load(&home)?, &home)?;
        let Recordings { found, errors, foreign } = Recordings::find(&self.paths, &home)?;
        ensure!(found.len() + errors.len() > 0, "found no transcripts in the folders given");
        let pipeline = loader::local(config, &home, workload)?;

        for error in &errors {
            print_error(format_args!("{error:#}"));
        }
        let exit = match &self.against {
            Some(other) => self.print_changes(
                &pipeline,
                &loader::local(config::load(other)?, &home, workload)?,
                &found,
            )?,
            None if self.events => print_events(&pipeline, &found)?,
            None => self.print_accounts(&pipeline, &found)?,
        };
        if foreign > 0 {
            print_warning(format_args!(
                "skipped {} in no known format",
                count(foreign, "JSON file")
            ));
        }
        Ok(if errors.is_empty() { exit } else { Exit::Error })
    }

    fn with_named_policies(&self, config: Settings, home: &Home) -> anyhow::Result<Settings> {
        if self.policy.is_empty() {
            return Ok(config);
        }
        let configured = |path: &PathBuf| {
            let mut spec = inspect::load_standalone(path, home)?;
            if let Some(table) = config.policies.iter().find(|other| other.name == spec.name) {
                (spec.settings, spec.limits) = (table.settings.clone(), table.limits);
            }
            Ok(spec)
        };
        let policies = self.policy.iter().map(configured).collect::<anyhow::Result<_>>()?;
        Ok(config.with_only(policies))
    }

    fn print_changes(
        &self,
        pipeline: &Pipeline,
        other: &Pipeline,
        recordings: &[Recording],
    ) -> anyhow::Result<Exit> {
        ensure!(
            self.paths.iter().all(|path| path != STDIN),
            "`--against` reads each session twice, so it needs files"
        );
        let (mut sessions, mut added, mut removed, mut exit) = (0, 0, 0, Exit::Fine);
        let work = |recording: &Recording| {
            Ok(Comparison::of(
                replay(pipeline, recording, &mut |_| {})?,
                replay(other, recording, &mut |_| {})?,
            ))
        };
        let all_read = in_order(recordings, work, |comparison| {
            sessions += usize::from(comparison.is_change());
            (added, removed) = (added + comparison.added.len(), removed + comparison.removed.len());
            if self.fail_on.is_some_and(|least| {
                comparison.added.iter().any(|placed| placed.finding.action >= least)
            }) {
                exit = Exit::Objection;
            }
            if self.json {
                print_json(&comparison)
            } else {
                Ok(comparison.write(&mut output::styled_stdout())?)
            }
        })?;
        if !self.json {
            writeln!(
                output::stdout(),
                "{sessions} of {} would change: {} more, {removed} fewer.",
                count(recordings.len(), "session"),
                count(added, "finding")
            )?;
        }
        Ok(exit.max(all_read))
    }

    fn print_accounts(
        &self,
        pipeline: &Pipeline,
        recordings: &[Recording],
    ) -> anyhow::Result<Exit> {
        let (mut totals, mut sheets, mut exit) = (Totals::default(), Vec::new(), Exit::Fine);
        let work = |recording: &Recording| {
            let mut timeline = self.html.is_some().then(Timeline::default);
            let account = replay(pipeline, recording, &mut |evaluation| {
                if let Some(timeline) = &mut timeline {
                    timeline.note(evaluation);
                }
            })?;
            Ok((account, timeline))
        };
        let all_read = in_order(recordings, work, |(account, timeline): (ReplaySummary, _)| {
            account.warnings.iter().for_each(print_warning);
            if self.fail_on.is_some() && account.strongest_action() >= self.fail_on {
                exit = Exit::Objection;
            }
            totals.add(&account);
            if self.json {
                print_json(&account)?;
            } else {
                terminal::write_account(&mut output::styled_stdout(), &account)?;
            }
            sheets.extend(timeline.map(|timeline| SessionPage::of_replay(account, timeline)));
            Ok(())
        })?;
        if !self.json {
            totals.write(&mut output::styled_stdout())?;
        }
        if let Some(path) = &self.html {
            write_output(path, html::page(&sheets)?)?;
        }
        Ok(exit.max(all_read))
    }
}

fn print_events(pipeline: &Pipeline, recordings: &[Recording]) -> anyhow::Result<Exit> {
    let (mut out, mut written) = (std::io::BufWriter::new(output::stdout()), Ok(()));
    for recording in recordings {
        replay(pipeline, recording, &mut |evaluation| {
            if written.is_ok() {
                written = serde_json::to_writer(&mut out, &evaluation.event)
                    .map_err(Into::into)
                    .and_then(|()| writeln!(out));
            }
        })?;
    }
    Ok(written.and_then(|()| out.flush()).map(|()| Exit::Fine)?)
}
