//! Decides whether edits weaken a protected file.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};

use fusebox_sdk::{Edit, fingerprint};
use serde::{Deserialize, Serialize};

use crate::guarded::Guarded;
use crate::{assertions, settings_files};

const MAX_OWN_LINES: usize = 400;
const MAX_QUOTE: usize = 100;
const FRAMEWORK_WORDS: &[&str] = &[
    "assert", "check", "describe", "equal", "error", "expect", "fail", "fatal", "is_", "mark",
    "only", "raises", "require", "should", "skip", "test", "verify",
];

/// All of the text that edits remove from a file and add to it. Comparing the totals means that a
/// moved line does not count as removed.
pub(crate) struct Diff {
    pub(crate) before: String,
    pub(crate) after: String,
    /// Several rules need these, and finding them takes most of the fuel.
    removed: OnceCell<String>,
    added: OnceCell<String>,
}

impl Diff {
    fn of(edits: &[Edit]) -> Self {
        let before: Vec<_> = edits.iter().filter_map(|edit| edit.before.as_deref()).collect();
        let after: Vec<_> = edits.iter().map(|edit| edit.after.as_str()).collect();
        Self::new(before.join("\n"), after.join("\n"))
    }

    fn new(before: String, after: String) -> Self {
        Self { before, after, removed: OnceCell::new(), added: OnceCell::new() }
    }

    pub(crate) fn removed_lines(&self) -> Vec<&str> {
        let find = || missing_from(self.before.lines(), self.after.lines()).join("\n");
        self.removed.get_or_init(find).lines().collect()
    }

    pub(crate) fn added_lines(&self) -> Vec<&str> {
        let find = || missing_from(self.after.lines(), self.before.lines()).join("\n");
        self.added.get_or_init(find).lines().collect()
    }
}

/// The assertions and test definitions that the agent wrote, and may therefore correct.
///
/// Only the newest lines are kept. A forgotten line is protected like any other.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OwnLines(VecDeque<u32>);

impl OwnLines {
    pub(crate) fn remember(&mut self, guarded: Guarded, edits: &[Edit]) {
        // If the old content of a file is unknown, its new lines cannot be identified.
        if !matches!(guarded, Guarded::Test | Guarded::InlineTests)
            || edits.iter().any(|edit| edit.before.is_none())
        {
            return;
        }
        let diff = Diff::of(edits);
        for line in diff.added_lines().into_iter().filter(|line| assertions::is_significant(line)) {
            self.0.push_front(Self::key(line));
        }
        self.0.truncate(MAX_OWN_LINES);
    }

    pub(crate) fn contains(&self, line: &str) -> bool {
        self.0.contains(&Self::key(line))
    }

    #[expect(clippy::cast_possible_truncation, reason = "half a fingerprint keeps the state small")]
    fn key(line: &str) -> u32 {
        normalized_fingerprint(line) as u32
    }
}

/// Describes how the edits weaken the file. The result completes a sentence that starts with "this
/// call".
pub(crate) fn find(
    guarded: Guarded,
    edits: &[Edit],
    is_new: bool,
    own: &OwnLines,
) -> Option<String> {
    let diff = Diff::of(edits);
    let is_old_content_unknown = edits.iter().any(|edit| edit.before.is_none());
    match guarded {
        Guarded::RunnerSettings | Guarded::Settings => settings_files::loosened(&diff, true),
        _ if is_new => None,
        Guarded::Test if is_old_content_unknown => {
            (!diff.after.lines().any(assertions::is_significant))
                .then(|| "leaves no test in it".to_owned())
        }
        Guarded::Expectations | Guarded::Requirements if is_old_content_unknown => {
            Some("replaces it".to_owned())
        }
        _ if is_old_content_unknown => None,
        Guarded::Test => assertions::weakened(&diff, own),
        Guarded::InlineTests => assertions::weakened_inline(&diff, own),
        Guarded::BuildFile => settings_files::loosened(&diff, false),
        Guarded::Expectations | Guarded::Requirements => {
            // Marking an item as done does not change what is required.
            let untick = |text: &str| {
                text.replace("[x]", "[ ]").replace("\"passes\": true", "\"passes\": false")
            };
            let diff = Diff::new(untick(&diff.before), untick(&diff.after));
            diff.removed_lines().first().map(|line| format!("drops {}", quote(line)))
        }
    }
}

/// Returns whether the edits weaken nothing, apart from calling functions by other names.
pub(crate) fn is_rename(guarded: Guarded, edits: &[Edit]) -> bool {
    let mask = |edit: &Edit| Edit {
        before: edit.before.as_deref().map(without_called_names),
        after: without_called_names(&edit.after),
    };
    find(guarded, &edits.iter().map(mask).collect::<Vec<_>>(), false, &OwnLines::default())
        .is_none()
}

/// Removes each name before `(` or `.`, unless it may be a part of a test framework.
fn without_called_names(code: &str) -> String {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_kept = |name: &str| {
        let lower = name.to_ascii_lowercase();
        let is_matcher =
            name.strip_prefix("to").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        !name.starts_with(char::is_alphabetic)
            || is_matcher
            || name.len() <= 3
            || FRAMEWORK_WORDS.iter().any(|word| lower.contains(word))
    };
    let pieces = code.split_inclusive(|letter| !is_in_name(letter));
    pieces
        .map(|piece| if piece.strip_suffix(['(', '.']).is_none_or(is_kept) { piece } else { "_(" })
        .collect()
}

/// Returns the items of `old` that are not in `new`, ignoring order and formatting.
pub(crate) fn missing_from<'a, 'b>(
    old: impl IntoIterator<Item = &'a str>,
    new: impl IntoIterator<Item = &'b str>,
) -> Vec<&'a str> {
    let mut available = BTreeMap::<u64, u32>::new();
    for piece in new {
        *available.entry(normalized_fingerprint(piece)).or_default() += 1;
    }
    let is_missing = |piece: &&str| match available.get_mut(&normalized_fingerprint(piece)) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => !piece.trim().is_empty(),
    };
    old.into_iter().filter(is_missing).collect()
}

/// Hashes code, ignoring the characters that a formatter may change.
fn normalized_fingerprint(code: &str) -> u64 {
    let mut kept = code.as_bytes().to_vec();
    kept.retain(|byte| {
        !byte.is_ascii_whitespace() && !matches!(byte, b'"' | b'\'' | b',' | b';' | b'(' | b')')
    });
    // Only ASCII bytes were removed, so the rest is still valid UTF-8.
    fingerprint(str::from_utf8(&kept).unwrap_or(code))
}

pub(crate) fn quote(code: &str) -> String {
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown: String = line.chars().take(MAX_QUOTE).collect();
    format!("`{shown}{}`", if shown.len() < line.len() { "…" } else { "" })
}

pub(crate) fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    ["//", "/*", "* ", "<!--"].iter().any(|start| line.starts_with(start))
        || (line.starts_with('#') && !line.starts_with("#[") && !line.starts_with("#!["))
}
