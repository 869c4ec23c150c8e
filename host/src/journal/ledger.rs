//! Stores the counters that sessions share.
//!
//! Each row holds running sums, so the total of any window is the difference between two rows.

use fusebox_core::engine::sha256;
use fusebox_core::ledger::{Counter, LedgerStore, Slot, Updates};
use jiff::Timestamp;

use super::connection::{Journal, Transaction};
use super::database::{Row, parameters};

#[cfg(test)]
mod tests;

/// A policy can invent any number of names, so its oldest rows are removed beyond this number.
const MAX_POLICY_ROWS: i64 = if cfg!(test) { 500 } else { 1_000_000 };

impl LedgerStore for Journal {
    fn total(&self, counter: &Counter, since: Slot) -> anyhow::Result<i64> {
        let elsewhere = if counter.is_team_spend() { self.team_spend(counter, since)? } else { 0 };
        Ok(self.stored_total(counter, since)?.saturating_add(elsewhere))
    }
}

impl Journal {
    /// Returns a total without what a server has reported about other machines.
    pub(crate) fn stored_total(&self, counter: &Counter, since: Slot) -> anyhow::Result<i64> {
        // One statement sees one snapshot, even while other sessions commit.
        let sql = "SELECT (SELECT total FROM ledger WHERE counter = $1 ORDER BY slot DESC LIMIT 1) - earlier
            FROM ledger WHERE counter = $1 AND slot >= $2 ORDER BY slot LIMIT 1";
        let mut rows = self.query(sql, parameters![&key(counter), since.0], Row::integer)?;
        Ok(rows.pop().unwrap_or(0))
    }
}

impl Transaction<'_> {
    pub(crate) fn update_ledger(&self, updates: &Updates, now: Timestamp) -> anyhow::Result<()> {
        if updates.0.is_empty() {
            return Ok(());
        }
        self.journal.database.lock_shared()?;
        let now = Slot::from(now);
        for (counter, update) in &updates.0 {
            let key = key(counter);
            if update.resets {
                self.execute("DELETE FROM ledger WHERE counter = $1", parameters![&key])?;
            }
            for (&slot, &amount) in update.amounts.range(now.oldest_kept()..) {
                // An amount in the future would count in every window until then.
                let slot = slot.min(now);
                self.ensure_row(&key, counter.owner.as_deref(), slot, now)?;
                // There are later rows only if the amount was reported late.
                let sql = "UPDATE ledger SET total = total + $1,
                    earlier = earlier + CASE WHEN slot > $2 THEN $1 ELSE 0 END
                    WHERE slot >= $2 AND counter = $3";
                self.execute(sql, parameters![amount, slot.0, &key])?;
            }
        }
        Ok(())
    }

    /// Adds an empty row unless the counter has one for this slot, and then removes old rows.
    fn ensure_row(
        &self,
        key: &str,
        owner: Option<&str>,
        slot: Slot,
        now: Slot,
    ) -> anyhow::Result<()> {
        let sql = "SELECT slot, earlier FROM ledger WHERE counter = $1 AND slot >= $2 ORDER BY slot LIMIT 1";
        let read = |row: &mut Row| Ok((row.integer()?, row.integer()?));
        let sum = match self.journal.query(sql, parameters![key, slot.0], read)?.pop() {
            Some((found, _)) if found == slot.0 => return Ok(()),
            Some((_, earlier)) => earlier,
            None => self.last(
                "SELECT total FROM ledger WHERE counter = $1 ORDER BY slot DESC LIMIT 1",
                key,
            )?,
        };
        let name = owner.unwrap_or_default();
        let position = 1 + self.last(
            "SELECT position FROM ledger WHERE owner = $1 ORDER BY position DESC LIMIT 1",
            name,
        )?;
        let sql = "INSERT INTO ledger (counter, slot, earlier, total, owner, position) VALUES ($1, $2, $3, $3, $4, $5)";
        self.execute(sql, parameters![key, slot.0, sum, name, position])?;

        self.execute("DELETE FROM ledger WHERE slot < $1", parameters![now.oldest_kept().0])?;
        if owner.is_some() {
            let sql = "DELETE FROM ledger WHERE owner = $1 AND position <= $2";
            self.execute(sql, parameters![name, position - MAX_POLICY_ROWS])?;
        }
        Ok(())
    }

    /// Returns the number that a query finds, or 0.
    fn last(&self, sql: &str, parameter: &str) -> anyhow::Result<i64> {
        Ok(self.journal.query(sql, parameters![parameter], Row::integer)?.pop().unwrap_or(0))
    }
}

fn key(Counter { owner, group, name }: &Counter) -> String {
    format!("{:.32}", sha256(serde_json::json!([owner, group, name]).to_string()))
}
