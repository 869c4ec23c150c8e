//! Remembers which tests were failing before the agent changed any source code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::event::{Access, Check, FileEffect, FileTag, Fingerprint};
use crate::facts::test_side::may_contain_tests;

const MAX_FAILURES: usize = 100;
const MAX_NAME_BYTES: usize = 200;
/// A line of output that starts with one of these is about a test that passes.
const PASS_MARKS: &[&str] = &["PASS", "ok ", "✓", "✔", "Running "];

/// The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::facts) struct FailingTests {
    /// The failures by the name of their test. The empty name stands for unnamed failures.
    failures: BTreeMap<String, Failure>,
    /// Whether the agent has changed source code in this turn.
    pub(in crate::facts) has_changed_source: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Failure {
    /// The identity of the check that reported the failure.
    check: Fingerprint,
    /// Whether the failure was first seen before the agent changed any source code in that turn.
    is_old: bool,
    /// The file that the name or the output gives for the test.
    file: Option<String>,
}

impl FailingTests {
    pub(in crate::facts) fn record(&mut self, check: &Check) {
        let identity = check.identity.unwrap_or_default();
        let mut names: BTreeSet<_> = check.failing_tests.iter().cloned().collect();
        names.extend((!check.passed && names.is_empty()).then(String::new));
        self.failures.retain(|name, failure| failure.check != identity || names.contains(name));

        let is_failure =
            |line: &&str| !PASS_MARKS.iter().any(|mark| line.trim_start().starts_with(mark));
        let in_output = check
            .output
            .lines()
            .filter(|line| !check.passed && is_failure(line))
            .find_map(test_file_in);
        for name in names {
            if self.failures.len() < MAX_FAILURES {
                let file = test_file_in(&name).or(in_output).map(str::to_owned);
                let failure = Failure { check: identity, is_old: !self.has_changed_source, file };
                self.failures.entry(name).or_insert(failure).check = identity;
            }
        }
    }

    /// Tags the effects that change such a test.
    pub(in crate::facts) fn annotate(&self, files: &mut [FileEffect]) {
        for file in files.iter_mut().filter(|file| file.access != Access::Read) {
            let mut old = self.failures.iter().filter(|(_, failure)| failure.is_old);
            if old.any(|(name, failure)| is_changed_by(name, failure, file)) {
                file.tags.insert(FileTag::Failing);
            }
        }
    }
}

fn is_changed_by(name: &str, failure: &Failure, effect: &FileEffect) -> bool {
    // A runner gives a path that is relative to its own directory, or only the name of the file.
    let is_at = |file: &str| {
        let (path, file) = (effect.path.short(), file.trim_start_matches("./"));
        let is_in_tree = effect.has(FileTag::Tree) && std::path::Path::new(file).starts_with(path);
        is_in_tree || std::path::Path::new(&effect.path.resolved).ends_with(file)
    };
    let in_name = test_file_in(name);
    match &effect.tests {
        Some(tests) if !name.is_empty() && in_name != Some(name) => {
            in_name.is_none_or(is_at) && tests.iter().any(|test| mentions(name, test))
        }
        _ => failure.file.as_deref().is_some_and(is_at),
    }
}

/// Returns whether `name` contains `test`, and not as a part of a longer identifier.
fn mentions(name: &str, test: &str) -> bool {
    let is_identifier = |letter: char| letter.is_alphanumeric() || letter == '_';
    name.match_indices(test).any(|(index, _)| {
        let (before, rest) = name.split_at(index);
        !before.ends_with(is_identifier) && !rest.split_at(test.len()).1.starts_with(is_identifier)
    })
}

/// Returns the first path in a line that is, or may contain, a test.
fn test_file_in(line: &str) -> Option<&str> {
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_-./@".contains(letter);
    let mut words = line.split(|letter| !is_in_path(letter));
    words.find(|word| word.len() <= MAX_NAME_BYTES && word.contains('.') && may_contain_tests(word))
}
