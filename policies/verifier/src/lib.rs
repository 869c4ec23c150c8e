//! Lets the agent finish only when the check passes.

#[cfg(test)]
mod tests;

use std::mem;

use fusebox_sdk::{
    Action, Author, Capability, Check, Event, Finding, Fingerprint, Finish, Kind, Limit, Policy,
    Rule, Runner, fingerprint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CHECK_FAILED: Rule = Rule::new(
    "check-failed",
    "The agent tries to finish a turn that changed files, and the check fails.",
)
.governed_by(&[
    "max_objections",
    "halt_after",
    "excuse_old_failures",
    "use_agents_checks",
    "excused_by",
]);
const STILL_FAILING: Rule = Rule::new(
    "still-failing",
    "A turn ends, and the check or the agent's last run of the tests has failed. This is a notice.",
)
.governed_by(&["notify"]);
const BACKGROUND: Rule = Rule::new(
    "background-tasks",
    "The agent tries to finish while its background tasks are still running.",
)
.governed_by(&["background_tasks"]);

const MAX_OUTPUT_BYTES: usize = 1500;
/// A command with one of these runs tests, unlike a build or a linter.
const TEST_WORDS: &[&str] = &["bats", "jest", "mocha", "nox", "phpunit", "spec", "test", "tox"];
const MAX_NAMED_TESTS: usize = 5;
const MAX_OLD_FAILURES: usize = 100;
/// The host lists at most this many failing tests, so a list of this length may be incomplete.
const MAX_LISTED_TESTS: usize = 50;

/// Before a finish, the host runs the configured `check` for at most `check_timeout` seconds. Set
/// `check_runs` to run it several times and require a stable result. Under `fusebox run`, the
/// supervisor verifies the work instead of this policy.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Verifier {
    /// The number of consecutive finishes to refuse before one is allowed.
    max_objections: Limit,
    /// The number of consecutive refused finishes that halts the run.
    halt_after: Limit,
    /// Whether to ignore failures that already occurred before the first change of this turn.
    excuse_old_failures: bool,
    /// Whether to use the agent's last run of any tests when no check is configured.
    use_agents_checks: bool,
    /// Prefixes of the `policy/rule` names that tell the agent to stop and report. After one of
    /// those findings, the agent may finish with a failing check.
    excused_by: Vec<String>,
    /// The action for background tasks that are still running. It applies once in each turn.
    background_tasks: Action,
    /// Whether to tell the user when a turn ends with failing tests.
    notify: bool,
}

impl Default for Verifier {
    fn default() -> Self {
        let excused_by = [
            "budget/max-",
            "flaky-check/",
            "no-progress/",
            "stuck-plan/",
            "repetition/endless-polling",
        ]
        .map(str::to_owned)
        .into();
        Self {
            max_objections: Limit::at(1),
            halt_after: Limit::OFF,
            excuse_old_failures: true,
            use_agents_checks: false,
            excused_by,
            background_tasks: Action::Steer,
            notify: true,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    is_supervised: bool,
    /// The failures in the last run of the check, regardless of who ran it.
    last_failures: Vec<Fingerprint>,
    turn: Turn,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    has_changed_files: bool,
    old_failures: Vec<Fingerprint>,
    /// The reason to refuse a finish, if there is one.
    #[serde(rename = "complaint")]
    failure_message: Option<String>,
    objections: u32,
    /// What to tell the user if the turn ends now.
    notice: Option<String>,
    /// Identifies the last notice, because an agent can finish several times in a turn.
    last_notice: Option<Fingerprint>,
    #[serde(rename = "has_named_tasks")]
    has_reported_tasks: bool,
}

impl Policy for Verifier {
    type State = State;
    const RULES: &[Rule] = &[CHECK_FAILED, STILL_FAILING, BACKGROUND];
    const EVENTS: &[Kind] =
        &[Kind::Prompt, Kind::FilesChanged, Kind::CheckResult, Kind::FinishAttempt, Kind::Resume];
    const CAPABILITIES: &[Capability] = &[Capability::Check];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::FilesChanged => {
                state.turn.has_changed_files |=
                    event.changes().iter().any(|change| change.author() == Author::Agent)
            }
            Kind::CheckResult => {
                event.check().iter().for_each(|check| self.record_check(state, check, event))
            }
            Kind::FinishAttempt => {
                let finish =
                    event.finish().filter(|_| !state.is_supervised && event.subagent().is_none());
                return finish
                    .map(|finish| self.check_finish(&mut state.turn, &finish))
                    .unwrap_or_default();
            }
            _ if event.is_fresh_start() => {
                state.turn = Turn { old_failures: state.last_failures.clone(), ..Turn::default() }
            }
            _ => {}
        }
        Vec::new()
    }
}

