//! Parses the output of test runners and compilers.

use super::runners::{self, Line, Meaning};
use crate::event::{Check, Fingerprint};
use crate::facts::credentials::Secrets;
use crate::facts::noise;

/// A longer line is data that a test has printed.
const MAX_LINE: usize = 2000;
const MAX_TESTS_TO_COMPARE: usize = 1000;
const MAX_TESTS: usize = 50;
const MAX_NAME: usize = 200;
const MAX_ERROR: usize = 300;

/// Jest prints these like the names of failing tests.
const NOT_TEST_NAMES: &[&str] = &["Console", "Deprecation", "Validation"];
const COMPILER_ERRORS: &[&str] =
    &[": error:", ": error TS", "): error ", "error[E", ": fatal error:"];
/// A line that starts with one of these describes the cause of a failure.
const CAUSE_STARTS: &[&str] = &[
    "E ",
    "left:",
    "right:",
    "Expected",
    "Received",
    "expected:",
    "actual:",
    "Actual:",
    "got:",
    "Failed asserting",
    "error:",
    "- ",
    "+ ",
];
const CAUSES: &[&str] =
    &["Error", "Exception", "assertion", "panicked at", "_test.go:", "expected", "panic:"];

/// The result of a run, as its output reports it.
#[derive(Default)]
pub(super) struct Summary {
    /// `None` if the output does not report a result.
    pub(super) passed: Option<bool>,
    tests: Vec<String>,
    /// The number of failures that the runner reports.
    failures: Option<u32>,
    compiler_errors: u32,
    causes: String,
}

impl Summary {
    pub(super) fn parse(output: &str) -> Self {
        let plain = noise::without_colors(output);
        let lines = || plain.lines().map(str::trim).filter(|line| line.len() < MAX_LINE);
        let mut summary = Self::default();
        let (mut has_ended, mut has_failed, mut has_error) = (false, false, false);
        let (mut subtotals, mut numbers_failures) = (0_u32, false);
        for line in lines() {
            match runners::recognize(line) {
                Some(Line {
                    meaning: meaning @ (Meaning::Total | Meaning::Subtotal),
                    runner,
                    ..
                }) => {
                    let mut failures = runners::count_failures(line);
                    if meaning == Meaning::Subtotal {
                        subtotals = subtotals.saturating_add(failures);
                        failures = subtotals;
                    }
                    // A runner may print one total for files and another for tests.
                    summary.failures = summary.failures.max(Some(failures));
                    (has_ended, has_failed) = (true, has_failed || failures > 0);
                    numbers_failures |= runner.numbers_failures;
                    continue;
                }
                Some(Line { meaning: Meaning::Passed, .. }) => has_ended = true,
                Some(Line { meaning: Meaning::Failed, .. }) => has_failed = true,
                Some(Line { meaning: Meaning::Error, .. }) => has_error = true,
                Some(Line { test: Some(test), meaning, .. }) => {
                    has_failed |= meaning == Meaning::FailedSuite;
                    summary.add_test(test);
                }
                _ => {}
            }
            summary.add_cause(line);
        }
        if numbers_failures && summary.tests.is_empty() {
            lines().filter_map(runners::numbered_test).for_each(|test| summary.add_test(test));
        }
        // A passing test can log anything, so the runner's summary takes priority.
        has_failed |=
            !has_ended && (has_error || !summary.tests.is_empty() || summary.compiler_errors > 0);
        summary.passed = (has_failed || has_ended).then_some(!has_failed);
        summary
    }

    /// Returns `true` if the runner has counted the failures.
    pub(super) fn has_total(&self) -> bool {
        self.failures.is_some()
    }

    fn add_test(&mut self, test: &str) {
        if self.tests.len() < MAX_TESTS_TO_COMPARE
            && !NOT_TEST_NAMES.iter().any(|start| test.starts_with(start))
            && !self.tests.iter().any(|known| known == test)
        {
            self.tests.push(test.to_owned());
        }
    }

    fn add_cause(&mut self, line: &str) {
        let contains_any = |parts: &[&str]| parts.iter().any(|part| line.contains(part));
        let is_compiler_error = contains_any(COMPILER_ERRORS);
        self.compiler_errors += u32::from(is_compiler_error);
        if is_compiler_error
            || CAUSE_STARTS.iter().any(|start| line.starts_with(start))
            || (contains_any(CAUSES) && !line.ends_with("ok") && !line.contains("PASSED"))
        {
            self.causes.extend([line, "\n"]);
        }
    }

    /// Adds the details of the failure to `check`, if it failed.
    pub(super) fn add_details(self, check: &mut Check) {
        if check.passed {
            (check.failures, check.fingerprint) = (Some(0), Some(Fingerprint::default()));
            return;
        }
        let listed = u32::try_from(self.tests.len()).unwrap_or(u32::MAX);
        check.failures =
            [check.failures.unwrap_or(0), self.failures.unwrap_or(0), listed, self.compiler_errors]
                .into_iter()
                .find(|&count| count > 0);
        let plain = noise::without_colors(&check.output);
        let is_informative = |line: &&str| {
            !line.starts_with(['-', '+'])
                && !line.contains("panicked at")
                && !line.starts_with("error: test failed")
        };
        let best = self
            .causes
            .lines()
            .find(|line| line.starts_with("E "))
            .or_else(|| self.causes.lines().find(is_informative));
        let names_test = |line: &&str| {
            line.contains(" - ") && self.tests.first().is_some_and(|test| line.contains(test))
        };
        let last = || {
            plain
                .lines()
                .find(names_test)
                .or_else(|| plain.lines().rfind(|line| !line.trim().is_empty()))
        };
        let secrets = Secrets::from_text(&plain);
        check.error = secrets.excerpt(
            best.or_else(last).unwrap_or("the check printed nothing").trim_start_matches("E "),
            MAX_ERROR,
        );
        // Without test names, any part of the output could distinguish two failures.
        let mut sorted = self.tests.clone();
        sorted.sort();
        let significant = if sorted.is_empty() {
            plain.into_owned()
        } else {
            sorted.join("\n") + "\n" + &self.causes
        };
        check.fingerprint = Some(noise::fingerprint(&significant).unwrap_or_default());
        if check.failing_tests.is_empty() {
            let listed = self.tests.iter().take(MAX_TESTS);
            check.failing_tests = listed.map(|test| secrets.excerpt(test, MAX_NAME)).collect();
        }
    }
}
