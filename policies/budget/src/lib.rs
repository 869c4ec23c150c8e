//! Limits what a turn, a session, or all sessions together may use.

mod calendar;
mod main_limit;
#[cfg(test)]
mod tests;
mod totals;

use std::collections::BTreeMap;

use fusebox_sdk::ledger::Scope;
use fusebox_sdk::{
    Action, Capability, Event, Finding, Kind, Limit, Policy, Rule, SettingsError, Usage,
};
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calendar::{CalendarLimits, DAILY, MONTHLY, WEEKLY, Warnings};
use crate::main_limit::MainLimit;
use crate::totals::{Spent, Totals};

const DOLLARS: Rule =
    Rule::new("max-usd", "The cost has reached its limit.").governed_by(&["max_usd", "per"]);
const TOKENS: Rule = Rule::new("max-total-tokens", "The number of tokens has reached its limit.")
    .governed_by(&["max_total_tokens", "per"]);
const STEPS: Rule = Rule::new("max-steps", "The number of model requests has reached its limit.")
    .governed_by(&["max_steps", "per"]);
const MINUTES: Rule = Rule::new("max-minutes", "The working time has reached its limit.")
    .governed_by(&["max_minutes", "per"]);
const ROUNDS: Rule =
    Rule::new("max-iterations", "Too many rounds have failed since the check last passed.")
        .governed_by(&["max_iterations"]);
const ROUND_TOKENS: Rule = Rule::new("max-tokens-per-round", "One round has used too many tokens.")
    .governed_by(&["max_tokens_per_round"]);
const ROUND_CALLS: Rule =
    Rule::new("max-tool-calls-per-round", "One round has made too many tool calls.")
        .governed_by(&["max_tool_calls_per_round"]);
const UNPRICED: Rule = Rule::new(
    "unpriced-model",
    "A model has no known price, so its cost is estimated from its tokens.",
)
.governed_by(&["unpriced_tokens_per_usd"]);

/// The policy warns the agent when it approaches a limit, so that it can finish its work. It halts
/// the run when a limit is reached. Usage by subagents counts towards the limits.
///
/// A limit that you set always halts. The default limits halt only a turn that uses a whole limit
/// without changing a file or making a commit. Otherwise the user is asked whether to go on, at each
/// multiple of the limit.
///
/// `fusebox resume` resets the rounds, but not the spending. To continue after a spending limit,
/// raise the limit.
///
/// The limits for a day, a week and a month add up all sessions and agents. Their halt ends when the
/// limit is raised or the next period starts, and not at a prompt.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Budget {
    /// The period that the limits on dollars, tokens, steps and minutes apply to.
    per: Period,
    /// The maximum cost, in US dollars.
    max_usd: MainLimit,
    /// The maximum cost of all sessions in a day.
    max_usd_per_day: Limit,
    /// The maximum cost of all sessions in a week, which starts on Monday.
    max_usd_per_week: Limit,
    /// The maximum cost of all sessions in a calendar month.
    max_usd_per_month: Limit,
    /// Which sessions share the limits for a day, a week and a month: `user`, `project` or `label:NAME`.
    shared_by: Scope,
    /// The time zone in which a day starts, in hours ahead of UTC. It does not follow daylight
    /// saving time.
    utc_offset_hours: f64,
    /// The maximum number of tokens of all kinds, including cached tokens.
    max_total_tokens: Limit,
    /// The maximum number of model requests.
    max_steps: MainLimit,
    /// The maximum working time, in minutes. Time spent waiting for the user's prompt does not
    /// count.
    max_minutes: Limit,
    /// The maximum number of failed rounds since the check last passed. A round is a change
    /// followed by the check.
    max_iterations: Limit,
    /// The maximum number of tokens since the last round ended.
    max_tokens_per_round: Limit,
    /// The maximum number of tool calls since the last round ended.
    max_tool_calls_per_round: Limit,
    /// The fraction of a limit at which the agent is told to finish its work. For a day, a week or a
    /// month, the user is told instead.
    warn_at: f64,
    /// The number of tokens that count as one dollar, for a model with no known price. A cache read
    /// counts as a tenth of a token.
    unpriced_tokens_per_usd: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            per: Period::Turn,
            max_usd: MainLimit::by_default(25),
            max_usd_per_day: Limit::OFF,
            max_usd_per_week: Limit::OFF,
            max_usd_per_month: Limit::OFF,
            shared_by: Scope::User,
            utc_offset_hours: 0.0,
            max_total_tokens: Limit::OFF,
            max_steps: MainLimit::by_default(500),
            max_minutes: Limit::OFF,
            max_iterations: Limit::OFF,
            max_tokens_per_round: Limit::OFF,
            max_tool_calls_per_round: Limit::OFF,
            warn_at: 0.8,
            unpriced_tokens_per_usd: 200_000,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Period {
    Session,
    Turn,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    #[serde(rename = "ledger")]
    totals: Totals,
    /// The last action that each rule reported. A rule reports again only with a stronger action.
    #[serde(rename = "said")]
    reported: BTreeMap<String, Action>,
    warned_of_unpriced: bool,
    #[serde(skip_serializing_if = "Warnings::is_empty")]
    warnings: Warnings,
}

