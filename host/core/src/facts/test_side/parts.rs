//! Replaces the tests in one version of a file with those from an earlier version.

use std::collections::BTreeMap;
use std::ops::Range;

/// The parts of one version of a file that may belong to the test side.
#[derive(Default)]
pub(in crate::facts) struct Parts {
    /// The parts with each scope and name, in the order in which they appear.
    by_name: BTreeMap<(String, String), Vec<Part>>,
    /// Where a missing part can be inserted in each scope.
    ends: BTreeMap<String, usize>,
}

struct Part {
    kind: PartKind,
    range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PartKind {
    Test,
    /// Code that exists only for tests, but that can legitimately become source code.
    Helper,
    /// An example in documentation. It goes with its item, and cannot affect other tests.
    Example,
    /// Source code that may have been a test before.
    Source,
}

impl Parts {
    pub(super) fn add(&mut self, scope: &str, name: String, kind: PartKind, range: Range<usize>) {
        self.by_name.entry((scope.to_owned(), name)).or_default().push(Part { kind, range });
    }

    pub(super) fn set_end(&mut self, scope: &str, position: usize) {
        self.ends.insert(scope.to_owned(), position);
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(|(_, name)| name.as_str())
    }

    /// Returns each part with its scope, and the corresponding part of another version.
    fn paired<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, &'a Part, Option<&'a Part>)> {
        self.by_name.iter().flat_map(|(key, parts)| {
            let others = other.by_name.get(key).into_iter().flatten().map(Some);
            let pairs = parts.iter().zip(others.chain(std::iter::repeat(None)));
            pairs.map(|(part, other)| (key.0.as_str(), part, other))
        })
    }
}

/// Returns the text `new` with the tests of `old`. `split` finds the parts of a text.
pub(super) fn with_old_tests(old: &str, new: &str, split: impl Fn(&str) -> Parts) -> String {
    use PartKind::{Example, Helper, Test};

    let (old_parts, new_parts) = (split(old), split(new));
    let text = |part: &Part| old.get(part.range.clone()).unwrap_or_default();
    // Each edit is a range of `new`, the position in `old` that orders insertions, and a text.
    let mut edits = Vec::new();
    for (_, part, earlier) in new_parts.paired(&old_parts) {
        let replacement = match earlier.map(|earlier| (earlier.kind, earlier)) {
            Some((Test | Example, earlier)) => text(earlier),
            Some((Helper, earlier)) if part.kind == Helper => text(earlier),
            None if matches!(part.kind, Test | Helper) => "",
            _ => continue,
        };
        edits.push((part.range.clone(), 0, replacement.to_owned()));
    }
    for (scope, part, later) in old_parts.paired(&new_parts) {
        if let Some(&end) = new_parts.ends.get(scope)
            && later.is_none()
            && matches!(part.kind, Test | Helper)
        {
            edits.push((end..end, part.range.start, format!("\n{}\n", text(part))));
        }
    }

    edits.sort_by_key(|(range, order, _)| (range.start, range.end, *order));
    let (mut merged, mut position) = (String::new(), 0);
    for (range, _, replacement) in edits {
        // An edit that overlaps the previous one is skipped.
        if let Some(kept) = new.get(position..range.start) {
            merged.extend([kept, &replacement]);
            position = range.end;
        }
    }
    merged + new.get(position..).unwrap_or_default()
}
