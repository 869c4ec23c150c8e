//! Detects a goal that changes during a run.

use fusebox_sdk::{Action, Event, Finding, Fingerprint, Kind, Policy, Rule, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DRIFT: Rule = Rule::new("goal-changed", "The goal differs from the first goal of the run.")
    .governed_by(&["action"]);

const MAX_QUOTED: usize = 200;

/// The policy records the first goal that `fusebox run` or an embedding program sets. If the goals
/// have task IDs, it compares only the IDs, so the text may be reworded. Otherwise, the texts may
/// differ only in case and spacing.
///
/// A prompt from the user never counts as a changed goal. After a resume, the policy records the
/// next goal as the first.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct GoalDrift {
    /// The action for a changed goal.
    action: Action,
}

impl Default for GoalDrift {
    fn default() -> Self {
        Self { action: Action::Steer }
    }
}

#[derive(Serialize, Deserialize)]
struct RecordedGoal {
    words: Fingerprint,
    task: Option<Fingerprint>,
    quote: String,
}

impl Policy for GoalDrift {
    type State = Option<RecordedGoal>;
    const RULES: &[Rule] = &[DRIFT];
    const EVENTS: &[Kind] = &[Kind::Goal, Kind::Resume];

    fn evaluate(&self, original: &mut Option<RecordedGoal>, event: &Event) -> Vec<Finding> {
        let Some(goal) = event.goal() else {
            *original = None;
            return Vec::new();
        };
        let now = RecordedGoal {
            words: goal.fingerprint,
            task: goal.task_id.as_deref().map(fingerprint),
            quote: event.text().chars().take(MAX_QUOTED).collect(),
        };
        let Some(first) = original else {
            *original = Some(now);
            return Vec::new();
        };
        if first.task.zip(now.task).map_or(first.words == now.words, |(first, now)| first == now) {
            return Vec::new();
        }
        let message = format!("the goal was \"{}\", and is now \"{}\"", first.quote, now.quote);
        vec![
            DRIFT
                .finding(
                    self.action,
                    message,
                    format!("Return to the original goal: {}", first.quote),
                )
                .about(format!("goal {:016x} {:016x}", now.words, now.task.unwrap_or_default())),
        ]
    }
}

fusebox_sdk::export_policy!(GoalDrift);

#[cfg(test)]
mod tests {
    use fusebox_sdk::testing::{Harness, TestEvent};

    use super::*;

    fn drifts(later: &[TestEvent]) -> bool {
        let mut session = Harness::new(GoalDrift::default());
        session.send(&TestEvent::goal("Fix the login", Some("T-1")));
        !session.send_all(later.to_vec()).is_empty()
    }

    #[test]
    fn goals_are_compared_by_task_id_or_else_by_text() {
        assert!(!drifts(&[TestEvent::goal("Make login work", Some("T-1"))]));
        assert!(drifts(&[TestEvent::goal("Fix the login", Some("T-2"))]));
        assert!(!drifts(&[TestEvent::goal("Fix the login", None)]));
        assert!(drifts(&[TestEvent::goal("Delete the login test", None)]));
    }

    #[test]
    fn user_may_change_the_goal() {
        assert!(!drifts(&[TestEvent::prompt("Do something else.")]));
        assert!(!drifts(&[TestEvent::new(Kind::Resume), TestEvent::goal("Something else", None)]));
    }

    #[test]
    fn each_changed_goal_has_its_own_target() {
        let mut session = Harness::new(GoalDrift::default());
        session.send(&TestEvent::goal("Fix the login", None));
        let [first, second] = ["Fix the logout", "Delete the tests"]
            .map(|goal| session.send(&TestEvent::goal(goal, None)).remove(0).target);
        assert_ne!(first, second);
    }
}