/// One limit, and how much of it is used.
struct Quota {
    rule: Rule,
    setting: &'static str,
    limit: Limit,
    used: f64,
    unit: &'static str,
    scope: &'static str,
    /// For a default limit, how much has been used since the agent last changed something.
    since_progress: Option<f64>,
}

impl Quota {
    /// Returns the limit, if it is a default one and the agent has changed something within it.
    fn cap_while_progressing(&self) -> Option<f64> {
        let (cap, since) = self.limit.get().zip(self.since_progress)?;
        (since < cap).then_some(cap)
    }
}

impl Policy for Budget {
    type State = State;
    const RULES: &[Rule] = &[
        DOLLARS,
        DAILY,
        WEEKLY,
        MONTHLY,
        TOKENS,
        STEPS,
        MINUTES,
        ROUNDS,
        ROUND_TOKENS,
        ROUND_CALLS,
        UNPRICED,
    ];
    const EVENTS: &[Kind] = &[
        Kind::SessionStart,
        Kind::Prompt,
        Kind::ModelReply,
        Kind::Usage,
        Kind::ToolCall,
        Kind::FilesChanged,
        Kind::CheckResult,
        Kind::FinishAttempt,
        Kind::Resume,
    ];
    const CAPABILITIES: &[Capability] = &[Capability::Ledger];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        let usage = event.usage();
        state.totals.record(event, usage.as_ref());
        if event.is_fresh_start() {
            // The halt was lifted, so a limit that is still reached must halt the run again.
            state.reported.retain(|_, action| *action != Action::Halt);
        }
        let now = state.totals.last_time.unwrap_or(0);
        let mut findings = self.calendar_limits().check(event.kind(), now, &mut state.warnings);
        // The agent has not acted yet, or has finished, and a halt here would lock the user out.
        if matches!(
            event.kind(),
            Kind::SessionStart | Kind::Prompt | Kind::Resume | Kind::FinishAttempt
        ) {
            return findings;
        }

        findings.extend(usage.and_then(|usage| self.check_unpriced(state, &usage)));
        for quota in self.quotas(&state.totals) {
            if let Some(cap) = quota.cap_while_progressing() {
                let is_due = quota.used >= cap && event.kind() == Kind::ToolCall;
                findings.extend(is_due.then(|| self.question(&quota, cap, &state.totals)));
                continue;
            }
            let Some(finding) = self.check(&quota) else {
                state.reported.remove(quota.rule.name());
                continue;
            };
            let reported = state.reported.insert(quota.rule.name().to_owned(), finding.action);
            // An earlier halt may have been in shadow mode, so report every call above the limit.
            if reported < Some(finding.action)
                || (finding.action == Action::Halt && event.kind() == Kind::ToolCall)
            {
                findings.push(finding);
            }
        }
        findings
    }

    fn validate(&self) -> Result<(), SettingsError> {
        if self.warn_at <= 0.0 || self.warn_at > 1.0 {
            return Err(SettingsError::new(
                "warn_at",
                "expected a fraction above 0 and at most 1, such as 0.8",
            ));
        }
        if !(-12.0..=14.0).contains(&self.utc_offset_hours)
            || (self.utc_offset_hours * 4.0).fract() != 0.0
        {
            return Err(SettingsError::new(
                "utc_offset_hours",
                "expected whole or quarter hours from -12 to 14, such as 5.5",
            ));
        }
        if self.unpriced_tokens_per_usd == 0 {
            return Err(SettingsError::new(
                "unpriced_tokens_per_usd",
                "expected a number above zero",
            ));
        }
        Ok(())
    }
}

