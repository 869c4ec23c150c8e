//! Compares the ledger with the daily, weekly and monthly limits of the `budget` policy.

use std::collections::BTreeSet;

use fusebox_core::engine::Mode;
use fusebox_core::ledger::shared_spend;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;
use serde_json::Value;

use crate::journal::Journal;
use crate::store::{ConfigSnapshot, PolicySnapshot, SessionRecord};

#[derive(Serialize)]
pub(super) struct SharedBudget {
    period: &'static str,
    /// The sessions that share the budget, such as `user=dev`.
    group: String,
    max_usd: f64,
    spent_usd: f64,
}

/// Returns the budgets of these sessions. If two have the same budget, the first one's limit is shown.
pub(super) fn shared_budgets(
    journal: &Journal,
    sessions: &[SessionRecord],
    now: Timestamp,
) -> anyhow::Result<Vec<SharedBudget>> {
    let (mut budgets, mut seen) = (Vec::new(), BTreeSet::new());
    for session in sessions {
        let snapshot: Option<ConfigSnapshot> =
            journal.configuration(&session.state.configuration)?;
        let policy = snapshot.as_ref().and_then(|snapshot| snapshot.policies.get("budget"));
        if let Some(policy) = policy.filter(|policy| policy.mode == Mode::Enforce) {
            let own = budgets_of(journal, session, policy, now)?.into_iter();
            budgets.extend(own.filter(|budget| seen.insert((budget.period, budget.group.clone()))));
        }
    }
    Ok(budgets)
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "the numbers are small"
)]
fn budgets_of(
    journal: &Journal,
    session: &SessionRecord,
    policy: &PolicySnapshot,
    now: Timestamp,
) -> anyhow::Result<Vec<SharedBudget>> {
    let number = |key: &str| policy.setting(key).and_then(Value::as_f64);
    let scope = policy.setting("shared_by").and_then(Value::as_str).unwrap_or_default();
    let offset = Offset::from_seconds((number("utc_offset_hours").unwrap_or(0.0) * 3600.0) as i32)?;
    let today = offset.to_datetime(now).date();
    let monday = today - today.weekday().to_monday_zero_offset().days();
    let mut budgets = Vec::new();
    for (period, first_day) in [("day", today), ("week", monday), ("month", today.first_of_month())]
    {
        let Some(max_usd) = number(&format!("max_usd_per_{period}")) else { continue };
        let since = offset.to_timestamp(first_day.into())?.into();
        let Some(spend) = shared_spend(journal, scope, session.state.pipeline.context(), since)?
        else {
            continue;
        };
        let unpriced_usd = number("unpriced_tokens_per_usd")
            .map_or(0.0, |rate| spend.unpriced_tokens as f64 / rate);
        let spent_usd = spend.micro_usd as f64 / 1e6 + unpriced_usd;
        budgets.push(SharedBudget { period, group: spend.group, max_usd, spent_usd });
    }
    Ok(budgets)
}
