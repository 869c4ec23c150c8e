//! Runs the check: before a finish is accepted, and between a supervisor's rounds.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use fusebox_core::event::{Event, Runner};
use fusebox_core::settings::Settings;

use crate::job::Job;

/// What a shell exits with when it can't run, or can't find, a program.
const NOT_STARTED: [i32; 2] = [126, 127];
const POLL: Duration = Duration::from_millis(200);

pub(crate) struct CheckRun {
    command: String,
    passed: bool,
    pub(crate) could_start: bool,
    pub(crate) output: String,
}

impl CheckRun {
    /// Runs it until it fails or has passed `check_runs` times. Returns `None` if `should_continue` said no.
    pub(crate) fn run(
        command: &str,
        settings: &Settings,
        folder: &Path,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> anyhow::Result<Option<Self>> {
        let mut last = None;
        for number in 1..=settings.check_runs {
            let once = Self::once(command, settings.check_timeout, folder, should_continue);
            let Some(mut run) =
                once.with_context(|| format!("cannot run the check `{command}`"))?
            else {
                return Ok(None);
            };
            if !run.passed {
                if number > 1 {
                    run.output.push_str("\nThe check passed and then failed, with no change between: it is not stable.");
                }
                return Ok(Some(run));
            }
            last = Some(run);
        }
        Ok(last)
    }

    fn once(
        command: &str,
        limit: Duration,
        folder: &Path,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> std::io::Result<Option<Self>> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", command]).current_dir(folder);
        let (mut job, started) = (Job::start(shell, b"", None)?, Instant::now());
        let status = loop {
            match job.wait(POLL)? {
                None if !should_continue() => return job.end().map(|_| None),
                None if started.elapsed() < limit => {}
                status => break status,
            }
        };
        let mut output = job.end()?;
        if status.is_none() {
            output = format!(
                "{output}\nerror: the check was ended at its time limit (check_timeout = {})",
                limit.as_secs()
            );
        }
        Ok(Some(Self {
            command: command.to_owned(),
            passed: status.is_some_and(|status| status.success()),
            could_start: status
                .and_then(|status| status.code())
                .is_none_or(|code| !NOT_STARTED.contains(&code)),
            output,
        }))
    }

    pub(crate) fn into_event(self, runner: Runner) -> Event {
        Event::check_result(runner, self.command, self.passed, self.output)
    }
}
