use std::collections::BTreeMap;

use fusebox_core::event::Fingerprint;
use serde::{Deserialize, Serialize};

/// What is known about each id, for formats that write a record more than once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seen<T> {
    /// With the order in which they were first seen.
    entries: BTreeMap<Fingerprint, (u64, T)>,
    count: u64,
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), count: 0 }
    }
}

impl<T: Default> Seen<T> {
    /// What is known about an id, and whether it is new.
    pub(crate) fn entry(&mut self, id: &str) -> (&mut T, bool) {
        self.count += 1;
        let (order, known) =
            self.entries.entry(Fingerprint::of(id)).or_insert_with(|| (self.count, T::default()));
        (known, *order == self.count)
    }

    pub(crate) fn keep_last(&mut self, count: usize) {
        let mut entries: Vec<_> = std::mem::take(&mut self.entries).into_iter().collect();
        entries.sort_by_key(|(_, (order, _))| std::cmp::Reverse(*order));
        self.entries = entries.into_iter().take(count).collect();
    }

    pub(crate) fn is_new(&mut self, id: &str) -> bool {
        self.entry(id).1
    }
}
