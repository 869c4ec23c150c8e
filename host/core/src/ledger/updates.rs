//! Changes to counters that are held in memory.

use std::collections::BTreeMap;

use super::counter::{Counter, Slot};

/// Changes to counters. Applied to no stored values, they are a whole ledger.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Updates(pub BTreeMap<Counter, CounterUpdate>);

/// The change to one counter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CounterUpdate {
    /// Whether the earlier amounts are removed first.
    pub resets: bool,
    pub amounts: BTreeMap<Slot, i64>,
}

impl Updates {
    pub fn add(&mut self, counter: Counter, slot: Slot, amount: i64) {
        if amount != 0 {
            self.0.entry(counter).or_default().add(slot, amount);
        }
    }

    pub fn reset(&mut self, counter: Counter) {
        self.0.insert(counter, CounterUpdate { resets: true, amounts: BTreeMap::new() });
    }

    pub fn merge(&mut self, later: Self) {
        for (counter, update) in later.0 {
            let current = self.0.entry(counter).or_default();
            if update.resets {
                *current = update;
            } else {
                update.amounts.into_iter().for_each(|(slot, amount)| current.add(slot, amount));
            }
        }
    }

    /// Returns a counter's total after these changes. `earlier` returns its total before them.
    pub(crate) fn total(
        &self,
        counter: &Counter,
        since: Slot,
        earlier: impl FnOnce() -> anyhow::Result<i64>,
    ) -> anyhow::Result<i64> {
        let Some(update) = self.0.get(counter) else { return earlier() };
        let start = if update.resets { 0 } else { earlier()? };
        Ok(update
            .amounts
            .range(since..)
            .fold(start, |sum, (_, amount)| sum.saturating_add(*amount)))
    }

    pub(super) fn remove_before(&mut self, oldest: Slot) {
        self.0.retain(|_, update| {
            update.amounts = update.amounts.split_off(&oldest);
            !update.amounts.is_empty()
        });
    }
}

impl CounterUpdate {
    fn add(&mut self, slot: Slot, amount: i64) {
        let sum = self.amounts.entry(slot).or_default();
        *sum = sum.saturating_add(amount);
    }
}
