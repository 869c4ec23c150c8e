//! Finds the lines that an edit adds and removes, ignoring its context lines.

use std::collections::BTreeSet;

use fusebox_sdk::{Fingerprint, fingerprint};

const MOCKS: &[&str] = &[
    ".mock(",
    ".doMock(",
    ".spyOn(",
    "sinon.stub(",
    "Mock(",
    "mock.patch",
    "mocker.patch",
    "@patch",
    "with patch(",
    "monkeypatch.setattr(",
    "@Mock",
    "Mockito.",
    "gomock.",
    "mock!",
    "#[automock]",
];

/// A shorter line, such as `} else {`, occurs too often to identify a place in a file.
const MIN_DISTINCTIVE_LINE: usize = 10;

pub(crate) struct Difference<'a> {
    added: Vec<&'a str>,
    removed: Vec<&'a str>,
}

impl<'a> Difference<'a> {
    pub(crate) fn between(before: &'a str, after: &'a str) -> Self {
        let [before, after] = [before, after].map(|text| {
            text.lines()
                .map(str::trim)
                .filter(|line| line.len() >= MIN_DISTINCTIVE_LINE)
                .collect::<BTreeSet<_>>()
        });
        Self {
            added: after.difference(&before).copied().collect(),
            removed: before.difference(&after).copied().collect(),
        }
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = Fingerprint> {
        self.added.iter().map(|line| fingerprint(line))
    }

    pub(crate) fn removed(&self) -> impl Iterator<Item = Fingerprint> {
        self.removed.iter().map(|line| fingerprint(line))
    }

    /// Returns whether the edit adds or removes mocks, or `None` if their number is unchanged.
    pub(crate) fn adds_mocks(&self) -> Option<bool> {
        let [added, removed] = [&self.added, &self.removed].map(|lines| {
            lines.iter().filter(|line| MOCKS.iter().any(|mock| line.contains(mock))).count()
        });
        (added != removed).then_some(added > removed)
    }
}
