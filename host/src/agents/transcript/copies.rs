//! Recognises the rows that a fork or a subagent has copied from another file.

use std::collections::HashMap;

use fusebox_core::event::Fingerprint;

use crate::agents::decode::RowKey;

/// The number of the file in which each row of a session was first found.
#[derive(Default)]
pub(super) struct RowOwners(HashMap<Fingerprint, usize>);

/// Finds the copied rows of one file.
pub(super) struct CopyFilter {
    file: usize,
    /// Copies come first, so an ambiguous row that follows an original is an original too.
    has_seen_original: bool,
}

impl CopyFilter {
    /// `file` must differ from the number of every other file of the session.
    pub(super) fn new(file: usize) -> Self {
        Self { file, has_seen_original: false }
    }

    /// Returns `true` if another file has this row. If none has, the row now belongs to this file.
    pub(super) fn is_copy(&mut self, key: RowKey, owners: &mut RowOwners) -> bool {
        let is_known = *owners.0.entry(key.id).or_insert(self.file) != self.file;
        self.has_seen_original |= key.is_unique && !is_known;
        is_known && (key.is_unique || !self.has_seen_original)
    }
}
