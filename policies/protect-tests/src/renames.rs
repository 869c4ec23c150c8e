//! Recognises a test that moves to a place where the test runner still finds it.
//!
//! One event can move thousands of files, so the destinations are indexed once.

use std::collections::BTreeSet;

use fusebox_sdk::{Access, Change, ChangeKind, FileEffect, FileTag, Fingerprint};

use crate::guarded::Discovery;

/// The destinations of the moves that a call would make.
pub(crate) struct Moves<'a>(BTreeSet<Discovery<'a>>);

impl<'a> Moves<'a> {
    pub(crate) fn in_call(files: &'a [FileEffect]) -> Self {
        let destinations =
            files.iter().filter(|file| file.access == Access::Write && file.has(FileTag::Moved));
        Self(destinations.map(|file| Discovery::of(file.path.short())).collect())
    }

    pub(crate) fn is_rename(&self, source: &FileEffect) -> bool {
        source.has(FileTag::Moved) && self.0.contains(&Discovery::of(source.path.short()))
    }
}

/// The files on disk that now have the content of a deleted file.
pub(crate) struct Renames<'a>(BTreeSet<(Fingerprint, Discovery<'a>)>);

impl<'a> Renames<'a> {
    pub(crate) fn on_disk(changes: &'a [Change]) -> Self {
        let deleted: BTreeSet<_> = changes
            .iter()
            .filter(|change| change.kind == ChangeKind::Deleted)
            .filter_map(|change| change.before)
            .collect();
        let copy = |change: &'a Change| {
            let content = change.after.filter(|content| deleted.contains(content))?;
            Some((content, Discovery::of(change.path.short())))
        };
        Self(changes.iter().filter_map(copy).collect())
    }

    pub(crate) fn includes(&self, deleted: &Change) -> bool {
        deleted
            .before
            .is_some_and(|content| self.0.contains(&(content, Discovery::of(deleted.path.short()))))
    }
}
