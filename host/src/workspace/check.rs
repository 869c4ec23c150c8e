//! Runs the check before a finish is accepted, and between the rounds of a supervised run.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use fusebox_core::event::{Event, Runner};
use fusebox_core::facts::disk::experiment::{CheckOutput, Invocation};
use fusebox_core::settings::Settings;

use crate::job::Job;

/// The exit codes of a shell that cannot run or cannot find a program.
const NOT_STARTED_CODES: [i32; 2] = [126, 127];
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The result of running the check.
pub(crate) struct CheckRun {
    command: String,
    passed: bool,
    /// `false` if the check timed out or was killed.
    has_finished: bool,
    /// `false` if the shell could not find or run the program.
    pub(crate) could_start: bool,
    pub(crate) output: String,
}

impl CheckRun {
    /// Runs the check until it fails or has passed `check_runs` times.
    ///
    /// `should_continue` is polled while the check runs. If it returns `false`, the check is
    /// terminated and the result is `None`.
    pub(crate) fn run(
        command: &str,
        settings: &Settings,
        directory: &Path,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> anyhow::Result<Option<Self>> {
        let mut last = None;
        for number in 1..=settings.check_runs {
            let shell = shell(command, directory);
            let result = Self::run_once(command, shell, settings.check_timeout, should_continue);
            let Some(mut run) =
                result.with_context(|| format!("cannot run the check `{command}`"))?
            else {
                return Ok(None);
            };
            if !run.passed {
                if number > 1 {
                    run.output.push_str(
                        "\nThe check passed and then failed with no change in between, \
                         so it is not stable.",
                    );
                }
                return Ok(Some(run));
            }
            last = Some(run);
        }
        Ok(last)
    }

    /// Runs the check once in a scratch copy.
    pub(crate) fn run_in_copy(
        Invocation { command, directory, variables }: &Invocation,
        settings: &Settings,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> io::Result<CheckOutput> {
        let mut shell = shell(command, directory);
        shell.env_clear().envs(variables);
        Ok(match Self::run_once(command, shell, settings.check_timeout, should_continue)? {
            Some(run) if run.has_finished => {
                CheckOutput { passed: Some(run.passed), output: run.output }
            }
            _ => CheckOutput { passed: None, output: String::new() },
        })
    }

    fn run_once(
        command: &str,
        shell: Command,
        timeout: Duration,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Self>> {
        let (mut job, started) = (Job::start(shell, b"", None)?, Instant::now());
        let status = loop {
            match job.wait(POLL_INTERVAL)? {
                None if !should_continue() => return job.terminate().map(|_| None),
                None if started.elapsed() < timeout => {}
                status => break status,
            }
        };
        let mut output = job.terminate()?;
        if status.is_none() {
            output = format!(
                "{output}\nerror: the check was stopped at its time limit (check_timeout = {})",
                timeout.as_secs()
            );
        }
        Ok(Some(Self {
            command: command.to_owned(),
            passed: status.is_some_and(|status| status.success()),
            has_finished: status.is_some_and(|status| status.code().is_some()),
            could_start: status
                .and_then(|status| status.code())
                .is_none_or(|code| !NOT_STARTED_CODES.contains(&code)),
            output,
        }))
    }

    pub(crate) fn into_event(self, runner: Runner) -> Event {
        Event::check_result(runner, self.command, self.passed, self.output)
    }
}

fn shell(command: &str, directory: &Path) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(directory);
    shell
}