impl Verifier {
    fn record_check(&self, state: &mut State, check: &Check, event: &Event) {
        let (turn, by_host) = (&mut state.turn, check.runner() == Runner::Host);
        state.is_supervised |= check.runner() == Runner::Supervisor;
        state.last_failures = failures_of(check);
        turn.has_changed_files |= check.ends_round || by_host;
        if !turn.has_changed_files {
            turn.old_failures.splice(..0, state.last_failures.iter().copied());
            turn.old_failures.truncate(MAX_OLD_FAILURES);
        }
        if by_host || runs_tests(check) {
            turn.notice = (!check.passed).then(|| notice(check));
        }
        if by_host || self.use_agents_checks {
            let is_excused = self.excuse_old_failures
                && state.last_failures.iter().all(|failure| turn.old_failures.contains(failure));
            turn.failure_message =
                (!check.passed && !is_excused).then(|| failure_message(check, &event.text()));
        }
    }

    fn check_finish(&self, turn: &mut Turn, finish: &Finish) -> Vec<Finding> {
        let findings = [self.verify(turn, finish), self.check_background_tasks(turn, finish)];
        let findings: Vec<_> = findings.into_iter().flatten().collect();
        let ends_turn = findings.iter().all(|finding| finding.action == Action::Steer);
        if let Some(notice) = turn.notice.as_ref().filter(|_| self.notify && ends_turn)
            && turn.last_notice.replace(fingerprint(notice)) != Some(fingerprint(notice))
        {
            STILL_FAILING.notify(notice);
        }
        findings
    }

    fn verify(&self, turn: &mut Turn, finish: &Finish) -> Option<Finding> {
        let was_told_to_stop = finish
            .told
            .iter()
            .any(|told| self.excused_by.iter().any(|start| told.starts_with(start)));
        let is_excused = !finish.changed_files || was_told_to_stop || finish.awaits_approval;
        let Some(failure_message) = turn.failure_message.as_ref().filter(|_| !is_excused) else {
            turn.objections = 0;
            return None;
        };
        if self.max_objections.is_reached_by(turn.objections) {
            return None;
        }
        turn.objections += 1;
        Some(if self.halt_after.is_reached_by(turn.objections) {
            CHECK_FAILED.finding(
                Action::Halt,
                format!("{} finishes in a row were refused: {failure_message}", turn.objections),
                "Stop, and report what still fails.",
            )
        } else {
            CHECK_FAILED.finding(
                Action::Deny,
                failure_message,
                "Fix this before you finish, or tell the user that the check still fails and why.",
            )
        })
    }

    fn check_background_tasks(&self, turn: &mut Turn, finish: &Finish) -> Option<Finding> {
        let first = finish.background_tasks.first()?;
        let message = format!(
            "{} of your background tasks are still running, such as `{first:.200}`",
            finish.background_tasks.len()
        );
        let remedy = "Wait for them or stop them, or tell the user what is still running.";
        let target = format!("tasks {:016x}", fingerprint(&finish.background_tasks.join("\0")));
        (!mem::replace(&mut turn.has_reported_tasks, true))
            .then(|| BACKGROUND.finding(self.background_tasks, message, remedy).about(target))
    }
}

/// Returns a fingerprint for each failing test, or one for the whole failure if the list of tests
/// is incomplete.
fn failures_of(check: &Check) -> Vec<Fingerprint> {
    let named = check.failing_tests.len();
    let is_whole_list = check.passed
        || (named > 0
            && check.failures.map_or(named < MAX_LISTED_TESTS, |count| count as usize <= named));
    if is_whole_list {
        check.failing_tests.iter().map(|test| fingerprint(test)).collect()
    } else {
        vec![check.fingerprint]
    }
}

fn runs_tests(check: &Check) -> bool {
    // In `ruff check tests/`, the word is only a path.
    let is_test_word = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        name != "tests" && TEST_WORDS.iter().any(|test| name.contains(test))
    };
    !check.failing_tests.is_empty() || check.command.split_whitespace().any(is_test_word)
}

fn notice(check: &Check) -> String {
    let what = if check.runner() == Runner::Host {
        "The check still fails"
    } else {
        "The agent's last run of the tests failed"
    };
    let detail = match check.failing_tests.split_at_checked(MAX_NAMED_TESTS) {
        _ if check.failing_tests.is_empty() => check.error.clone(),
        Some((first, [_, ..])) => format!("{} and more", first.join(", ")),
        _ => check.failing_tests.join(", "),
    };
    format!("{what} (`{:.200}`): {detail}", check.command)
}

fn failure_message(check: &Check, output: &str) -> String {
    let output = output.trim();
    let end = output
        .get(output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..)
        .unwrap_or_default();
    if end.contains(&check.error) {
        format!("`{}` fails:\n{end}", check.command)
    } else {
        format!("`{}` fails: {}\n{end}", check.command, check.error)
    }
}

fusebox_sdk::export_policy!(Verifier);
