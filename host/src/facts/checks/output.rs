//! Reads what test runners and compilers print.

use crate::event::{Check, Fingerprint};
use crate::facts::noise;
use crate::facts::text::one_line;

const MAX_TESTS: usize = 50;
const MAX_NAME: usize = 200;
const MAX_ERROR: usize = 300;

/// What stands before and after a failing test's name, and something that the name must hold.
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
/// Lines that look like a test's name, and are none.
const NO_TESTS: &[&str] =
    &["Console", "Tests run:", "Deprecation", "Validation", "file or directory"];
const RED_STARTS: &[&str] = &[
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
const GREEN_STARTS: &[&str] = &[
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
/// Lines with these say how it failed.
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

/// What an output says of a run.
#[derive(Default)]
pub(super) struct Reading {
    /// `None` if it doesn't say.
    pub(super) passed: Option<bool>,
    tests: Vec<String>,
    /// By the runner's own count.
    failures: Option<u32>,
    compiler_errors: u32,
    causes: String,
}

impl Reading {
    pub(super) fn of(output: &str) -> Self {
        let mut reading = Self::default();
        let (mut is_green, mut is_red) = (false, false);
        for line in
            noise::without_colours(output).lines().map(str::trim).filter(|line| line.len() < 2000)
        {
            let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
            let holds = |parts: &[&str]| parts.iter().any(|part| line.contains(part));
            let test = failing_test(line);
            if let Some(failures) = failure_count(line).filter(|_| test.is_none()) {
                // Cargo sums up each binary apart. The others end with a total.
                let earlier =
                    reading.failures.filter(|_| line.starts_with("test result:")).unwrap_or(0);
                reading.failures = Some(earlier.saturating_add(failures));
                is_red |= failures > 0;
                is_green = true;
                continue;
            }
            is_red |= starts(RED_STARTS);
            is_green |= starts(GREEN_STARTS) || line == "OK" || line == "PASS";
            reading.compiler_errors += u32::from(holds(COMPILER_ERRORS));
            if holds(COMPILER_ERRORS)
                || starts(CAUSE_STARTS)
                || (holds(CAUSES) && !line.ends_with("ok") && !line.contains("PASSED"))
            {
                reading.causes.extend([line, "\n"]);
            }
            if let Some(test) =
                test.filter(|test| reading.tests.len() < 1000 && !reading.tests.contains(test))
            {
                reading.tests.push(test);
            }
        }
        // A passing test may log anything, so the runner's own word comes first.
        is_red |= !is_green && (!reading.tests.is_empty() || reading.compiler_errors > 0);
        reading.passed = (is_red || is_green).then_some(!is_red);
        reading
    }

    /// States how a check failed, if it did.
    pub(super) fn describe(mut self, check: &mut Check) {
        if check.passed {
            (check.failures, check.fingerprint) = (Some(0), Some(Fingerprint::default()));
            return;
        }
        let listed = u32::try_from(self.tests.len()).unwrap_or(u32::MAX);
        check.failures =
            [check.failures.unwrap_or(0), self.failures.unwrap_or(0), listed, self.compiler_errors]
                .into_iter()
                .find(|&count| count > 0);
        let plain = noise::without_colours(&check.output);
        let is_telling = |line: &&str| {
            !line.starts_with(['-', '+'])
                && !line.contains("panicked at")
                && !line.starts_with("error: test failed")
        };
        let best = self
            .causes
            .lines()
            .find(|line| line.starts_with("E "))
            .or_else(|| self.causes.lines().find(is_telling));
        let names_test = |line: &&str| {
            line.contains(" - ") && self.tests.first().is_some_and(|test| line.contains(test))
        };
        let last = || {
            plain
                .lines()
                .find(names_test)
                .or_else(|| plain.lines().rfind(|line| !line.trim().is_empty()))
        };
        check.error = one_line(
            best.or_else(last).unwrap_or("it printed nothing").trim_start_matches("E "),
            MAX_ERROR,
        );
        // Without the tests' names, anything in the output may be what differs.
        let mut sorted = self.tests.clone();
        sorted.sort();
        let gist = if sorted.is_empty() {
            plain.into_owned()
        } else {
            sorted.join("\n") + "\n" + &self.causes
        };
        check.fingerprint = Some(noise::fingerprint(&gist).unwrap_or_default());
        if check.failing_tests.is_empty() {
            self.tests.truncate(MAX_TESTS);
            check.failing_tests = self.tests;
        }
    }
}

fn failing_test(line: &str) -> Option<String> {
    let name = FAILING_TESTS.iter().find_map(|&(before, after, sign)| {
        let rest = line.strip_prefix(before)?;
        let name =
            if after.is_empty() { rest.split(" - ").next()? } else { rest.split_once(after)?.0 };
        (name.contains(sign)
            && !name.starts_with('(')
            && !NO_TESTS.iter().any(|start| name.starts_with(start)))
        .then_some(name)
    })?;
    Some(one_line(name.trim_end_matches([' ', '-']), MAX_NAME))
}

/// How many failed, if this is a line that sums a run up.
fn failure_count(line: &str) -> Option<u32> {
    let words: Vec<_> = line
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(40)
        .collect();
    let is_labelled = line.starts_with("FAILED (") || line.contains("Tests run:");
    let is_summary = is_labelled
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
        let (number, word) = if is_labelled { (second, first) } else { (first, second) };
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
