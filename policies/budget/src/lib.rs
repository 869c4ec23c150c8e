//! Caps what a session or a turn may use.

mod ledger;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use fusebox_sdk::{Action, Event, Finding, Kind, Limit, Policy, Rule, SettingsError, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;

const DOLLARS: Rule =
    Rule::new("max-usd", "The cost has reached its cap.").governed_by(&["max_usd", "per"]);
const TOKENS: Rule = Rule::new("max-total-tokens", "The tokens used have reached their cap.")
    .governed_by(&["max_total_tokens", "per"]);
const STEPS: Rule = Rule::new("max-steps", "The model requests have reached their cap.")
    .governed_by(&["max_steps", "per"]);
const MINUTES: Rule = Rule::new("max-minutes", "The working time has reached its cap.")
    .governed_by(&["max_minutes", "per"]);
const ROUNDS: Rule =
    Rule::new("max-iterations", "Too many rounds have failed since the check last passed.")
        .governed_by(&["max_iterations"]);
const ROUND_TOKENS: Rule =
    Rule::new("max-tokens-per-round", "Too many tokens have gone into one round.")
        .governed_by(&["max_tokens_per_round"]);
const ROUND_CALLS: Rule =
    Rule::new("max-tool-calls-per-round", "Too many tool calls have gone into one round.")
        .governed_by(&["max_tool_calls_per_round"]);
const UNPRICED: Rule =
    Rule::new("unpriced-model", "A model has no known price, so its tokens stand in for its cost.")
        .governed_by(&["unpriced_tokens_per_usd"]);

/// Warns as a cap comes near, so that the agent can wrap up, and halts when it is reached.
/// Subagents count. `fusebox resume` clears the rounds but not the spend: raise the cap for that.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Budget {
    /// What the caps on dollars, tokens, steps and minutes apply to.
    per: Period,
    /// Cost, in US dollars.
    max_usd: Limit,
    /// Tokens of every kind, cached ones included.
    max_total_tokens: Limit,
    /// Model requests.
    max_steps: Limit,
    /// Working time. Waiting for a person's prompt doesn't count.
    max_minutes: Limit,
    /// Failed rounds since the check last passed. A round is a change followed by the check.
    max_iterations: Limit,
    /// Tokens since the last round ended.
    max_tokens_per_round: Limit,
    /// Tool calls since the last round ended.
    max_tool_calls_per_round: Limit,
    /// The share of a cap at which the agent is told to wrap up.
    warn_at: f64,
    /// How many tokens of a model without a price count as a dollar. A cache read counts a tenth.
    unpriced_tokens_per_usd: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            per: Period::Turn,
            max_usd: Limit::at(25),
            max_total_tokens: Limit::OFF,
            max_steps: Limit::at(500),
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
    ledger: Ledger,
    /// What each rule last said, so that it speaks only when things get worse.
    said: BTreeMap<String, Action>,
    warned_of_unpriced: bool,
}

/// One cap, and how much of it is used.
struct Gauge {
    rule: Rule,
    setting: &'static str,
    limit: Limit,
    used: f64,
    unit: &'static str,
    scope: &'static str,
}

impl Policy for Budget {
    type State = State;
    const RULES: &[Rule] =
        &[DOLLARS, TOKENS, STEPS, MINUTES, ROUNDS, ROUND_TOKENS, ROUND_CALLS, UNPRICED];
    const EVENTS: &[Kind] = &[
        Kind::SessionStart,
        Kind::Prompt,
        Kind::ModelReply,
        Kind::Usage,
        Kind::ToolCall,
        Kind::CheckResult,
        Kind::Resume,
    ];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        let usage = event.usage();
        state.ledger.record(event, usage.as_ref());
        if event.is_fresh_start() {
            // The halt is lifted, so a cap that is still reached has to halt again.
            state.said.retain(|_, action| *action != Action::Halt);
        }
        // The agent hasn't acted yet, and a halt here would lock the person out.
        if matches!(event.kind(), Kind::SessionStart | Kind::Prompt | Kind::Resume) {
            return Vec::new();
        }

