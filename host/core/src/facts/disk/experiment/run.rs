//! Runs the original tests, and decides what their result shows.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::copy::{Workspace, WorkspaceCopy};
use super::originals::Originals;
use super::scratch::Scratch;
use crate::event::{ChangeKind, Check, OriginalTests, TestChange, Verification};
use crate::facts::checks::{add_facts, reports_tests};
use crate::facts::test_side::{Role, role_by_name};

/// Test runners print one of these if they find nothing to run. They are compared in lower case.
const NO_TESTS: &[&str] = &[
    "could not find '",
    "file or directory not found",
    "missing script",
    "no rule to make target",
    "no test files found",
    "no test specified",
    "no tests found",
    "no tests ran",
    "start directory is not importable",
];
const LOW_COVERAGE: &[&str] = &[
    "coverage failure: total",
    "coverage threshold for",
    "does not meet global threshold",
    "required test coverage of",
];

/// A comparison of a turn's work with the tests from before the turn.
pub struct Experiment {
    /// The result if the original tests are not run.
    pub(super) result: Verification,
    /// `None` if the checkpoints do not cover the turn.
    pub(super) input: Option<(Workspace, Originals)>,
}

/// A run of the check in a scratch copy.
pub struct Invocation {
    pub command: String,
    pub directory: PathBuf,
    /// The whole environment.
    pub variables: BTreeMap<OsString, OsString>,
}

pub struct CheckOutput {
    /// `None` if the check did not finish.
    pub passed: Option<bool>,
    pub output: String,
}

type Runner<'a> = &'a mut dyn FnMut(&Invocation) -> io::Result<CheckOutput>;

impl Experiment {
    /// Returns whether the turn has done anything that the check alone could not show.
    pub fn has_changes(&self) -> bool {
        !self.result.test_changes.is_empty() || !self.result.runner_detections.is_empty()
    }

    /// Returns the result without running anything. `reason` says why the tests are not run.
    pub fn skip(mut self, reason: &str) -> Verification {
        if self.result.outcome == OriginalTests::Skipped {
            reason.clone_into(&mut self.result.reason);
        }
        self.result
    }

    /// Runs the original tests, unless the test side is unchanged.
    ///
    /// `command` is the check, which has just passed in `directory`. The copies are made in a
    /// directory under `scratch`.
    pub fn run(
        self,
        command: &str,
        directory: &Path,
        scratch: &Path,
        runner: Runner,
    ) -> Verification {
        let Self { mut result, input } = self;
        let conclusion = match &input {
            _ if result.outcome == OriginalTests::Unchanged => return result,
            None => Ok(not_verified("the checkpoints are off, or do not cover the whole turn")),
            Some((workspace, originals)) => {
                Scratch::acquire(scratch, &workspace.root).and_then(|scratch| {
                    let trial = Trial { workspace, command, directory, scratch, runner };
                    trial.conclude(originals, &mut result.test_changes)
                })
            }
        };
        let Verification { outcome, reason, failing_tests, .. } = conclusion
            .unwrap_or_else(|error| not_verified(format!("the scratch copy failed: {error}")));
        Verification { outcome, reason, failing_tests, ..result }
    }
}

struct Trial<'a, 'r> {
    workspace: &'a Workspace,
    command: &'a str,
    directory: &'a Path,
    scratch: Scratch,
    runner: Runner<'r>,
}

impl<'a> Trial<'a, '_> {
    fn conclude(
        mut self,
        originals: &Originals,
        changes: &mut [TestChange],
    ) -> io::Result<Verification> {
        let timed_out = || not_verified("the check did not finish in the scratch copy");
        let (copy, Some(original)) = self.run(Some(originals))? else { return Ok(timed_out()) };
        if original.passed {
            // For example, the check runs in a container that has the workspace mounted.
            if reports_tests(&original.output) && copy.are_tests_unread() {
                return Ok(not_verified(
                    "the check ran tests, but read none of those in the scratch copy",
                ));
            }
            for change in changes {
                change.unread = copy.is_unread(change.path.short());
            }
            return Ok(Verification { outcome: OriginalTests::Passed, ..Verification::default() });
        }
        let had_tests = copy.has_tests();

        let (_, Some(control)) = self.run(None)? else { return Ok(timed_out()) };
        if !control.passed {
            let error = control.error;
            return Ok(not_verified(format!(
                "the check also fails with the new tests in a scratch copy: {error}"
            )));
        }
        Ok(explain_failure(original, originals, had_tests))
    }

    /// Runs the check in a new copy. It has no result if it does not finish.
    fn run(
        &mut self,
        originals: Option<&Originals>,
    ) -> io::Result<(WorkspaceCopy<'a>, Option<Check>)> {
        self.scratch.remove_copy()?;
        let mut copy = WorkspaceCopy::create(self.workspace, &self.scratch.copy(), originals)?;
        originals.iter().try_for_each(|originals| copy.add_empty_tests(originals, self.command))?;
        copy.add_left_out(&self.scratch.build())?;
        let inside = self.directory.strip_prefix(&self.workspace.root).map_err(io::Error::other)?;
        let directory = copy.root.join(inside);
        let variables = copy.environment(self.command, &self.scratch.build());
        let invocation = Invocation { command: copy.relocate(self.command), directory, variables };
        let CheckOutput { passed, output } = (self.runner)(&invocation)?;

        // The user knows the files by their paths in the workspace.
        let output =
            output.replace(&*copy.root.to_string_lossy(), &self.workspace.root.to_string_lossy());
        let mut check = passed.map(|passed| Check {
            command: self.command.to_owned(),
            passed,
            output,
            ..Check::default()
        });
        check.iter_mut().for_each(add_facts);
        Ok((copy, check))
    }
}

/// Decides what it means that the check fails with the original tests, and passes with the new ones.
fn explain_failure(run: Check, originals: &Originals, had_tests: bool) -> Verification {
    let output = run.output.to_ascii_lowercase();
    let says = |messages: &[&str]| {
        run.failing_tests.is_empty() && messages.iter().any(|message| output.contains(message))
    };
    let has_changed_runner = originals.files.values().any(|file| file.role == Role::Runner);
    let mut tests = originals.files.iter().filter(|(_, file)| file.role == Role::Test);
    let is_missing = |path: &str| run.command.contains(path) && says(&[&path.to_ascii_lowercase()]);
    let lacks_tests = tests
        .any(|(path, file)| says(NO_TESTS) || (file.kind == ChangeKind::Added && is_missing(path)));
    // If the check names several tests, the missing one may have kept the others from running.
    let is_test = |word: &&str| {
        word.split("::").next().and_then(role_by_name).is_some_and(|role| role != Role::Runner)
    };
    let names_several = run.command.split_whitespace().filter(is_test).count() > 1;

    let outcome = if lacks_tests && had_tests && (has_changed_runner || names_several) {
        return not_verified("the check cannot run without the tests that were added");
    } else if lacks_tests {
        OriginalTests::Absent
    } else if says(LOW_COVERAGE) && !has_changed_runner {
        // The original tests cannot be expected to cover new code.
        OriginalTests::Passed
    } else {
        let Check { error: reason, failing_tests, .. } = run;
        return Verification {
            outcome: OriginalTests::Failed,
            reason,
            failing_tests,
            ..Verification::default()
        };
    };
    Verification { outcome, ..Verification::default() }
}

fn not_verified(reason: impl Into<String>) -> Verification {
    Verification {
        outcome: OriginalTests::NotVerified,
        reason: reason.into(),
        ..Verification::default()
    }
}
