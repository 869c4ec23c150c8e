//! The ledger that sessions read and update.

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::counter::{Counter, Slot};
use super::updates::Updates;

/// A ledger in memory removes its old amounts once in this many slots, which is one day.
const SLOTS_BETWEEN_SWEEPS: i64 = 24 * 12;

/// The counters that have been committed to a database.
pub trait LedgerStore: Send + Sync {
    /// Returns the sum of a counter's amounts in `since` and all later slots.
    fn total(&self, counter: &Counter, since: Slot) -> anyhow::Result<i64>;
}

/// The counters of a store, with the updates that it does not have yet.
///
/// The default has no store, and keeps everything in memory.
#[derive(Default)]
pub struct Ledger {
    store: Option<Box<dyn LedgerStore>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    updates: Updates,
    last_sweep: Slot,
    sharing: Sharing,
}

/// What the sessions that used a ledger have in common with any other sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// No policy has used the ledger.
    #[default]
    None,
    /// Policies have read or changed their own counters.
    Counters,
    /// A policy has read the totals of spend, to which every session adds.
    Spend,
}

impl Ledger {
    pub fn with_store(store: impl LedgerStore + 'static) -> Self {
        Self { store: Some(Box::new(store)), memory: Mutex::default() }
    }

    /// Removes and returns the updates, so that the caller can commit them to the store.
    pub fn take_updates(&self) -> Updates {
        mem::take(&mut self.memory().updates)
    }

    pub fn sharing(&self) -> Sharing {
        self.memory().sharing
    }

    pub(crate) fn total(&self, counter: &Counter, since: Slot) -> anyhow::Result<i64> {
        let mut memory = self.memory();
        let sharing = if counter.owner.is_some() { Sharing::Counters } else { Sharing::Spend };
        memory.sharing = memory.sharing.max(sharing);
        let stored = || self.store.as_ref().map_or(Ok(0), |store| store.total(counter, since));
        memory.updates.total(counter, since, stored)
    }

    pub(crate) fn apply(&self, updates: Updates, now: Slot) {
        let mut memory = self.memory();
        if updates.0.keys().any(|counter| counter.owner.is_some()) {
            memory.sharing = memory.sharing.max(Sharing::Counters);
        }
        memory.updates.merge(updates);
        if self.store.is_none() && now.0 >= memory.last_sweep.0 + SLOTS_BETWEEN_SWEEPS {
            memory.updates.remove_before(now.oldest_kept());
            memory.last_sweep = now;
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ledger_in_memory_forgets_what_can_no_longer_be_read() {
        let ledger = Ledger::default();
        for day in 0..365 {
            let (mut updates, now) = (Updates::default(), Slot(day * SLOTS_BETWEEN_SWEEPS));
            updates.add(
                Counter { owner: None, group: String::new(), name: day.to_string() },
                now,
                1,
            );
            ledger.apply(updates, now);
        }
        assert_eq!(ledger.take_updates().0.len(), 41);
    }
}
