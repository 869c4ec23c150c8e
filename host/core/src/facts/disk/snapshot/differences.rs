//! The differences between a snapshot and the disk.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::facts::disk::mode::Mode;

/// What a snapshot knows about a file or a directory.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(in crate::facts::disk) struct Attributes {
    pub(in crate::facts::disk) mode: Mode,
    /// Whether the entry is only saved in checkpoints, and not reported to policies.
    pub(in crate::facts::disk) is_ignored: bool,
}

impl Attributes {
    pub(in crate::facts::disk) fn is_directory(self) -> bool {
        self.mode.is_directory()
    }

    fn is_watched_file(self) -> bool {
        !self.is_ignored && !self.is_directory()
    }
}

/// An entry that may have changed. `None` means that it is not in the snapshot.
#[derive(Clone, Copy)]
pub(in crate::facts::disk) struct EntryChange {
    pub(in crate::facts::disk) before: Option<Attributes>,
    pub(in crate::facts::disk) after: Option<Attributes>,
    /// The size of an entry that was added.
    pub(in crate::facts::disk) size: u64,
    /// Whether the entry may be older than it appears, because it was left out or unreadable.
    pub(in crate::facts::disk) is_discovered: bool,
}

impl EntryChange {
    pub(in crate::facts::disk) fn new(
        before: Option<Attributes>,
        after: Option<Attributes>,
    ) -> Self {
        Self { before, after, size: 0, is_discovered: false }
    }

    /// Returns how the entry has changed for the policies, which are told only about watched files.
    pub(in crate::facts::disk) fn difference(&self) -> Option<Difference> {
        match [self.before, self.after].map(|side| side.is_some_and(Attributes::is_watched_file)) {
            [false, false] => None,
            [false, true] => Some(Difference::Added),
            [true, true] => Some(Difference::Touched),
            [true, false] => Some(Difference::Removed),
        }
    }
}

/// How a watched file has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::facts::disk) enum Difference {
    Added,
    /// The file's content may have changed.
    Touched,
    Removed,
}

/// The result of updating a snapshot from the disk.
#[derive(Default)]
pub(in crate::facts::disk) struct Refreshed {
    /// In the order in which they were found. A file that became a directory is listed twice.
    pub(in crate::facts::disk) entries: Vec<(String, EntryChange)>,
    /// The directories that have become unreadable, or that have changed while unreadable.
    pub(in crate::facts::disk) unreadable: Vec<String>,
    /// Whether the snapshot must be saved.
    pub(in crate::facts::disk) is_stale: bool,
}

impl Refreshed {
    /// Returns the path and the size of each file that was not watched before.
    pub(in crate::facts::disk) fn into_new_files(self) -> impl Iterator<Item = (String, u64)> {
        let new = self
            .entries
            .into_iter()
            .filter(|(_, change)| change.difference() == Some(Difference::Added));
        new.map(|(path, change)| (path, change.size))
    }

    /// Removes the entries, and returns one change for each path.
    pub(in crate::facts::disk) fn take_entries(&mut self) -> BTreeMap<String, EntryChange> {
        let mut merged = BTreeMap::<_, EntryChange>::new();
        for (path, change) in self.entries.drain(..) {
            merged
                .entry(path)
                .and_modify(|first| *first = EntryChange { before: first.before, ..change })
                .or_insert(change);
        }
        merged
    }
}
