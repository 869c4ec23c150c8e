//! Parses the output of test runners and compilers.

use crate::event::{Check, Fingerprint};
use crate::facts::credentials::Secrets;
use crate::facts::noise;

const MAX_TESTS: usize = 50;
const MAX_NAME: usize = 200;
const MAX_ERROR: usize = 300;

/// Each row has the text before a failing test's name, the text after it, and text that the name
/// must contain.
const FAILING_TESTS: &[(&str, &str, &str)] = &[
    // pytest
    ("FAILED ", "", "."),
    ("ERROR ", "", ".py"),
    // unittest
    ("FAIL: ", "", " ("),
    ("ERROR: ", "", "test"),
    // jest, vitest
    ("● ", "", ""),
    ("FAIL ", "", " > "),
    // cargo
    ("test ", " ... FAILED", ""),
    ("---- ", " stdout ----", ""),
    // go
    ("--- FAIL: ", " (", ""),
    // Maven
    ("[ERROR] ", " Time elapsed", "."),
    // Gradle, and pytest with -v
    ("", " FAILED", " > "),
    ("", " FAILED", "::"),
];
/// These match the patterns above, but are not names of tests.
const NOT_TEST_NAMES: &[&str] =
    &["Console", "Tests run:", "Deprecation", "Validation", "file or directory"];
const FAILURE_PREFIXES: &[&str] = &[
    "FAILED (",
    "FAIL\t",
    "test result: FAILED",
    "error: could not compile",
    "error: test failed",
    "BUILD FAILED",
    "[INFO] BUILD FAILURE",
    "[ERROR] Failed to execute goal",
    "make: *** ",
    "npm ERR! Test failed",
    "ninja: build stopped",
];
const SUCCESS_PREFIXES: &[&str] = &[
    "OK (",
    "ok  \t",
    "test result: ok",
    "BUILD SUCCESSFUL",
    "[INFO] BUILD SUCCESS",
    "Finished `",
    "Success: no issues",
];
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
        let mut summary = Self::default();
        let (mut has_passed, mut has_failed) = (false, false);
        for line in
            noise::without_colors(output).lines().map(str::trim).filter(|line| line.len() < 2000)
        {
            let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
            let contains_any = |parts: &[&str]| parts.iter().any(|part| line.contains(part));
            let test = failing_test(line);
            if let Some(failures) = failure_count(line).filter(|_| test.is_none()) {
                // Cargo prints a summary for each test binary. Other runners end with a total.
                let earlier =
                    summary.failures.filter(|_| line.starts_with("test result:")).unwrap_or(0);
                summary.failures = Some(earlier.saturating_add(failures));
                has_failed |= failures > 0;
                has_passed = true;
                continue;
            }
            has_failed |= starts(FAILURE_PREFIXES);
            has_passed |= starts(SUCCESS_PREFIXES) || line == "OK" || line == "PASS";
            summary.compiler_errors += u32::from(contains_any(COMPILER_ERRORS));
            if contains_any(COMPILER_ERRORS)
                || starts(CAUSE_STARTS)
                || (contains_any(CAUSES) && !line.ends_with("ok") && !line.contains("PASSED"))
            {
                summary.causes.extend([line, "\n"]);
            }
            if let Some(test) =
                test.filter(|test| summary.tests.len() < 1000 && !summary.tests.contains(test))
            {
                summary.tests.push(test);
            }
        }
        // A passing test can log anything, so the runner's summary takes priority.
        has_failed |= !has_passed && (!summary.tests.is_empty() || summary.compiler_errors > 0);
        summary.passed = (has_failed || has_passed).then_some(!has_failed);
        summary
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

fn failing_test(line: &str) -> Option<String> {
    let name = FAILING_TESTS.iter().find_map(|&(before, after, required)| {
        let rest = line.strip_prefix(before)?;
        let name =
            if after.is_empty() { rest.split(" - ").next()? } else { rest.split_once(after)?.0 };
        (name.contains(required)
            && !name.starts_with('(')
            && !NOT_TEST_NAMES.iter().any(|start| name.starts_with(start)))
        .then_some(name)
    })?;
    Some(name.trim_end_matches([' ', '-']).trim().to_owned())
}

/// Returns the number of failures, if the line is the summary of a run.
fn failure_count(line: &str) -> Option<u32> {
    let words: Vec<_> = line
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(40)
        .collect();
    let is_labeled = line.starts_with("FAILED (") || line.contains("Tests run:");
    let is_summary = is_labeled
        || ["Tests:", "Tests ", "test result:", "Found "]
            .iter()
            .any(|start| line.starts_with(start))
        || line.contains("tests finished:")
        || words.first().is_some_and(|first| first.parse::<u32>().is_ok())
            && words.get(1).is_some_and(|second| {
                [
                    "passed", "failed", "passing", "failing", "error", "errors", "tests", "test",
                    "skipped",
                ]
                .contains(second)
            });
    let mut total = None;
    for (index, &[first, second]) in words.array_windows().enumerate().filter(|_| is_summary) {
        let (number, word) = if is_labeled { (second, first) } else { (first, second) };
        let Ok(number) = number.parse::<u32>() else { continue };
        let is_expected = words.get(index.wrapping_sub(1)) == Some(&"expected");
        match word.to_ascii_lowercase().as_str() {
            "failed" | "failing" | "failures" | "error" | "errors" | "exceptions"
                if !is_expected =>
            {
                total = Some(number.saturating_add(total.unwrap_or(0)))
            }
            "passed" | "passing" => total = total.or(Some(0)),
            _ => {}
        }
    }
    total
}
