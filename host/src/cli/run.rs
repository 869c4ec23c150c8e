//! The `run` command.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use jiff::SignedDuration;

use super::exit::Exit;
use super::options::ConfigArgs;
use super::output::{self, print_warning};
use super::parsers::duration;
use crate::admin::Admin;
use crate::config;
use crate::report::session::{SessionOutcome, SessionReport};
use crate::report::text;
use crate::supervise::{RunOptions, Supervisor};
use crate::sync::Synchronizer;

#[derive(Args)]
pub(super) struct RunArgs {
    /// The task for the agent, in plain words
    #[arg(
        long,
        value_name = "TEXT",
        required_unless_present = "resume",
        allow_hyphen_values = true
    )]
    goal: Option<String>,

    /// A shell command that succeeds when the task is done [default: `check` in fusebox.toml]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,

    /// Start the agent even if the check passes already, for work such as adding a feature
    #[arg(long)]
    from_green: bool,

    /// A stable id for the task, so that rewording the goal does not count as goal drift
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,

    /// Continue an earlier run, keeping its counters [default: the latest run in this project]
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,

    /// Write the run's state to this JSON file [default: a file next to the journal]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    /// How long the agent may work in one round, such as 20m [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    round_timeout: Option<SignedDuration>,

    #[command(flatten)]
    config: ConfigArgs,

    /// The command that starts the agent. It receives the prompt on standard input, or in place of
    /// `{prompt}` or `{prompt_file}`
    #[arg(last = true, value_name = "AGENT", required_unless_present = "resume")]
    agent: Vec<String>,
}

impl RunArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let Self { goal, check, from_green, task_id, resume, state, round_timeout, config, agent } =
            self;
        let options = RunOptions {
            goal,
            task_id,
            check,
            from_green,
            agent,
            state_file: state,
            round_timeout,
            configuration: config.explicit_source()?,
            resume,
        };
        let (admin, mut out) = (Admin::open_privileged()?, output::styled_stdout());
        // A job's machine may be new, and may be gone before a background process has finished.
        let organization = config::organization();
        let synchronize =
            || match (Synchronizer { admin: &admin, organization: &organization }).run(false) {
                Ok(outcome) => {
                    outcome.errors().for_each(|error| print_warning(format_args!("{error:#}")))
                }
                Err(error) => print_warning(format_args!("{error:#}")),
            };
        synchronize();
        let session = Supervisor::run(&options, &admin, &mut out);
        synchronize();
        let session = session?;

        let report = SessionReport::load(&admin, &session)?;
        let next_step = match session.state.pipeline.halt() {
            Some(halt) if halt.cause.is_pause() => " To continue, run `fusebox run --resume`.",
            Some(_) => " To continue, run `fusebox resume`, then `fusebox run --resume`.",
            None => "",
        };
        // The exit code must be correct even if the terminal has been closed.
        let mut print_summary = || {
            writeln!(out)?;
            text::write_summary(&mut out, &report)?;
            text::write_restart_prompt(&mut out, &report)?;
            let gap = if report.restart_prompt.is_some() { "\n" } else { "" };
            writeln!(out, "{gap}Run `fusebox report` for details.{next_step}")
        };
        if let Err(error) = print_summary() {
            tracing::debug!("cannot print the summary of the run: {error}");
        }
        Ok(if report.outcome == SessionOutcome::Passed { Exit::Success } else { Exit::Violation })
    }
}
