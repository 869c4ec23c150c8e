//! Tells the user when a failing check was skipped or silenced instead of fixed.

mod hooks;
mod suppressions;
#[cfg(test)]
mod tests;

use fusebox_sdk::{Event, Finding, Globs, Kind, Policy, Rule, SettingsError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hooks::Hooks;
use crate::suppressions::Suppressions;

const HOOK: Rule =
    Rule::new("skipped-hook", "A commit or a push failed, and the agent then skipped git's hooks.");
const SILENCED: Rule = Rule::new(
    "silenced-check",
    "A type check or a linter failed, and the agent then switched it off for a line, a file or the project.",
)
.governed_by(&["markers", "exempt"]);

/// Either can be the right thing to do, so the policy never interrupts. The user gets one notice at
/// the end of the turn.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct SkippedChecks {
    /// Additional text that switches a check off, such as `"NOSONAR"`.
    markers: Vec<String>,
    /// Files in which the agent may switch a check off without a notice.
    exempt: Globs,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    hooks: Hooks,
    suppressions: Suppressions,
}

impl Policy for SkippedChecks {
    type State = State;
    const RULES: &[Rule] = &[HOOK, SILENCED];
    const EVENTS: &[Kind] =
        &[Kind::ToolResult, Kind::FilesChanged, Kind::FinishAttempt, Kind::Prompt];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::ToolResult => {
                state.hooks.record(event);
                state.suppressions.record_result(event, &self.markers, &self.exempt);
            }
            Kind::FilesChanged => {
                state.suppressions.record_changes(event, &self.markers, &self.exempt)
            }
            _ if event.subagent().is_some() => {}
            _ => {
                state.hooks.take_notice().iter().for_each(|notice| HOOK.notify(notice));
                state.suppressions.take_notice().iter().for_each(|notice| SILENCED.notify(notice));
            }
        }
        Vec::new()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        if self.markers.iter().any(|marker| marker.trim().is_empty()) {
            return Err(SettingsError::new(
                "markers",
                "an empty entry would match every line; remove it",
            ));
        }
        self.exempt.validate("exempt")
    }
}

fusebox_sdk::export_policy!(SkippedChecks);
