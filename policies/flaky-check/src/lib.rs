//! Detects a check that gives different results for the same code.

use fusebox_sdk::{CodeChange, Event, Finding, Kind, Limit, Policy, RecentMap, Rule, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FLAKY: Rule = Rule::new(
    "flaky",
    "The same command both passes and fails, with no change to the code between the runs.",
)
.governed_by(&["steer_after", "halt_after"]);

/// An agent that tries to fix a flaky test often changes correct code. Anything that could explain
/// a different result, such as an install or a script, counts as a change.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct FlakyCheck {
    /// The number of unexplained changes of result that triggers a warning.
    steer_after: Limit,
    /// The number of unexplained changes of result that halts the run.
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
    /// The fingerprint of the whole command, because an option can change the result of the same
    /// tests.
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
        let message = format!("`{}` {outcomes} with no change to the code", check.command);
        let remedy = "Do not change the code to fix this. Make the test independent of time, network and randomness, or report it as flaky.";
        Vec::from_iter(action.map(|action| FLAKY.finding(action, message, remedy)))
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
    fn unexplained_results_steer_once_and_then_halt() {
        let mut session = Harness::<FlakyCheck>::with_settings(r#"{"halt_after": 3}"#).unwrap();
        assert_eq!(
            session.send_all(outcomes().map(TestEvent::unchanged)),
            [(2, "flaky", Steer), (4, "flaky", Halt)]
        );
    }

    #[test]
    fn result_after_a_change_or_new_option_is_not_flaky() {
        assert_eq!(Harness::new(FlakyCheck::default()).send_all(outcomes()), []);
        let with_options = outcomes().zip(0..).map(|(mut event, n)| {
            event.check.as_mut().unwrap().command = format!("pytest -n{n}");
            event.unchanged()
        });
        assert_eq!(Harness::new(FlakyCheck::default()).send_all(with_options), []);
    }
}
