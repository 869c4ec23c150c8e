//! Catches rounds that bring the check no nearer to passing.

#[cfg(test)]
mod tests;
mod track;

use fusebox_sdk::{
    Check, Event, Finding, Kind, Limit, Policy, RecentMap, Rule, Runner, SettingsError,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::track::Track;

const REPEAT_LIMITS: &[&str] = &["steer_after", "halt_after"];
const SAME_FAILURE: Rule =
    Rule::new("same-failure", "The check fails in the same way, round after round.")
        .governed_by(REPEAT_LIMITS);
const ALTERNATING: Rule = Rule::new(
    "alternating-failures",
    "Failures that were mended come back, as one fix breaks the other.",
)
.governed_by(REPEAT_LIMITS);
const NO_GAIN: Rule = Rule::new(
    "no-better-score",
    "Rounds go by without fewer failures, or without a better printed score.",
)
.governed_by(&["steer_after_no_gain", "halt_after_no_gain", "score_after", "better"]);
const FAILED_ROUNDS: Rule =
    Rule::new("failed-rounds", "Too many rounds in a row have failed, whatever their scores.")
        .governed_by(&["max_failed_rounds"]);

const REPORT: &str = "Stop, and report this round, the last error and what you have tried.";
const CHOOSE: &str =
    "The two may contradict each other: pick one reading of the task, and say which.";

/// A round is a change followed by a run of the check. Each set of tests is followed apart, and
/// starts afresh when it passes.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct NoProgress {
    /// How many rounds with one failure, or with failures that come back, earn a remedy.
    steer_after: Limit,
    /// How many end the run.
    halt_after: Limit,
    /// How many rounds without a better score earn a remedy.
    steer_after_no_gain: Limit,
    /// How many end the run.
    halt_after_no_gain: Limit,
    /// How many failed rounds in a row end the run.
    max_failed_rounds: Limit,
    /// The text that the check prints before its score, such as `"coverage:"`. Without it, the score
    /// is the number of failures.
    score_after: Option<String>,
    /// Which way a printed score improves.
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
    type State = RecentMap<Track, 8>;
    const RULES: &[Rule] = &[SAME_FAILURE, ALTERNATING, NO_GAIN, FAILED_ROUNDS];
    const EVENTS: &[Kind] = &[Kind::Prompt, Kind::CheckResult, Kind::Resume];

    fn evaluate(&self, tracks: &mut Self::State, event: &Event) -> Vec<Finding> {
        if event.is_fresh_start() {
            tracks.clear();
        }
        // A run before a finish mostly repeats the agent's last one, and is no round.
        let Some(check) = event.check().filter(|check| check.runner() != Runner::Host) else {
            return Vec::new();
        };
        let key = check.identity ^ fusebox_sdk::fingerprint(&check.runner);
        Vec::from_iter(tracks.update(key, |track| {
            track.record(&check, self.distance(&check, event));
            self.check(track, &check).filter(|_| check.is_new_try())
        }))
    }

    fn validate(&self) -> Result<(), SettingsError> {
        match &self.score_after {
            Some(label) if label.trim().is_empty() => Err(SettingsError::new(
                "score_after",
                "expected the text that stands before the score",
            )),
            _ => Ok(()),
        }
    }
}

impl NoProgress {
    /// How far the check is from passing: lower is better.
    fn distance(&self, check: &Check, event: &Event) -> Option<f64> {
        let Some(label) = &self.score_after else { return check.failures.map(f64::from) };
        let score = number_after(label, &event.text())?;
        Some(if self.better == Direction::Higher { -score } else { score })
    }

    fn check(&self, track: &Track, check: &Check) -> Option<Finding> {
        let patterns = [
            (
                SAME_FAILURE,
                track.same,
                self.steer_after,
                self.halt_after,
                "failed in the same way",
                REPORT,
            ),
            (
                ALTERNATING,
                track.returns,
                self.steer_after,
                self.halt_after,
                "went back to an earlier failure",
                CHOOSE,
            ),
            (
                NO_GAIN,
                track.without_gain,
                self.steer_after_no_gain,
                self.halt_after_no_gain,
                "got no better",
                REPORT,
            ),
            (FAILED_ROUNDS, track.rounds, Limit::OFF, self.max_failed_rounds, "failed", REPORT),
        ];
        let findings =
            patterns.into_iter().filter_map(|(rule, count, steer, halt, what, remedy)| {
                let action = Limit::escalate(count, steer, halt)?;
                let seen = format!(
                    "`{}` {what} for {count} rounds running; the last ended with: {}",
                    check.command, check.error
                );
                Some(rule.finding(action, seen, remedy))
            });
        // The most specific pattern comes first, and wins a tie.
        findings.rev().max_by_key(|finding| finding.action)
    }
}

/// The first number on the rest of the line where `label` last stands.
fn number_after(label: &str, output: &str) -> Option<f64> {
    let line = output.rsplit_once(label)?.1.lines().next()?;
    let mut words = line.split(|letter: char| !letter.is_ascii_digit() && !"-.,e".contains(letter));
    words
        .find_map(|word| word.trim_end_matches(['.', ',', 'e']).replace(',', "").parse().ok())
        .filter(|score: &f64| score.is_finite())
}

fusebox_sdk::export_policy!(NoProgress);
