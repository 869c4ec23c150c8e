//! Detects edits that go back and forth.

mod history;
mod lines;
#[cfg(test)]
mod tests;

use fusebox_sdk::{Action, Event, Finding, Kind, Limit, Outcome, Policy, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{History, Pattern};

const REVERSAL_LIMITS: &[&str] = &["steer_after", "halt_after"];
const REWRITE_LIMITS: &[&str] = &["steer_after_circling", "halt_after_circling"];
const UNDO: Rule = Rule::new(
    "undone-edits",
    "One change is made, undone and made again, by a tool or by the shell.",
)
.governed_by(REVERSAL_LIMITS);
const MOCKS: Rule = Rule::new(
    "mock-churn",
    "Mocks are repeatedly added to a file and removed, and the check does not improve.",
)
.governed_by(REVERSAL_LIMITS);
const HUNK: Rule = Rule::new(
    "same-hunk",
    "The same lines are rewritten repeatedly, and the check does not improve.",
)
.governed_by(REWRITE_LIMITS);
const TWO_FILES: Rule = Rule::new(
    "two-files",
    "Failed rounds alternate between two files, and the check does not improve.",
)
.governed_by(REWRITE_LIMITS);

/// A single undo is normal, and so is removing a fix to confirm that a test fails. The policy
/// remembers only recent changes, so a setting that is toggled occasionally in a long session is
/// never reported.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Oscillation {
    /// The number of reversals of one change, or of mocking in one file, that triggers a warning.
    steer_after: Limit,
    /// The number of reversals of one change, or of mocking in one file, that halts the run.
    halt_after: Limit,
    /// The number of edits to one hunk, or of rounds that alternate between two files, that
    /// triggers a warning.
    steer_after_circling: Limit,
    /// The number of edits to one hunk, or of rounds that alternate between two files, that halts
    /// the run.
    halt_after_circling: Limit,
}

impl Default for Oscillation {
    fn default() -> Self {
        Self {
            steer_after: Limit::at(3),
            halt_after: Limit::at(6),
            steer_after_circling: Limit::at(5),
            halt_after_circling: Limit::OFF,
        }
    }
}

impl Policy for Oscillation {
    type State = History;
    const RULES: &[Rule] = &[UNDO, MOCKS, HUNK, TWO_FILES];
    const EVENTS: &[Kind] =
        &[Kind::Prompt, Kind::ToolResult, Kind::FilesChanged, Kind::CheckResult, Kind::Resume];

    fn evaluate(&self, history: &mut History, event: &Event) -> Vec<Finding> {
        let patterns = match event.kind() {
            Kind::ToolResult => {
                let has_run =
                    event.tool_result().is_some_and(|result| result.outcome == Outcome::Succeeded);
                history.record_call(event, has_run)
            }
            Kind::FilesChanged => history.record_disk(event.changes()),
            Kind::CheckResult => {
                event.check().map(|check| history.record_check(&check)).unwrap_or_default()
            }
            _ => {
                if event.is_fresh_start() {
                    *history = History::default();
                }
                Vec::new()
            }
        };
        // The most specific pattern comes first, and wins a tie.
        let findings = patterns
            .iter()
            .rev()
            .filter_map(|pattern| Some(describe(pattern, self.action(pattern)?)));
        Vec::from_iter(findings.max_by_key(|finding| finding.action))
    }
}

impl Oscillation {
    fn action(&self, pattern: &Pattern) -> Option<Action> {
        match *pattern {
            Pattern::Undo { times, .. } | Pattern::Mocks { times, .. } => {
                Limit::escalate(times, self.steer_after, self.halt_after)
            }
            Pattern::Hunk { times, .. } | Pattern::TwoFiles { times, .. } => {
                Limit::escalate(times, self.steer_after_circling, self.halt_after_circling)
            }
        }
    }
}

fn describe(pattern: &Pattern, action: Action) -> Finding {
    match pattern {
        Pattern::Undo { file, times } => UNDO.finding(action, format!("one change to {file} has been reversed {times} times"),
            format!("You have tried both versions. Keep one, and find out what else in {file} must change.")),
        Pattern::Mocks { file, times } => MOCKS.finding(action, format!("mocks have been added to or removed from {file} {times} times"),
            "Keep the real implementation, and fix the cause of its failure."),
        Pattern::Hunk { file, times } => HUNK.finding(action, format!("the same lines of {file} have been edited {times} times"),
            format!("Read {file} and the error, and find the cause before you edit again.")),
        Pattern::TwoFiles { files: [file, other], times } => TWO_FILES.finding(action, format!("{times} failed rounds have alternated between changing {file} and {other}"),
            format!("Leave {other} unchanged, and work only in {file}.")),
    }
}

fusebox_sdk::export_policy!(Oscillation);
