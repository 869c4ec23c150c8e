//! The `replay` command.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use fusebox_core::event::Action;
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::Settings;

use super::batch::{self, replay_all};
use super::exit::Exit;
use super::options::ConfigArgs;
use super::output::{self, print_error, print_json, print_warning, write_output};
use super::parsers::one_of;
use super::report::check_html_path;
use crate::authoring::inspect;
use crate::config::Home;
use crate::replay::{Comparison, Recording, Recordings, replay};
use crate::report::html::{self, ReplayPageBuilder};
use crate::report::replay::{Totals, write_comparison, write_summary};
use crate::store::ConfigSnapshot;
use crate::term::count;
use crate::{config, loader};

#[derive(Args)]
pub(super) struct ReplayArgs {
    /// Transcript files, directories of transcripts, ids of sessions in the journal, or `-` for
    /// standard input [default: this project's transcripts]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Print one line of JSON for each session
    #[arg(long)]
    json: bool,

    /// Also write a self-contained HTML page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Print each event with its facts, as the policies see it, instead of the findings
    #[arg(long, conflicts_with_all = ["json", "html", "fail_on"])]
    events: bool,

    /// Exit with code 3 if any finding has this action or a stronger one
    #[arg(long, value_name = "ACTION", value_parser = one_of::<Action, _>(["steer", "ask", "deny", "halt"]))]
    fail_on: Option<Action>,

    /// Use only this component or standard policy. It keeps its settings from the configuration's
    /// `[policy.NAME]` table
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,

    /// List the decisions that would be different with this configuration file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["html", "events", "policy"])]
    against: Option<PathBuf>,

    #[command(flatten)]
    config: ConfigArgs,
}

impl ReplayArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let workload = batch::start_thread_pool()?;
        self.html.iter().try_for_each(|path| check_html_path(path))?;
        let home = Home::locate()?;
        let settings = self.with_named_policies(self.config.load(&home)?, &home)?;
        let Recordings { found, errors, unrecognized } = Recordings::find(&self.paths, &home)?;
        ensure!(
            found.len() + errors.len() > 0,
            "found no transcripts in the given directories; check the paths"
        );
        let pipeline = loader::local(settings, &home, workload)?;

        for error in &errors {
            print_error(format_args!("{error:#}"));
        }
        let exit = match &self.against {
            Some(other) => self.print_comparisons(
                &pipeline,
                &loader::local(config::load(other)?, &home, workload)?,
                &found,
            )?,
            None if self.events => print_events(&pipeline, &found)?,
            None => self.print_summaries(&pipeline, &found)?,
        };
        if unrecognized > 0 {
            print_warning(format_args!(
                "skipped {} in an unknown format",
                count(unrecognized, "JSON file")
            ));
        }
        Ok(if errors.is_empty() { exit } else { Exit::Error })
    }

    fn with_named_policies(&self, settings: Settings, home: &Home) -> anyhow::Result<Settings> {
        if self.policy.is_empty() {
            return Ok(settings);
        }
        let configured = |path: &PathBuf| {
            let mut spec = inspect::load_standalone(path, home)?;
            if let Some(table) = settings.policies.iter().find(|other| other.name == spec.name) {
                (spec.settings, spec.limits) = (table.settings.clone(), table.limits);
            }
            Ok(spec)
        };
        let policies = self.policy.iter().map(configured).collect::<anyhow::Result<_>>()?;
        Ok(settings.with_policies(policies))
    }

    fn print_comparisons(
        &self,
        pipeline: &Pipeline,
        other: &Pipeline,
        recordings: &[Recording],
    ) -> anyhow::Result<Exit> {
        ensure!(
            !recordings.iter().any(Recording::is_stream),
            "`--against` reads each session twice, so it cannot read standard input; save the session to a file first"
        );
        let (mut sessions, mut added, mut removed, mut exit) = (0, 0, 0, Exit::Success);
        let mut current = Vec::new();
        replay_all(
            pipeline,
            recordings,
            |(), _| {},
            |result| {
                current.push(result);
                Ok(())
            },
        )?;
        let (mut current, mut read_status) = (current.into_iter(), Exit::Success);
        replay_all(
            other,
            recordings,
            |(), _| {},
            |result| {
                let both = current
                    .next()
                    .context("a session was not replayed")?
                    .and_then(|first| Ok((first.0, result?.0)));
                let Some((first, second)) = skip_unreadable(both, &mut read_status) else {
                    return Ok(());
                };
                let comparison = Comparison::new(first, second);
                sessions += usize::from(comparison.has_changes());
                (added, removed) =
                    (added + comparison.added.len(), removed + comparison.removed.len());
                if self.fail_on.is_some_and(|threshold| {
                    comparison.added.iter().any(|entry| entry.finding.action >= threshold)
                }) {
                    exit = Exit::Violation;
                }
                if self.json {
                    print_json(&comparison)
                } else {
                    Ok(write_comparison(&mut output::styled_stdout(), &comparison)?)
                }
            },
        )?;
        if !self.json {
            writeln!(
                output::stdout(),
                "{sessions} of {} would change: {} more, {removed} fewer.",
                count(recordings.len(), "session"),
                count(added, "finding")
            )?;
        }
        Ok(exit.max(read_status))
    }

    fn print_summaries(
        &self,
        pipeline: &Pipeline,
        recordings: &[Recording],
    ) -> anyhow::Result<Exit> {
        let (mut totals, mut pages, mut exit) = (Totals::default(), Vec::new(), Exit::Success);
        let mut read_status = Exit::Success;
        let snapshot = self.html.is_some().then(|| ConfigSnapshot::from_pipeline(pipeline));
        let collect = |page: &mut ReplayPageBuilder, evaluation: &_| {
            if let Some(snapshot) = &snapshot {
                page.record(evaluation, snapshot);
            }
        };
        replay_all(pipeline, recordings, collect, |result| {
            let Some((summary, page)) = skip_unreadable(result, &mut read_status) else {
                return Ok(());
            };
            summary.warnings.iter().for_each(print_warning);
            if self.fail_on.is_some() && summary.strongest_action() >= self.fail_on {
                exit = Exit::Violation;
            }
            totals.add(&summary);
            if self.json {
                print_json(&summary)?;
            } else {
                write_summary(&mut output::styled_stdout(), &summary)?;
            }
            pages.extend(self.html.is_some().then(|| page.finish(summary)));
            Ok(())
        })?;
        if !self.json {
            totals.write(&mut output::styled_stdout())?;
        }
        if let Some(path) = &self.html {
            write_output(path, html::render(&pages)?)?;
        }
        Ok(exit.max(read_status))
    }
}

/// Reports a recording that cannot be read, so that the others are still replayed.
fn skip_unreadable<T>(result: anyhow::Result<T>, status: &mut Exit) -> Option<T> {
    let report = |error: &anyhow::Error| {
        print_error(format_args!("{error:#}"));
        *status = Exit::Error;
    };
    result.inspect_err(report).ok()
}

fn print_events(pipeline: &Pipeline, recordings: &[Recording]) -> anyhow::Result<Exit> {
    let (mut out, mut written) = (std::io::BufWriter::new(output::stdout()), Ok(()));
    for recording in recordings {
        replay(pipeline, recording, &Arc::default(), &mut |evaluation| {
            if written.is_ok() {
                written = serde_json::to_writer(&mut out, &evaluation.event)
                    .map_err(Into::into)
                    .and_then(|()| writeln!(out));
            }
        })?;
    }
    Ok(written.and_then(|()| out.flush()).map(|()| Exit::Success)?)
}