impl Budget {
    #[expect(clippy::cast_possible_truncation, reason = "the offset has been validated")]
    fn calendar_limits(&self) -> CalendarLimits<'_> {
        CalendarLimits {
            limits: [self.max_usd_per_day, self.max_usd_per_week, self.max_usd_per_month],
            scope: &self.shared_by,
            offset: Offset::from_seconds((self.utc_offset_hours * 3600.0) as i32)
                .unwrap_or(Offset::UTC),
            warn_at: self.warn_at,
            unpriced_tokens_per_usd: self.unpriced_tokens_per_usd,
        }
    }

    fn quotas(&self, totals: &Totals) -> [Quota; 7] {
        let (spent, period) = match self.per {
            Period::Session => (&totals.session, "in this session"),
            Period::Turn => (&totals.turn, "in this turn"),
        };
        let usd = |spent: &Spent| {
            spent.usd + spent.unpriced_tokens / f64::from(self.unpriced_tokens_per_usd)
        };
        let recent = totals.since_progress.as_ref();
        let usd_unit =
            if spent.unpriced_tokens > 0.0 { "dollars, estimated from tokens," } else { "dollars" };
        let round = &totals.round;
        // A limit of N calls allows the Nth call, so count only the calls before this one.
        let calls_made = f64::from(round.tool_calls.saturating_sub(1));
        let quota = |rule, setting, limit, used, unit, scope| Quota {
            rule,
            setting,
            limit,
            used,
            unit,
            scope,
            since_progress: None,
        };
        [
            Quota {
                since_progress: recent.filter(|_| !self.max_usd.is_set).map(usd),
                ..quota(DOLLARS, "max_usd", self.max_usd.limit, usd(spent), usd_unit, period)
            },
            quota(
                TOKENS,
                "max_total_tokens",
                self.max_total_tokens,
                spent.tokens,
                "tokens",
                period,
            ),
            Quota {
                since_progress: recent
                    .filter(|_| !self.max_steps.is_set)
                    .map(|recent| recent.steps.into()),
                ..quota(
                    STEPS,
                    "max_steps",
                    self.max_steps.limit,
                    spent.steps.into(),
                    "model requests",
                    period,
                )
            },
            quota(MINUTES, "max_minutes", self.max_minutes, spent.minutes, "minutes", period),
            quota(
                ROUNDS,
                "max_iterations",
                self.max_iterations,
                totals.failed_rounds.into(),
                "rounds",
                "without passing the check",
            ),
            quota(
                ROUND_TOKENS,
                "max_tokens_per_round",
                self.max_tokens_per_round,
                round.tokens,
                "tokens",
                "in this round",
            ),
            quota(
                ROUND_CALLS,
                "max_tool_calls_per_round",
                self.max_tool_calls_per_round,
                calls_made,
                "tool calls",
                "in this round",
            ),
        ]
    }

    fn check(&self, quota: &Quota) -> Option<Finding> {
        let Quota { rule, setting, used, unit, scope, .. } = quota;
        let cap = quota.limit.get()?;
        if *used < cap * self.warn_at {
            return None;
        }
        let message = format!("used {} of {cap} {unit} {scope}", (used * 100.0).round() / 100.0);
        Some(if *used >= cap {
            let remedy = format!(
                "Stop, and report what is done and what is left. The user can raise `{setting}` to continue."
            );
            rule.finding(Action::Halt, message, remedy)
        } else {
            rule.finding(
                Action::Steer,
                message,
                "Finish your work now, and report what is done and what is left.",
            )
        })
    }

    fn question(&self, quota: &Quota, cap: f64, totals: &Totals) -> Finding {
        let Quota { rule, setting, used, unit, scope, .. } = quota;
        let next = ((used / cap).floor() + 1.0) * cap;
        let message = format!(
            "used {} of {cap} {unit} {scope}, and the work is still going on. An approval allows up to {next}",
            (used * 100.0).round() / 100.0
        );
        let remedy = format!(
            "Report what is done and what is left. The user can approve more, or set `{setting}`."
        );
        let turn = if self.per == Period::Turn { totals.turns } else { 0 };
        rule.finding(Action::Ask, message, remedy).about(format!("up to {next} in turn {turn}"))
    }

    fn check_unpriced(&self, state: &mut State, usage: &Usage) -> Option<Finding> {
        let matters = usage.cost_usd.is_none()
            && usage.tokens.total() > 0
            && self.max_usd.limit != Limit::OFF;
        if !matters || std::mem::replace(&mut state.warned_of_unpriced, true) {
            return None;
        }
        let message = format!(
            "{} has no known price, so {} tokens count as a dollar",
            usage.model.as_deref().unwrap_or("the model"),
            self.unpriced_tokens_per_usd
        );
        let remedy = "Continue, and tell the user to add the model's price under `[prices]` in fusebox.toml.";
        Some(UNPRICED.finding(Action::Steer, message, remedy))
    }
}

fusebox_sdk::export_policy!(Budget);
