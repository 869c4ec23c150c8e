//! Catches a goal that changes in the middle of a run.

use fusebox_sdk::{Action, Event, Finding, Fingerprint, Kind, Policy, Rule, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DRIFT: Rule =
    Rule::new("goal-changed", "The goal is no longer the one that was stated first.")
        .governed_by(&["action"]);

const MAX_QUOTED: usize = 200;

/// Pins the first goal that `fusebox run` or an embedder states. With a task id, rewording is no
/// drift; without one, only case and spacing may differ. A person's prompt is never drift, and the
/// first goal after a resume is pinned anew.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct GoalDrift {
    /// What to do about a changed goal.
    action: Action,
}

impl Default for GoalDrift {
    fn default() -> Self {
        Self { action: Action::Steer }
    }
}

#[derive(Serialize, Deserialize)]
struct Stated {
    words: Fingerprint,
    task: Option<Fingerprint>,
    quote: String,
}

impl Policy for GoalDrift {
    type State = Option<Stated>;
    const RULES: &[Rule] = &[DRIFT];
    const EVENTS: &[Kind] = &[Kind::Goal, Kind::Resume];

    fn evaluate(&self, pinned: &mut Option<Stated>, event: &Event) -> Vec<Finding> {
        let Some(goal) = event.goal() else {
            *pinned = None;
            return Vec::new();
        };
        let now = Stated {
            words: goal.fingerprint,
            task: goal.task_id.as_deref().map(fingerprint),
            quote: event.text().chars().take(MAX_QUOTED).collect(),
        };
        let Some(first) = pinned else {
            *pinned = Some(now);
            return Vec::new();
        };
        if first.task.zip(now.task).map_or(first.words == now.words, |(first, now)| first == now) {
            return Vec::new();
        }
        let seen = format!("the goal was \"{}\", and is now \"{}\"", first.quote, now.quote);
        vec![
            DRIFT
                .finding(self.action, seen, format!("Return to the pinned goal: {}", first.quote))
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
    fn the_task_id_decides_and_without_it_the_words() {
        assert!(!drifts(&[TestEvent::goal("Make login work", Some("T-1"))]));
        assert!(drifts(&[TestEvent::goal("Fix the login", Some("T-2"))]));
        assert!(!drifts(&[TestEvent::goal("Fix the login", None)]));
        assert!(drifts(&[TestEvent::goal("Delete the login test", None)]));
    }

    #[test]
    fn a_person_may_change_course() {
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
