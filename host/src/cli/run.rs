use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use jiff::SignedDuration;

use super::{ConfigChoice, Exit, duration, output};
use crate::admin::Admin;
use crate::report::session::{SessionOutcome, SessionReport};
use crate::report::text;
use crate::supervise::{RunOptions, Supervisor};

#[derive(Args)]
pub(super) struct Run {
    /// What the agent is to do
    #[arg(
        long,
        value_name = "TEXT",
        required_unless_present = "resume",
        allow_hyphen_values = true
    )]
    goal: Option<String>,

    /// The shell command that decides "done" [default: `check` in fusebox.toml]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,

    /// Pins the goal's identity, so that rewording it is no drift
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,

    /// Go on with a run, with its counters intact [default: the latest here]
    #[arg(long, value_name = "RUN", num_args = 0..=1, default_missing_value = "")]
    resume: Option<String>,

    /// Where to keep the JSON state file [default: beside the journal]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    /// How long the agent may work in one round, such as 20m [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    round_timeout: Option<SignedDuration>,

    #[command(flatten)]
    config: ConfigChoice,

    /// The agent's command. It gets the prompt on stdin, or in place of `{prompt}` or `{prompt_file}`
    #[arg(last = true, value_name = "AGENT", required_unless_present = "resume")]
    agent: Vec<String>,
}

impl Run {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let Self { goal, check, task_id, resume, state, round_timeout, config, agent } = self;
        let order = RunOptions {
            goal,
            task_id,
            check,
            agent,
            state_file: state,
            round_timeout,
            configuration: config.source()?,
            resume,
        };
        let (admin, mut out) = (Admin::open_privileged()?, output::styled_stdout());
        let session = Supervisor::run(&order, &admin, &mut out)?;

        let story = SessionReport::whole(&admin, &session, &mut |_| {})?;
        let way_forward = match session.state.pipeline.halt() {
            Some(halt) if halt.cause.is_pause() => " To go on: `fusebox run --resume`.",
            Some(_) => " To go on: `fusebox resume`, then `fusebox run --resume`.",
            None => "",
        };
        // The exit code has to be right even if nobody is reading.
        let mut sum_up = || {
            writeln!(out)?;
            text::write_brief(&mut out, &story)?;
            writeln!(out, "`fusebox report` has the whole story.{way_forward}")
        };
        sum_up().ok();
        Ok(if story.outcome == SessionOutcome::Passed { Exit::Fine } else { Exit::Objection })
    }
}
