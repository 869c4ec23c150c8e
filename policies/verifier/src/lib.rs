//! Holds an agent's "done" against the check.

#[cfg(test)]
mod tests;

use std::mem;

use fusebox_sdk::{
    Action, Author, Capability, Check, Event, Finding, Fingerprint, Finish, Kind, Limit, Policy,
    Rule, Runner, fingerprint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const RED: Rule = Rule::new(
    "check-failed",
    "The agent says that it is done, in a turn that changed files, and the check fails.",
)
.governed_by(&[
    "max_objections",
    "halt_after",
    "excuse_old_failures",
    "use_agents_checks",
    "excused_by",
]);
const BACKGROUND: Rule = Rule::new(
    "background-tasks",
    "The agent says that it is done while its background tasks still run.",
)
.governed_by(&["background_tasks"]);

const MAX_OUTPUT_BYTES: usize = 1500;
const MAX_OLD_FAILURES: usize = 100;
/// The host lists at most this many failing tests, so a list of this length may be incomplete.
const MAX_LISTED_TESTS: usize = 50;

/// The host runs the configured `check` before a finish, for at most `check_timeout` seconds, and
/// `check_runs` times if a stable result is wanted. Under `fusebox run` the supervisor verifies
/// instead.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Verifier {
    /// How many finishes in a row are refused before one is let through.
    max_objections: Limit,
    /// How many refused finishes in a row end the run.
    halt_after: Limit,
    /// Let failures pass that were seen before this turn's first change.
    excuse_old_failures: bool,
    /// Where no check is configured, go by the agent's own last run of any tests.
    use_agents_checks: bool,
    /// An agent that was told to stop and report may. These are the starts of the `policy/rule`
    /// names that tell it so.
    excused_by: Vec<String>,
    /// What to do, once a turn, about background tasks.
    background_tasks: Action,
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
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    is_supervised: bool,
    /// What failed in the last run of the check, whoever made it.
    last_failures: Vec<Fingerprint>,
    turn: Turn,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    has_changed_files: bool,
    old_failures: Vec<Fingerprint>,
    /// What there is to say against a finish.
    complaint: Option<String>,
    objections: u32,
    has_named_tasks: bool,
}

impl Policy for Verifier {
    type State = State;
    const RULES: &[Rule] = &[RED, BACKGROUND];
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
                event.check().iter().for_each(|check| self.note(state, check, event))
            }
            Kind::FinishAttempt => {
                let finish =
                    event.finish().filter(|_| !state.is_supervised && event.subagent().is_none());
                return finish
                    .iter()
                    .flat_map(|finish| {
                        [
                            self.verify(&mut state.turn, finish),
                            self.name_tasks(&mut state.turn, finish),
                        ]
                    })
                    .flatten()
                    .collect();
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
    fn note(&self, state: &mut State, check: &Check, event: &Event) {
        let (turn, by_host) = (&mut state.turn, check.runner() == Runner::Host);
        state.is_supervised |= check.runner() == Runner::Supervisor;
        state.last_failures = failures_of(check);
        turn.has_changed_files |= check.ends_round || by_host;
        if !turn.has_changed_files {
            turn.old_failures.splice(..0, state.last_failures.iter().copied());
            turn.old_failures.truncate(MAX_OLD_FAILURES);
        }
        if by_host || self.use_agents_checks {
            let is_excused = self.excuse_old_failures
                && state.last_failures.iter().all(|failure| turn.old_failures.contains(failure));
            turn.complaint =
                (!check.passed && !is_excused).then(|| complaint(check, &event.text()));
        }
    }

    fn verify(&self, turn: &mut Turn, finish: &Finish) -> Option<Finding> {
        let was_told_to_stop = finish
            .told
            .iter()
            .any(|told| self.excused_by.iter().any(|start| told.starts_with(start)));
        let is_excused = !finish.changed_files || was_told_to_stop || finish.awaits_approval;
        let Some(complaint) = turn.complaint.as_ref().filter(|_| !is_excused) else {
            turn.objections = 0;
            return None;
        };
        if self.max_objections.is_reached_by(turn.objections) {
            return None;
        }
        turn.objections += 1;
        Some(if self.halt_after.is_reached_by(turn.objections) {
            RED.finding(
                Action::Halt,
                format!("{} finishes in a row were premature: {complaint}", turn.objections),
                "Stop, and report what still fails.",
            )
        } else {
            RED.finding(
                Action::Deny,
                complaint,
                "Mend this before you finish, or say plainly that it still fails and why.",
            )
        })
    }

    fn name_tasks(&self, turn: &mut Turn, finish: &Finish) -> Option<Finding> {
        let first = finish.background_tasks.first()?;
        let seen = format!(
            "{} of your background tasks still run, such as `{first:.200}`",
            finish.background_tasks.len()
        );
        let remedy = "Wait for them or end them, or tell the user what is left running.";
        let target = format!("tasks {:016x}", fingerprint(&finish.background_tasks.join("\0")));
        (!mem::replace(&mut turn.has_named_tasks, true))
            .then(|| BACKGROUND.finding(self.background_tasks, seen, remedy).about(target))
    }
}

/// Each failing test, or the failure as a whole if the output doesn't name them all.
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

fn complaint(check: &Check, output: &str) -> String {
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
