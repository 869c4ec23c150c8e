//! Catches a check that can't be trusted to say the same thing twice.

use fusebox_sdk::{CodeChange, Event, Finding, Kind, Limit, Policy, RecentMap, Rule, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FLAKY: Rule =
    Rule::new("flaky", "The same command passes and fails with no change to the code between.")
        .governed_by(&["steer_after", "halt_after"]);

/// An agent that chases a flaky test changes code that was never wrong. Anything that could explain
/// the other outcome, such as an install or a script, counts as a change.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct FlakyCheck {
    /// How many unexplained changes of outcome earn a remedy.
    steer_after: Limit,
    /// How many end the run.
    halt_after: Limit,
}

impl Default for FlakyCheck {
    fn default() -> Self {
        Self { steer_after: Limit::at(1), halt_after: Limit::OFF }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Runs {
    /// Of the whole command, since an option can change the outcome of the same tests.
    command: u64,
    passed: bool,
    flips: u32,
}

impl Policy for FlakyCheck {
    type State = RecentMap<Runs, 8>;
    const RULES: &[Rule] = &[FLAKY];
    const EVENTS: &[Kind] = &[Kind::Prompt, Kind::CheckResult, Kind::Resume];

    fn evaluate(&self, checks: &mut Self::State, event: &Event) -> Vec<Finding> {
        if event.is_fresh_start() {
            checks.clear();
        }
        let Some(check) = event.check() else { return Vec::new() };
        let command = fingerprint(&check.command);
        let action = checks.update(check.identity, |runs| {
            let has_flipped = runs.command == command
                && runs.passed != check.passed
                && check.since_last_run == CodeChange::Unchanged;
            *runs =
                Runs { command, passed: check.passed, flips: runs.flips + u32::from(has_flipped) };
            Limit::escalate(runs.flips, self.steer_after, self.halt_after).filter(|_| has_flipped)
        });
        let outcomes =
            if check.passed { "failed and then passed" } else { "passed and then failed" };
        let seen = format!("`{}` {outcomes} with no change to the code", check.command);
        let remedy =
            "Stop chasing it: pin the time, the network and any randomness, or report it as flaky.";
        Vec::from_iter(action.map(|action| FLAKY.finding(action, seen, remedy)))
    }
}

fusebox_sdk::export_policy!(FlakyCheck);

#[cfg(test)]
mod tests {
    use fusebox_sdk::Action::{Halt, Steer};
    use fusebox_sdk::testing::{Harness, TestEvent};

    use super::*;

    fn outcomes() -> impl Iterator<Item = TestEvent> {
        [TestEvent::check(&["test_clock"]), TestEvent::check(&[])].into_iter().cycle().take(4)
    }

    #[test]
    fn an_unexplained_flip_steers_once_and_can_halt() {
        let mut session = Harness::<FlakyCheck>::with_settings(r#"{"halt_after": 3}"#).unwrap();
        assert_eq!(
            session.send_all(outcomes().map(TestEvent::unchanged)),
            [(2, "flaky", Steer), (4, "flaky", Halt)]
        );
    }

    #[test]
    fn a_change_or_another_option_explains_it() {
        assert_eq!(Harness::new(FlakyCheck::default()).send_all(outcomes()), []);
        let with_options = outcomes().zip(0..).map(|(mut event, n)| {
            event.check.as_mut().unwrap().command = format!("pytest -n{n}");
            event.unchanged()
        });
        assert_eq!(Harness::new(FlakyCheck::default()).send_all(with_options), []);
    }
}
