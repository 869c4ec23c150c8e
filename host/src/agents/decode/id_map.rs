//! Remembers the ids that a transcript has already mentioned.

use std::collections::BTreeMap;

use fusebox_core::event::Fingerprint;
use serde::{Deserialize, Serialize};

/// A value for each id, for formats that write a record more than once.
///
/// The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::agents) struct IdMap<T> {
    /// Each value is stored with a number that gives the order of insertion.
    entries: BTreeMap<Fingerprint, (u64, T)>,
    count: u64,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), count: 0 }
    }
}

impl<T: Default> IdMap<T> {
    /// Returns the value for an id, and `true` if this call inserted it.
    pub(in crate::agents) fn entry(&mut self, id: &str) -> (&mut T, bool) {
        self.count += 1;
        let (order, value) =
            self.entries.entry(Fingerprint::of(id)).or_insert_with(|| (self.count, T::default()));
        (value, *order == self.count)
    }

    /// Removes all but the `count` ids that were inserted last.
    pub(in crate::agents) fn keep_last(&mut self, count: usize) {
        let mut entries: Vec<_> = std::mem::take(&mut self.entries).into_iter().collect();
        entries.sort_by_key(|(_, (order, _))| std::cmp::Reverse(*order));
        self.entries = entries.into_iter().take(count).collect();
    }

    /// Inserts an id, and returns `true` if it was not present.
    pub(in crate::agents) fn insert(&mut self, id: &str) -> bool {
        self.entry(id).1
    }
}
