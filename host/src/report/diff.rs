//! Turns the edits in a session's events into diffs.

use std::collections::BTreeMap;
use std::time::Duration;

use fusebox_core::event::{CallFacts, Change, ChangeKind, Edit};
use serde::Serialize;
use similar::TextDiff;

const MAX_LINES: usize = 400;
const MAX_FILES: usize = 50;
/// After this time, the diff is still correct but may not be the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_millis(200);
/// The line between two parts of a file. An edit does not say where in the file it is.
const GAP: &str = "@@";

#[derive(Clone, Debug, Serialize)]
pub(crate) struct FileDiff {
    pub(crate) path: String,
    /// Each line starts with `+`, `-` or a space, or is `@@`.
    pub(crate) lines: Vec<String>,
    /// The number of further lines.
    pub(crate) omitted: usize,
}

impl FileDiff {
    /// Returns the diffs that a call states in its arguments.
    pub(super) fn of_call(call: &CallFacts) -> Vec<Self> {
        let files = call.effects.files.iter();
        let diffs = files.filter_map(|file| {
            Self::new(file.path.short(), file.edits.iter().flatten().map(sides))
        });
        diffs.take(MAX_FILES).collect()
    }

    /// Replaces what a call said that it would change with what it did change.
    pub(super) fn prefer(stated: &mut Vec<Self>, found: Vec<Self>) {
        stated.retain(|diff| found.iter().all(|other| other.path != diff.path));
        stated.extend(found);
    }

    fn new<'a>(path: &str, edits: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut lines = Vec::new();
        for (before, after) in edits {
            let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
            let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_slices(&before, &after);
            for hunk in diff.unified_diff().iter_hunks() {
                lines.extend((!lines.is_empty()).then(|| GAP.to_owned()));
                lines.extend(
                    hunk.iter_changes().map(|line| format!("{}{}", line.tag(), line.value())),
                );
            }
        }
        let omitted = lines.len().saturating_sub(MAX_LINES);
        lines.truncate(MAX_LINES);
        (!lines.is_empty()).then(|| Self { path: path.to_owned(), lines, omitted })
    }
}

/// Finds what each step changed on disk. An event states a file's whole change since its baseline.
#[derive(Debug, Default)]
pub(super) struct StepDiffs {
    earlier: BTreeMap<String, Vec<Edit>>,
}

impl StepDiffs {
    pub(super) fn of_changes(&mut self, changes: &[Change]) -> Vec<FileDiff> {
        let mut diffs: Vec<_> =
            changes.iter().filter_map(|change| self.of_change(change)).collect();
        diffs.truncate(MAX_FILES);
        diffs
    }

    fn of_change(&mut self, change: &Change) -> Option<FileDiff> {
        let path = change.path.short();
        let earlier = self.earlier.remove(path).unwrap_or_default();
        let is_restored = change.kind == ChangeKind::Restored;
        let edits = change.edits.clone().or(is_restored.then(Vec::new))?;
        let mut unmatched: Vec<_> =
            earlier.iter().filter(|old| !edits.contains(old)).map(sides).collect();
        let mut steps = Vec::new();
        for (baseline, now) in edits.iter().filter(|edit| !earlier.contains(edit)).map(sides) {
            let same_place = unmatched.iter().position(|&(before, _)| before == baseline);
            steps.push((same_place.map_or(baseline, |index| unmatched.remove(index).1), now));
        }
        let reverted = unmatched.into_iter().map(|(baseline, then)| (then, baseline));
        let diff = FileDiff::new(path, reverted.chain(steps));
        self.earlier.insert(path.to_owned(), edits);
        diff
    }
}

fn sides(edit: &Edit) -> (&str, &str) {
    (edit.before.as_deref().unwrap_or_default(), &edit.after)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn step_shows_only_what_it_changed() {
        let mut diffs = StepDiffs::default();
        let mut step = |edits: &[(&str, &str)]| {
            let edits: Vec<_> =
                edits.iter().map(|&(before, after)| Edit::replace(before, after)).collect();
            let path = json!({"resolved": "/p/a", "relative": "a", "zone": "workspace"});
            let change =
                json!({"path": path, "kind": "modified", "author": "agent", "edits": edits});
            diffs.of_change(&serde_json::from_value(change).unwrap()).unwrap().lines
        };
        assert_eq!(step(&[("a", "b")]), ["-a", "+b"]);
        assert_eq!(step(&[("a", "b"), ("x", "y")]), ["-x", "+y"]);
        assert_eq!(step(&[("a", "c"), ("x", "y")]), ["-b", "+c"]);
        assert_eq!(step(&[("x", "y")]), ["-c", "+a"]);
    }
}
