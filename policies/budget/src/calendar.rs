//! The limits on what all sessions together spend in a day, a week or a month.

use std::collections::BTreeMap;

use fusebox_sdk::ledger::{self, DAY, Scope};
use fusebox_sdk::{Action, Finding, Kind, Limit, Rule};
use jiff::Timestamp;
use jiff::tz::Offset;

pub(crate) const DAILY: Rule =
    Rule::new("max-usd-per-day", "The cost of all sessions today has reached its limit.")
        .governed_by(&["max_usd_per_day", "shared_by", "utc_offset_hours"])
        .halting_while_reported();
pub(crate) const WEEKLY: Rule =
    Rule::new("max-usd-per-week", "The cost of all sessions this week has reached its limit.")
        .governed_by(&["max_usd_per_week", "shared_by", "utc_offset_hours"])
        .halting_while_reported();
pub(crate) const MONTHLY: Rule =
    Rule::new("max-usd-per-month", "The cost of all sessions this month has reached its limit.")
        .governed_by(&["max_usd_per_month", "shared_by", "utc_offset_hours"])
        .halting_while_reported();

/// For each rule, the start of the period and the limit that the user was last warned about.
pub(crate) type Warnings = BTreeMap<String, (u64, f64)>;

#[derive(Clone, Copy)]
enum Period {
    Day,
    Week,
    Month,
}

/// The settings that the limits depend on.
pub(crate) struct CalendarLimits<'a> {
    /// The limits for a day, a week and a month.
    pub(crate) limits: [Limit; 3],
    pub(crate) scope: &'a Scope,
    pub(crate) offset: Offset,
    pub(crate) warn_at: f64,
    pub(crate) unpriced_tokens_per_usd: u32,
}

impl CalendarLimits<'_> {
    pub(crate) fn check(&self, kind: Kind, now: u64, warnings: &mut Warnings) -> Vec<Finding> {
        // Usage can be reported after its day has ended, so it is judged at the next of these.
        let can_halt = matches!(kind, Kind::SessionStart | Kind::Prompt | Kind::ToolCall);
        if !can_halt && kind != Kind::FinishAttempt {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for (period, limit) in
            [Period::Day, Period::Week, Period::Month].into_iter().zip(self.limits)
        {
            let Some(cap) = limit.get() else { continue };
            let (rule, unit, when) = period.names();
            let start = period.start(now, self.offset);
            let used = self.spent_since(start);
            let message = || {
                let used = (used * 100.0).round() / 100.0;
                format!("{} used {used} of {cap} dollars {when} ({})", self.sessions(), self.zone())
            };
            if used >= cap && can_halt {
                let remedy = format!(
                    "Stop, and report what is done and what is left. The user can raise `max_usd_per_{unit}`, or wait for the next {unit}."
                );
                findings.push(rule.finding(Action::Halt, message(), remedy));
            } else if used >= cap * self.warn_at
                && warnings.insert(rule.name().to_owned(), (start, cap)) != Some((start, cap))
            {
                rule.notify(&format!("Together, {}. They all halt at the limit.", message()));
            }
        }
        findings
    }

    #[expect(clippy::cast_precision_loss, reason = "counts of tokens fit in 53 bits")]
    fn spent_since(&self, start: u64) -> f64 {
        let spend = ledger::spent(self.scope, start);
        spend.usd + spend.unpriced_tokens as f64 / f64::from(self.unpriced_tokens_per_usd)
    }

    fn sessions(&self) -> String {
        match self.scope {
            Scope::Label(name) => format!("the sessions of this {name}"),
            scope => format!("the sessions of this {scope}"),
        }
    }

    fn zone(&self) -> String {
        if self.offset == Offset::UTC { "UTC".to_owned() } else { format!("UTC{}", self.offset) }
    }
}

impl Period {
    fn names(self) -> (Rule, &'static str, &'static str) {
        match self {
            Self::Day => (DAILY, "day", "today"),
            Self::Week => (WEEKLY, "week", "this week"),
            Self::Month => (MONTHLY, "month", "this month"),
        }
    }

    /// Returns the start of the period that contains `now`. Both are in milliseconds.
    fn start(self, now: u64, offset: Offset) -> u64 {
        let date = offset
            .to_datetime(Timestamp::from_millisecond(now.cast_signed()).unwrap_or_default())
            .date();
        let earlier_days = match self {
            Self::Day => 0,
            Self::Week => date.weekday().to_monday_zero_offset(),
            Self::Month => date.day() - 1,
        };
        let since_midnight = now.saturating_add_signed(i64::from(offset.seconds()) * 1000) % DAY;
        now.saturating_sub(since_midnight + u64::from(earlier_days.unsigned_abs()) * DAY)
    }
}
