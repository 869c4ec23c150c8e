//! Detects an agent that cannot complete one step of its plan.

use fusebox_sdk::{
    Action, Check, Event, Finding, Kind, Limit, Policy, RecentMap, Rule, StepStatus, fingerprint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONG: Rule =
    Rule::new("long-step", "One step has taken many rounds, and the check still fails.")
        .governed_by(&["max_rounds", "action"]);
const FAILING: Rule = Rule::new("failing-step", "The check has failed repeatedly during one step.")
    .governed_by(&["max_failures", "action"]);

/// The policy tracks the step that is in progress in the agent's to-do list. It does nothing for an
/// agent that has no such list.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct StuckPlan {
    /// The maximum number of rounds in one step.
    max_rounds: Limit,
    /// The maximum number of consecutive failed rounds in one step. A round with fewer failures
    /// than the previous one resets the count.
    max_failures: Limit,
    /// The action when a step reaches either limit.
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
    #[serde(rename = "is_told")]
    is_reported: bool,
}

impl Policy for StuckPlan {
    /// The current step of each agent in the session.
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
        let (rule, problem) = if self.max_failures.is_reached_by(step.failed_rounds) {
            (FAILING, format!("has failed {} times in a row", step.failed_rounds))
        } else if self.max_rounds.is_reached_by(step.rounds) && step.failed_rounds > 0 {
            (LONG, format!("has taken {} rounds", step.rounds))
        } else {
            return None;
        };
        let message =
            format!("the step \"{}\" {problem}, most recently with: {}", step.text, check.error);
        let remedy = "Explain why this step cannot work as planned, suggest two alternatives, and wait for the user.";
        (!std::mem::replace(&mut step.is_reported, true)).then(|| {
            rule.finding(self.action, message, remedy).about(format!("step \"{}\"", step.text))
        })
    }
}

fusebox_sdk::export_policy!(StuckPlan);

#[cfg(test)]
mod tests {
    use fusebox_sdk::testing::{Harness, TestEvent};

    use super::*;

    fn run(events: &[TestEvent]) -> Vec<(usize, &'static str, Action)> {
        Harness::<StuckPlan>::with_settings(r#"{"max_rounds": 5, "max_failures": 3}"#)
            .unwrap()
            .send_all(events.to_vec())
    }

    fn on(step: &str) -> TestEvent {
        TestEvent::plan(&[("Read", StepStatus::Done), (step, StepStatus::InProgress)])
    }

    fn failed_check() -> TestEvent {
        TestEvent::check(&["test"])
    }

    #[test]
    fn failing_step_is_reported_once_despite_plan_updates() {
        assert_eq!(
            run(&[
                on("Migrate"),
                failed_check(),
                failed_check(),
                on("Migrate"),
                failed_check(),
                failed_check()
            ]),
            [(5, "failing-step", Action::Steer)]
        );
    }

    #[test]
    fn long_step_is_reported_only_while_it_fails() {
        let passed_check = || TestEvent::check(&[]);
        assert_eq!(
            run(&[
                on("Migrate"),
                failed_check(),
                passed_check(),
                failed_check(),
                passed_check(),
                passed_check(),
                failed_check()
            ]),
            [(7, "long-step", Action::Steer)]
        );
    }

    #[test]
    fn step_is_not_reported_without_repeated_failures() {
        assert_eq!(
            run(&[
                on("Migrate"),
                failed_check(),
                failed_check(),
                on("Test"),
                failed_check(),
                failed_check()
            ]),
            []
        );
        assert_eq!(
            run(&[
                on("Migrate"),
                TestEvent::check(&["a", "b", "c"]),
                TestEvent::check(&["a", "b"]),
                failed_check()
            ]),
            []
        );
        assert_eq!(
            run(&[
                on("Migrate").in_subagent("helper"),
                failed_check(),
                failed_check(),
                failed_check()
            ]),
            []
        );
    }
}
