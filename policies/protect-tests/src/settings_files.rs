//! Detects weakening in the settings of test runners, linters, coverage tools and CI.

use crate::weakening::{Diff, is_comment, missing_from, quote};
use crate::words;

const CHECKERS: &[&str] = &[
    "ava",
    "clippy",
    "coverage",
    "eslint",
    "flake8",
    "jest",
    "lint",
    "mocha",
    "mypy",
    "nextest",
    "playwright",
    "pylint",
    "pyright",
    "pytest",
    "rspec",
    "rubocop",
    "ruff",
    "tsc",
    "typecheck",
    "vitest",
];
/// These loosen the checks in any file. Lines are compared in lower case, without spaces or quotes.
const DISABLING_KEYS: &[&str] = &[
    "--deselect",
    "--ignore=",
    "--ignore-glob",
    "--no-cov",
    "--exit-zero",
    "-knot",
    "allow_failure:true",
    "continue-on-error:true",
    "if:false",
    "ignore_errors=true",
    "ignorefailures",
    "maven.test.skip",
    "noimplicitany:false",
    "select=[]",
    "skiptests",
    "strict:false",
    "strict=false",
    "testfailureignore",
];
/// These loosen the checks only in a line that configures them.
const LOOSENING_WORDS: &[&str] = &[
    "ignore",
    "exclude",
    "omit",
    "skip",
    "disable",
    "xfail",
    ":off",
    ":[off",
    "=allow",
    "||true",
    "||exit0",
    "enabled=false",
];
const MINIMUM_KEYS: &[&str] = &[
    "fail_under",
    "fail-under",
    "threshold",
    "minimum",
    "branches",
    "functions",
    "lines",
    "statements",
    "target:",
];
const MAXIMUM_KEYS: &[&str] = &["max-warnings", "maxwarnings", "complexity"];
const QUOTES: [char; 2] = ['"', '\''];

/// Describes how an edit loosens the settings. `all_about_checks` is false for a build file, in
/// which most lines configure something else.
pub(crate) fn loosened(diff: &Diff, all_about_checks: bool) -> Option<String> {
    let code = |lines: Vec<&'_ str>| -> Vec<String> {
        lines.into_iter().filter(|line| !is_comment(line)).map(str::to_owned).collect()
    };
    let (removed, added) = (code(diff.removed_lines()), code(diff.added_lines()));
    moved_threshold(&removed, &added)
        .or_else(|| disabled_check(diff, &removed, &added, all_about_checks))
        .or_else(|| dropped_checker(&removed, &added))
}

fn moved_threshold(removed: &[String], added: &[String]) -> Option<String> {
    removed.iter().find_map(|old| {
        let (key, before) = MINIMUM_KEYS
            .iter()
            .chain(MAXIMUM_KEYS)
            .find_map(|key| Some((key, number_after(key, old)?)))?;
        let mut now = added.iter().filter_map(|new| number_after(key, new)).peekable();
        // For coverage, `branches` is a minimum. For a linter, `max-branches` is a maximum.
        let is_maximum = MAXIMUM_KEYS.contains(key) || normalize(old).contains("max");
        let is_looser = |after: f64| if is_maximum { after > before } else { after < before };
        let is_gone = now.peek().is_none();
        (is_gone || now.all(is_looser)).then(|| format!("loosens the threshold {}", quote(old)))
    })
}

fn number_after(key: &str, line: &str) -> Option<f64> {
    let rest = normalize(line).contains(key).then(|| from_key(key, line))??;
    let value = rest.strip_prefix(key)?.trim_start_matches([':', '=', '>']);
    value.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?.parse().ok()
}

fn disabled_check(
    diff: &Diff,
    removed: &[String],
    added: &[String],
    all_about_checks: bool,
) -> Option<String> {
    let longest_removed = |key: &str| {
        let lengths = removed.iter().filter_map(|line| {
            let normalized = normalize(line);
            has_key(key, line, &normalized).then_some(normalized.len())
        });
        lengths.max()
    };
    let mut section_is_about_checks = false;
    let line = diff.after.lines().find(|line| {
        if line.starts_with('[') {
            section_is_about_checks = checkers_in(line).next().is_some();
        }
        let normalized = normalize(line);
        let is_about_checks =
            all_about_checks || section_is_about_checks || checkers_in(line).next().is_some();
        let mut words =
            DISABLING_KEYS.iter().chain(LOOSENING_WORDS.iter().filter(|_| is_about_checks));
        // Shortening a list of exceptions does not loosen the checks.
        words.any(|word| {
            has_key(word, line, &normalized) && longest_removed(word) < Some(normalized.len())
        }) && added.iter().any(|new| new == line)
    })?;
    Some(format!("loosens the checks with {}", quote(line)))
}

fn dropped_checker(removed: &[String], added: &[String]) -> Option<String> {
    let before = removed.iter().flat_map(|line| checkers_in(line));
    let after = added.iter().flat_map(|line| checkers_in(line));
    let word = *missing_from(before, after).first()?;
    let line = removed.iter().find(|line| line.contains(word))?;
    Some(format!("drops `{word}` from {}", quote(line)))
}

/// Returns the words of a line that name a test or a checking tool.
fn checkers_in(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| {
        CHECKERS.contains(word)
            || word.split('_').any(|part| ["test", "tests", "lints"].contains(&part))
    })
}

/// Returns whether `key` starts at a word boundary. The search in `normalized` is a fast pre-check.
fn has_key(key: &str, line: &str, normalized: &str) -> bool {
    normalized.contains(key) && from_key(key, line).is_some()
}

/// Returns the normalized line, starting at the first word boundary where `key` occurs.
fn from_key(key: &str, line: &str) -> Option<String> {
    let is_key = |rest: &&str| {
        !rest.starts_with(QUOTES) && normalized_chars(rest).take(key.len()).eq(key.chars())
    };
    words::starts(line).find(is_key).map(normalize)
}

fn normalize(line: &str) -> String {
    normalized_chars(line).collect()
}

fn normalized_chars(line: &str) -> impl Iterator<Item = char> {
    line.chars()
        .filter(|letter| !letter.is_whitespace() && !QUOTES.contains(letter))
        .map(|letter| letter.to_ascii_lowercase())
}
