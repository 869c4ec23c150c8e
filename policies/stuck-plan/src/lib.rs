//! Catches an agent that can't get past one step of its own plan.

use fusebox_sdk::{
    Action, Check, Event, Finding, Kind, Limit, Policy, RecentMap, Rule, StepStatus, fingerprint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONG: Rule =
    Rule::new("long-step", "One step has taken many rounds, and the check still fails.")
        .governed_by(&["max_rounds", "action"]);
const FAILING: Rule =
    Rule::new("failing-step", "The check has failed again and again during one step.")
        .governed_by(&["max_failures", "action"]);

/// Follows the step that the agent's to-do list has in progress. An agent without a list is left to
/// the other policies.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct StuckPlan {
    /// Rounds in one step.
    max_rounds: Limit,
    /// Failed rounds in a row in one step. A round with fewer failures than the last starts the count again.
    max_failures: Limit,
    /// What to do then.
    action: Action,
}

impl Default for StuckPlan {
    fn default() -> Self {
        Self { max_rounds: Limit::at(10), max_failures: Limit::at(5), action: Action::Steer }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Step {
    text: String,
    rounds: u32,
    failed_rounds: u32,
    failures: Option<u32>,
    is_told: bool,
}

impl Policy for StuckPlan {
    /// The step that each agent of the session is on.
    type State = RecentMap<Option<Step>, 8>;
    const RULES: &[Rule] = &[LONG, FAILING];
    const EVENTS: &[Kind] = &[Kind::Prompt, Kind::Plan, Kind::CheckResult, Kind::Resume];

    fn evaluate(&self, steps: &mut Self::State, event: &Event) -> Vec<Finding> {
        if event.is_fresh_start() {
            steps.clear();
        }
        let agent = fingerprint(&event.subagent().unwrap_or_default());
        Vec::from_iter(steps.update(agent, |step| {
            if event.kind() == Kind::Plan {
                let current = event
                    .plan()
                    .into_iter()
                    .find(|step| step.status == StepStatus::InProgress)
                    .map(|step| step.text);
                if current.as_ref() != step.as_ref().map(|step| &step.text) {
                    *step = current.map(|text| Step { text, ..Step::default() });
                }
            }
            self.end_round(step.as_mut()?, &event.check().filter(|check| check.ends_round)?)
        }))
    }
}

impl StuckPlan {
    fn end_round(&self, step: &mut Step, check: &Check) -> Option<Finding> {
        let is_better = check.failures.zip(step.failures).is_some_and(|(now, before)| now < before);
        (step.rounds, step.failures) = (step.rounds + 1, check.failures);
        step.failed_rounds = if check.passed || is_better { 0 } else { step.failed_rounds + 1 };
        let (rule, seen) = if self.max_failures.is_reached_by(step.failed_rounds) {
            (FAILING, format!("has failed {} times in a row", step.failed_rounds))
        } else if self.max_rounds.is_reached_by(step.rounds) && step.failed_rounds > 0 {
            (LONG, format!("has taken {} rounds", step.rounds))
        } else {
            return None;
        };
        let seen =
            format!("the step \"{}\" {seen}, most recently with: {}", step.text, check.error);
        let remedy = "Say why this step can't work as planned, give two alternatives, and wait for the user.";
        (!std::mem::replace(&mut step.is_told, true)).then(|| {
            rule.finding(self.action, seen, remedy).about(format!("step \"{}\"", step.text))
        })
    }
}

fusebox_sdk::export_policy!(StuckPlan);

#[cfg(test)]
mod tests {
    use fusebox_sdk::testing::{Harness, TestEvent};

    use super::*;

    fn play(events: &[TestEvent]) -> Vec<(usize, &'static str, Action)> {
        Harness::<StuckPlan>::with_settings(r#"{"max_rounds": 5, "max_failures": 3}"#)
            .unwrap()
            .send_all(events.to_vec())
    }

    fn on(step: &str) -> TestEvent {
        TestEvent::plan(&[("Read", StepStatus::Done), (step, StepStatus::InProgress)])
    }

    fn red() -> TestEvent {
        TestEvent::check(&["test"])
    }

    #[test]
    fn a_failing_step_is_named_once_however_often_the_list_is_rewritten() {
        assert_eq!(
            play(&[on("Migrate"), red(), red(), on("Migrate"), red(), red()]),
            [(5, "failing-step", Action::Steer)]
        );
    }

    #[test]
    fn a_long_step_counts_only_while_it_fails() {
        let green = || TestEvent::check(&[]);
        assert_eq!(
            play(&[on("Migrate"), red(), green(), red(), green(), green(), red()]),
            [(7, "long-step", Action::Steer)]
        );
    }

    #[test]
    fn moving_on_fewer_failures_or_no_plan_is_fine() {
        assert_eq!(play(&[on("Migrate"), red(), red(), on("Test"), red(), red()]), []);
        assert_eq!(
            play(&[
                on("Migrate"),
                TestEvent::check(&["a", "b", "c"]),
                TestEvent::check(&["a", "b"]),
                red()
            ]),
            []
        );
        assert_eq!(play(&[on("Migrate").in_subagent("helper"), red(), red(), red()]), []);
    }
}
