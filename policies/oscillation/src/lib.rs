//! Catches edits that go back and forth.

mod lines;
mod memory;
#[cfg(test)]
mod tests;

use fusebox_sdk::{Action, Event, Finding, Kind, Limit, Outcome, Policy, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::memory::{Memory, Pattern};

const SWING_LIMITS: &[&str] = &["steer_after", "halt_after"];
const CIRCLE_LIMITS: &[&str] = &["steer_after_circling", "halt_after_circling"];
const UNDO: Rule = Rule::new(
    "undone-edits",
    "One change is made, undone and made again, by a tool or by the shell.",
)
.governed_by(SWING_LIMITS);
const MOCKS: Rule = Rule::new(
    "mock-churn",
    "Mocks are added to a file and taken out again, and the check doesn't improve.",
)
.governed_by(SWING_LIMITS);
const HUNK: Rule = Rule::new(
    "same-hunk",
    "The same lines are rewritten again and again, and the check doesn't improve.",
)
.governed_by(CIRCLE_LIMITS);
const TWO_FILES: Rule = Rule::new(
    "two-files",
    "Failed rounds change two files in turn, and the check doesn't improve.",
)
.governed_by(CIRCLE_LIMITS);

/// One undo is ordinary work, and so is taking a fix out to see a test fail. Only recent changes are
/// remembered, so a switch that is flipped now and then in a long session never adds up.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Oscillation {
    /// How many reversals of one change, or of mocking in one file, earn a remedy.
    steer_after: Limit,
    /// How many end the run.
    halt_after: Limit,
    /// How many edits of one hunk, or rounds in two files by turns, earn a remedy.
    steer_after_circling: Limit,
    /// How many end the run.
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
    type State = Memory;
    const RULES: &[Rule] = &[UNDO, MOCKS, HUNK, TWO_FILES];
    const EVENTS: &[Kind] =
        &[Kind::Prompt, Kind::ToolResult, Kind::FilesChanged, Kind::CheckResult, Kind::Resume];

    fn evaluate(&self, memory: &mut Memory, event: &Event) -> Vec<Finding> {
        let patterns = match event.kind() {
            Kind::ToolResult => {
                let has_run =
                    event.tool_result().is_some_and(|result| result.outcome == Outcome::Succeeded);
                memory.record_call(event, has_run)
            }
            Kind::FilesChanged => memory.record_disk(event.changes()),
            Kind::CheckResult => {
                event.check().map(|check| memory.record_check(&check)).unwrap_or_default()
            }
            _ => {
                if event.is_fresh_start() {
                    *memory = Memory::default();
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
            format!("Both versions have been tried: keep one, and work in {file} on why it isn't enough.")),
        Pattern::Mocks { file, times } => MOCKS.finding(action, format!("mocks have gone in and out of {file} {times} times"),
            "Keep the real implementation, and mend what makes it fail."),
        Pattern::Hunk { file, times } => HUNK.finding(action, format!("the same lines of {file} have been edited {times} times"),
            format!("Stop guessing: read {file} and the error, and work out the cause before you edit again.")),
        Pattern::TwoFiles { files: [file, other], times } => TWO_FILES.finding(action, format!("{times} failed rounds have changed {file} and {other} in turn"),
            format!("Leave {other} as it is, and work in {file} alone.")),
    }
}

fusebox_sdk::export_policy!(Oscillation);
