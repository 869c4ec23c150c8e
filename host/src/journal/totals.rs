//! Stores the totals of spend and findings, which outlast the sessions that they come from.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::connection::{Journal, Transaction};
use super::database::{Parameter, parameters, short_key};
use super::log::{LogAction, LogEntry};

const DAY_SECONDS: i64 = 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SpendKey {
    pub(crate) day: Date,
    pub(crate) project: String,
    pub(crate) agent: String,
    /// This is empty in the row that counts sessions.
    pub(crate) model: String,
}

/// Amounts of money are integers, which give the same sum in any order.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spend {
    /// The number of sessions that started.
    pub(crate) sessions: i64,
    pub(crate) tokens: i64,
    pub(crate) unpriced_tokens: i64,
    pub(crate) micro_usd: i64,
    pub(crate) estimated_micro_usd: i64,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.sessions += other.sessions;
        self.tokens += other.tokens;
        self.unpriced_tokens += other.unpriced_tokens;
        self.micro_usd += other.micro_usd;
        self.estimated_micro_usd += other.estimated_micro_usd;
    }
}

/// Which totals to read.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub(crate) since: Option<Date>,
    pub(crate) only_served: bool,
}

impl Selection {
    fn level(self) -> &'static str {
        if self.since.is_some() { "detail" } else { "group" }
    }

    fn parameters(self, level: &str) -> anyhow::Result<[Parameter<'_>; 3]> {
        let since = self.since.map(day_number).transpose()?.unwrap_or(i64::MIN);
        Ok([level.into(), since.into(), i64::from(self.only_served).into()])
    }
}

/// The number of entries in the log with one rule and action.
pub(crate) struct RuleCount {
    pub(crate) policy: String,
    pub(crate) rule: String,
    pub(crate) action: LogAction,
    pub(crate) count: i64,
}

impl Journal {
    /// Returns rows to add up by project, agent or model.
    pub(crate) fn spend_by_group(
        &self,
        selection: Selection,
    ) -> anyhow::Result<Vec<(SpendKey, Spend)>> {
        self.spend(selection, selection.level())
    }

    /// Returns rows to add up by day.
    pub(crate) fn spend_by_day(
        &self,
        selection: Selection,
    ) -> anyhow::Result<Vec<(SpendKey, Spend)>> {
        self.spend(selection, "day")
    }

    /// Returns rows to add up by rule.
    pub(crate) fn rule_counts(&self, selection: Selection) -> anyhow::Result<Vec<RuleCount>> {
        let sql = "SELECT policy, rule, action, count FROM rule_counts
            WHERE level = $1 AND day >= $2 AND served >= $3";
        self.query(sql, &selection.parameters(selection.level())?, |row| {
            let (policy, rule) = (row.text()?, row.text()?);
            let action = serde_json::from_value(row.text()?.into())?;
            Ok(RuleCount { policy, rule, action, count: row.integer()? })
        })
    }

    fn spend(&self, selection: Selection, level: &str) -> anyhow::Result<Vec<(SpendKey, Spend)>> {
        let sql = "SELECT day, project, agent, model, sessions, tokens, unpriced_tokens, micro_usd,
            estimated_micro_usd FROM spend WHERE level = $1 AND day >= $2 AND served >= $3";
        self.query(sql, &selection.parameters(level)?, |row| {
            let midnight = Timestamp::from_second(row.integer()?.saturating_mul(DAY_SECONDS))?;
            let day = Offset::UTC.to_datetime(midnight).date();
            let key =
                SpendKey { day, project: row.text()?, agent: row.text()?, model: row.text()? };
            let spend = Spend {
                sessions: row.integer()?,
                tokens: row.integer()?,
                unpriced_tokens: row.integer()?,
                micro_usd: row.integer()?,
                estimated_micro_usd: row.integer()?,
            };
            Ok((key, spend))
        })
    }
}

impl Transaction<'_> {
    /// Adds spend, and counts the entries of the log in `counted` by their rules.
    pub(crate) fn add_to_totals(
        &self,
        is_served: bool,
        spend: &BTreeMap<SpendKey, Spend>,
        counted: &[LogEntry],
    ) -> anyhow::Result<()> {
        if spend.is_empty() && counted.is_empty() {
            return Ok(());
        }
        // Without the lock, two sessions could each wait for a row that the other has changed.
        self.journal.database.lock_shared()?;
        spend.iter().try_for_each(|(key, spend)| self.add_spend(is_served.into(), key, spend))?;
        counted.iter().try_for_each(|entry| self.count_entry(is_served.into(), entry))
    }

    fn add_spend(&self, served: i64, key: &SpendKey, spend: &Spend) -> anyhow::Result<()> {
        let sql = "INSERT INTO spend VALUES ('detail', $1, $2, $3, $4, $5, $6, $7, $8, $9, $10),
                ('group', 0, $2, $3, $4, $5, $6, $7, $8, $9, $10),
                ('day', $1, $2, '', '', '', $6, $7, $8, $9, $10)
            ON CONFLICT (level, day, served, project, agent, model) DO UPDATE SET
                sessions = spend.sessions + $6, tokens = spend.tokens + $7,
                unpriced_tokens = spend.unpriced_tokens + $8, micro_usd = spend.micro_usd + $9,
                estimated_micro_usd = spend.estimated_micro_usd + $10";
        let [project, agent, model] =
            [&key.project, &key.agent, &key.model].map(|name| short_key(name));
        let &Spend { sessions, tokens, unpriced_tokens, micro_usd, estimated_micro_usd } = spend;
        self.execute(
            sql,
            parameters![
                day_number(key.day)?,
                served,
                &project,
                &agent,
                &model,
                sessions,
                tokens,
                unpriced_tokens,
                micro_usd,
                estimated_micro_usd
            ],
        )
    }

    fn count_entry(&self, served: i64, entry: &LogEntry) -> anyhow::Result<()> {
        let sql = "INSERT INTO rule_counts
            VALUES ('detail', $1, $2, $3, $4, $5, 1), ('group', 0, $2, $3, $4, $5, 1)
            ON CONFLICT (level, day, served, policy, rule, action) DO UPDATE SET count = rule_counts.count + 1";
        let [policy, rule] =
            [&entry.policy, &entry.rule].map(|name| short_key(name.as_deref().unwrap_or("")));
        let day = entry.time.as_second().div_euclid(DAY_SECONDS);
        self.execute(sql, parameters![day, served, &policy, &rule, entry.action.as_str()])
    }
}

fn day_number(day: Date) -> anyhow::Result<i64> {
    Ok(Offset::UTC.to_timestamp(day.into())?.as_second().div_euclid(DAY_SECONDS))
}
