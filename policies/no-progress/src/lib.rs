//! Detects rounds that bring the check no closer to passing.

mod history;
#[cfg(test)]
mod tests;

use fusebox_sdk::{
    Check, Event, Finding, Kind, Limit, Policy, RecentMap, Rule, Runner, SettingsError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::History;

const REPEAT_LIMITS: &[&str] = &["steer_after", "halt_after"];
const SAME_FAILURE: Rule =
    Rule::new("same-failure", "The check fails in the same way in consecutive rounds.")
        .governed_by(REPEAT_LIMITS);
const ALTERNATING: Rule = Rule::new(
    "alternating-failures",
    "Failures that were fixed return, because each fix breaks the other.",
)
.governed_by(REPEAT_LIMITS);
const NO_GAIN: Rule = Rule::new(
    "no-better-score",
    "Several rounds pass without fewer failures or a better printed score.",
)
.governed_by(&["steer_after_no_gain", "halt_after_no_gain", "score_after", "better"]);
const FAILED_ROUNDS: Rule = Rule::new(
    "failed-rounds",
    "Too many consecutive rounds have failed, regardless of their scores.",
)
.governed_by(&["max_failed_rounds"]);

const REPORT: &str = "Stop, and report this round, the last error and what you have tried.";
const CHOOSE: &str = "The failing tests may contradict each other. Choose one interpretation of the task, and say which one.";

/// A round is a change followed by a run of the check. The policy tracks each set of tests
/// separately, and resets its counts when that set passes.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct NoProgress {
    /// The number of rounds with the same failure, or with returning failures, that triggers a
    /// warning.
    steer_after: Limit,
    /// The number of rounds with the same failure, or with returning failures, that halts the run.
    halt_after: Limit,
    /// The number of rounds without a better score that triggers a warning.
    steer_after_no_gain: Limit,
    /// The number of rounds without a better score that halts the run.
    halt_after_no_gain: Limit,
    /// The number of consecutive failed rounds that halts the run.
    max_failed_rounds: Limit,
    /// The text that the check prints before its score, such as `"coverage:"`. If this is not set,
    /// the score is the number of failures.
    score_after: Option<String>,
    /// Whether a higher or a lower printed score is better.
    better: Direction,
}

impl Default for NoProgress {
    fn default() -> Self {
        Self {
            steer_after: Limit::at(3),
            halt_after: Limit::at(6),
            steer_after_no_gain: Limit::at(5),
            halt_after_no_gain: Limit::at(15),
            max_failed_rounds: Limit::at(30),
            score_after: None,
            better: Direction::Higher,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Direction {
    Higher,
    Lower,
}

impl Policy for NoProgress {
    type State = RecentMap<History, 8>;
    const RULES: &[Rule] = &[SAME_FAILURE, ALTERNATING, NO_GAIN, FAILED_ROUNDS];
    const EVENTS: &[Kind] = &[Kind::Prompt, Kind::CheckResult, Kind::Resume];

    fn evaluate(&self, histories: &mut Self::State, event: &Event) -> Vec<Finding> {
        if event.is_fresh_start() {
            histories.clear();
        }
        // The host's run before a finish usually repeats the agent's last run, so it is not a
        // round.
        let Some(check) = event.check().filter(|check| check.runner() != Runner::Host) else {
            return Vec::new();
        };
        let key = check.identity ^ fusebox_sdk::fingerprint(&check.runner);
        Vec::from_iter(histories.update(key, |history| {
            history.record(&check, self.distance(&check, event));
            self.check(history, &check).filter(|_| check.is_new_try())
        }))
    }

    fn validate(&self) -> Result<(), SettingsError> {
        match &self.score_after {
            Some(label) if label.trim().is_empty() => Err(SettingsError::new(
                "score_after",
                "expected the text that the check prints before the score",
            )),
            _ => Ok(()),
        }
    }
}

impl NoProgress {
    /// Returns how far the check is from passing. Lower is better.
    fn distance(&self, check: &Check, event: &Event) -> Option<f64> {
        let Some(label) = &self.score_after else { return check.failures.map(f64::from) };
        let score = number_after(label, &event.text())?;
        Some(if self.better == Direction::Higher { -score } else { score })
    }

    fn check(&self, history: &History, check: &Check) -> Option<Finding> {
        let patterns = [
            (
                SAME_FAILURE,
                history.same,
                self.steer_after,
                self.halt_after,
                "failed in the same way",
                REPORT,
            ),
            (
                ALTERNATING,
                history.returns,
                self.steer_after,
                self.halt_after,
                "returned to an earlier failure",
                CHOOSE,
            ),
            (
                NO_GAIN,
                history.without_gain,
                self.steer_after_no_gain,
                self.halt_after_no_gain,
                "did not improve",
                REPORT,
            ),
            (FAILED_ROUNDS, history.rounds, Limit::OFF, self.max_failed_rounds, "failed", REPORT),
        ];
        let findings =
            patterns.into_iter().filter_map(|(rule, count, steer, halt, what, remedy)| {
                let action = Limit::escalate(count, steer, halt)?;
                let message = format!(
                    "`{}` {what} for {count} rounds in a row; the last error was: {}",
                    check.command, check.error
                );
                Some(rule.finding(action, message, remedy))
            });
        // The most specific pattern comes first, and wins a tie.
        findings.rev().max_by_key(|finding| finding.action)
    }
}

/// Returns the first number after the last occurrence of `label`, on the same line.
fn number_after(label: &str, output: &str) -> Option<f64> {
    let line = output.rsplit_once(label)?.1.lines().next()?;
    let mut words = line.split(|letter: char| !letter.is_ascii_digit() && !"-.,e".contains(letter));
    words
        .find_map(|word| word.trim_end_matches(['.', ',', 'e']).replace(',', "").parse().ok())
        .filter(|score: &f64| score.is_finite())
}

fusebox_sdk::export_policy!(NoProgress);
