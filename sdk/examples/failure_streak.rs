//! A complete example policy.

use fusebox_sdk::{Action, Event, Finding, Kind, Outcome, Policy, Rule};

const STREAK: Rule = Rule::new("failure-streak", "Too many tool calls fail in a row.");

/// Halts an agent whose tool calls keep failing.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct FailureStreak {
    /// The number of consecutive failures that halts the run.
    limit: u32,
}

impl Policy for FailureStreak {
    type State = u32;
    const RULES: &[Rule] = &[STREAK];
    const EVENTS: &[Kind] = &[Kind::ToolResult];

    fn evaluate(&self, streak: &mut u32, event: &Event) -> Vec<Finding> {
        let failed = event.tool_result().is_some_and(|result| result.outcome == Outcome::Failed);
        *streak = if failed { *streak + 1 } else { 0 };
        if *streak < self.limit {
            return vec![];
        }
        let message = format!("{streak} calls failed in a row");
        vec![STREAK.finding(Action::Halt, message, "Stop and report the last error.")]
    }
}

fusebox_sdk::export_policy!(FailureStreak);