        let mut findings =
            Vec::from_iter(usage.and_then(|usage| self.note_unpriced(state, &usage)));
        for gauge in self.gauges(&state.ledger) {
            let Some(finding) = self.read(&gauge) else {
                state.said.remove(gauge.rule.name());
                continue;
            };
            let said = state.said.insert(gauge.rule.name().to_owned(), finding.action);
            // An earlier halt may have been in shadow mode, so no call past the cap goes unanswered.
            if said < Some(finding.action)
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
                "expected a share above 0 and at most 1, such as 0.8",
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
    fn gauges(&self, ledger: &Ledger) -> [Gauge; 7] {
        let (spent, period) = match self.per {
            Period::Session => (&ledger.session, "in this session"),
            Period::Turn => (&ledger.turn, "in this turn"),
        };
        let usd = spent.usd + spent.unpriced_tokens / f64::from(self.unpriced_tokens_per_usd);
        let usd_unit =
            if spent.unpriced_tokens > 0.0 { "dollars, estimated from tokens," } else { "dollars" };
        let round = &ledger.round;
        // A cap of N calls allows the Nth, so count only those that are already made.
        let calls_made = f64::from(round.tool_calls.saturating_sub(1));
        let gauge = |rule, setting, limit, used, unit, scope| Gauge {
            rule,
            setting,
            limit,
            used,
            unit,
            scope,
        };
        [
            gauge(DOLLARS, "max_usd", self.max_usd, usd, usd_unit, period),
            gauge(
                TOKENS,
                "max_total_tokens",
                self.max_total_tokens,
                spent.tokens,
                "tokens",
                period,
            ),
            gauge(STEPS, "max_steps", self.max_steps, spent.steps.into(), "model requests", period),
            gauge(MINUTES, "max_minutes", self.max_minutes, spent.minutes, "minutes", period),
            gauge(
                ROUNDS,
                "max_iterations",
                self.max_iterations,
                ledger.red_rounds.into(),
                "rounds",
                "without passing the check",
            ),
            gauge(
                ROUND_TOKENS,
                "max_tokens_per_round",
                self.max_tokens_per_round,
                round.tokens,
                "tokens",
                "in this round",
            ),
            gauge(
                ROUND_CALLS,
                "max_tool_calls_per_round",
                self.max_tool_calls_per_round,
                calls_made,
                "tool calls",
                "in this round",
            ),
        ]
    }

    fn read(&self, gauge: &Gauge) -> Option<Finding> {
        let Gauge { rule, setting, used, unit, scope, .. } = gauge;
        let cap = gauge.limit.get()?;
        if *used < cap * self.warn_at {
            return None;
        }
        let seen = format!("used {} of {cap} {unit} {scope}", (used * 100.0).round() / 100.0);
        Some(if *used >= cap {
            let remedy = format!(
                "Stop and report what is done and what is left; a person can raise `{setting}`."
            );
            rule.finding(Action::Halt, seen, remedy)
        } else {
            rule.finding(
                Action::Steer,
                seen,
                "Wrap up now, and report what is done and what is left.",
            )
        })
    }

    fn note_unpriced(&self, state: &mut State, usage: &Usage) -> Option<Finding> {
        let matters =
            usage.cost_usd.is_none() && usage.tokens.total() > 0 && self.max_usd != Limit::OFF;
        if !matters || std::mem::replace(&mut state.warned_of_unpriced, true) {
            return None;
        }
        let seen = format!(
            "{} has no known price, so {} tokens count as a dollar",
            usage.model.as_deref().unwrap_or("the model"),
            self.unpriced_tokens_per_usd
        );
        let remedy = "Carry on, and tell the user that the model's price can go under `[prices]` in fusebox.toml.";
        Some(UNPRICED.finding(Action::Steer, seen, remedy))
    }
}

fusebox_sdk::export_policy!(Budget);
