//! Works out what the test side was before the turn.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use cap_std::fs::Dir;

use crate::event::ChangeKind;
use crate::facts::disk::checkpoints::{TurnChange, TurnChanges};
use crate::facts::disk::names;
use crate::facts::disk::parent::Parent;
use crate::facts::test_side::{Detections, Mixed, Role, TestSide, is_code};

/// The files whose test side the turn has changed.
pub(super) struct Originals {
    turn: TurnChanges,
    pub(super) files: BTreeMap<String, Original>,
}

pub(super) struct Original {
    pub(super) kind: ChangeKind,
    pub(super) role: Role,
    /// For a file that is only partly on the test side, its new text with its old tests.
    merged: Option<String>,
}

/// The two texts of a source file.
struct Source<'a> {
    path: &'a String,
    change: &'a TurnChange,
    old: String,
    new: String,
}

impl Originals {
    /// Also returns the path and the code of each new detection of the test runner.
    pub(super) fn find(turn: TurnChanges, side: &TestSide) -> (Self, Vec<(String, String)>) {
        let (mut files, mut detections) = (BTreeMap::new(), Detections::default());
        // The functions of each deleted file, and the new files that it may have moved to.
        let (mut deleted, mut added) = (BTreeMap::new(), Vec::new());
        for (path, change) in &turn.files {
            if let Some(role) = side.role(path, change.is_ignored) {
                files.insert(path.clone(), Original { kind: change.kind(), role, merged: None });
            } else if (is_code(path) || side.format(path).is_some())
                && !change.is_ignored
                && !side.excludes(path)
                && let Some((old, new)) = turn.texts(change)
            {
                if is_code(path) && !is_settings(path) {
                    detections.compare(path, &old, &new);
                }
                match Mixed::of(path).map(|format| (format, change.kind())) {
                    Some((format, ChangeKind::Deleted)) if is_code(path) => {
                        deleted.extend(format.functions(&old).into_iter().map(|name| (name, path)));
                    }
                    Some((_, ChangeKind::Added)) if is_code(path) => added.push((path, change)),
                    _ => files.extend(Source { path, change, old, new }.original(side)),
                }
            }
        }
        for (path, change) in added {
            let Some((_, new)) = turn.texts(change) else { continue };
            let functions =
                Mixed::of(path).map(|format| format.functions(&new)).unwrap_or_default();
            let old =
                moved_from(&functions, &deleted).and_then(|from| turn.texts(turn.files.get(from)?));
            let old = old.map(|(old, _)| old).unwrap_or_default();
            files.extend(Source { path, change, old, new }.original(side));
        }
        (Self { turn, files }, detections.into_new().collect())
    }

    /// Writes the original version of each file that had one.
    pub(super) fn write(&self, root: &Dir) -> io::Result<()> {
        for (path, original) in &self.files {
            let written = match &original.merged {
                None => self.turn.write_original(root, path),
                Some(text) => Parent::create(root, path).and_then(|parent| {
                    parent.dir.create(names::decode(parent.name))?.write_all(text.as_bytes())
                }),
            };
            written.map_err(|error| io::Error::other(format!("cannot restore {path}: {error}")))?;
        }
        Ok(())
    }
}

impl Source<'_> {
    fn original(self, side: &TestSide) -> Option<(String, Original)> {
        let merged = Some(side.format(self.path)?.with_old_tests(&self.old, &self.new)?);
        let role = if is_settings(self.path) { Role::Runner } else { Role::Test };
        Some((self.path.clone(), Original { kind: self.change.kind(), role, merged }))
    }
}

fn is_settings(path: &str) -> bool {
    !is_code(path) || path.contains(".config.")
}

/// Returns the deleted file that had at least half of these functions.
fn moved_from<'a>(
    functions: &BTreeSet<String>,
    deleted: &BTreeMap<String, &'a String>,
) -> Option<&'a String> {
    let mut owners: Vec<_> =
        functions.iter().filter_map(|name| deleted.get(name).copied()).collect();
    owners.sort();
    let largest = owners.chunk_by(PartialEq::eq).max_by_key(|group| group.len())?;
    largest.first().copied().filter(|_| largest.len() * 2 >= functions.len())
}
