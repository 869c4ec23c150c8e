//! Catches an agent that does the same thing again and gets the same result.

#[cfg(test)]
mod tests;
mod thread;

use fusebox_sdk::{Action, Author, Event, Finding, Kind, Limit, Policy, Rule, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::thread::{Attempt, Pattern, Thread};

const LOOP_LIMITS: &[&str] = &["steer_after", "halt_after"];
const CYCLE: Rule = Rule::new(
    "cycle",
    "One to five calls repeat with the same results, and nothing changes between.",
)
.governed_by(LOOP_LIMITS);
const BLIND_RETRY: Rule = Rule::new(
    "blind-retry",
    "A failed command or edit is tried again with nothing changed, and fails the same way.",
)
.governed_by(LOOP_LIMITS);
const SAME_ERROR: Rule = Rule::new(
    "same-error",
    "Calls with varied arguments fail with one error, twice as often as the limits allow a repeat.",
)
.governed_by(LOOP_LIMITS);
const POLLING: Rule =
    Rule::new("endless-polling", "The agent waits and looks, and what it sees never changes.")
        .governed_by(&["steer_after_polls", "halt_after_polls"]);
const MALFORMED: Rule = Rule::new("malformed-replies", "The client can't make sense of the model's replies, twice as often as the limits allow a repeat.")
    .governed_by(LOOP_LIMITS);
const SAME_REPLY: Rule =
    Rule::new("identical-replies", "The model says the same thing again without calling a tool.")
        .governed_by(LOOP_LIMITS);

/// How many agents of one session are followed at once.
const MAX_THREADS: usize = 8;

/// Judges by results, not by arguments: a batch of similar steps is no loop, and a loop whose output
/// differs only in times or process ids still is one. Each subagent is followed apart. Compaction
/// resets nothing.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Repetition {
    /// How many fruitless repeats earn a remedy.
    steer_after: Limit,
    /// How many end the run. A repeat that doesn't fail gets one more.
    halt_after: Limit,
    /// How many polls with the same answer earn a remedy.
    steer_after_polls: Limit,
    /// How many end the run.
    halt_after_polls: Limit,
}

impl Default for Repetition {
    fn default() -> Self {
        Self {
            steer_after: Limit::at(3),
            halt_after: Limit::at(6),
            steer_after_polls: Limit::at(20),
            halt_after_polls: Limit::at(40),
        }
    }
}

impl Policy for Repetition {
    /// The most recently active thread comes last.
    type State = Vec<Thread>;
    const RULES: &[Rule] = &[CYCLE, BLIND_RETRY, SAME_ERROR, POLLING, MALFORMED, SAME_REPLY];
    const EVENTS: &[Kind] =
        &[Kind::Prompt, Kind::ModelReply, Kind::ToolResult, Kind::FilesChanged, Kind::Resume];

    fn evaluate(&self, threads: &mut Vec<Thread>, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::ModelReply | Kind::ToolResult => {
                return Vec::from_iter(self.follow(threads, event));
            }
            Kind::FilesChanged => {
                let by_agent =
                    event.changes().iter().all(|change| change.author() == Author::Agent);
                for thread in threads {
                    thread.note_change(by_agent);
                }
            }
            _ if event.is_fresh_start() => threads.clear(),
            _ => {}
        }
        Vec::new()
    }
}

impl Repetition {
    fn follow(&self, threads: &mut Vec<Thread>, event: &Event) -> Option<Finding> {
        let agent = event.subagent().map_or(0, |id| fingerprint(&id));
        let known = threads.iter().position(|thread| thread.agent == agent);
        let mut thread = known.map_or_else(|| Thread::new(agent), |index| threads.remove(index));

        let patterns = match event.reply() {
            Some(reply) => thread.record_reply(&reply),
            None => Attempt::of(event)
                .map(|attempt| thread.record_attempt(&attempt))
                .unwrap_or_default(),
        };
        // The most specific pattern comes first, and wins a tie.
        let judged =
            patterns.iter().rev().filter_map(|pattern| Some((self.action(pattern)?, pattern)));
        let finding = judged.max_by_key(|(action, _)| *action).and_then(|(action, pattern)| {
            thread.is_news(action).then(|| describe(pattern, action, event))
        });

        if threads.len() >= MAX_THREADS {
            threads.remove(0);
        }
        threads.push(thread);
        finding
    }

    fn action(&self, pattern: &Pattern) -> Option<Action> {
        let (steer, halt, count) = match *pattern {
            Pattern::Polling { times } => (self.steer_after_polls, self.halt_after_polls, times),
            Pattern::BlindRetry { times }
            | Pattern::SameReply { times }
            | Pattern::Cycle { times, failing: true, .. } => {
                (self.steer_after, self.halt_after, times)
            }
            // The first look was worth taking: only the repeats are fruitless.
            Pattern::Cycle { times, .. } => {
                (self.steer_after, self.halt_after, times.saturating_sub(1))
            }
            // The agent is at least trying something else.
            Pattern::SameError { times } | Pattern::Malformed { times } => {
                (self.steer_after, self.halt_after, times / 2)
            }
        };
        if halt.is_reached_by(count) {
            Some(Action::Halt)
        } else {
            steer.is_reached_by(count).then_some(Action::Steer)
        }
    }
}

fn describe(pattern: &Pattern, action: Action, event: &Event) -> Finding {
    let call = event.call().map(|call| call.summary).unwrap_or_default();
    let (rule, seen, remedy) = match *pattern {
        Pattern::BlindRetry { times } => (
            BLIND_RETRY,
            format!("`{call}` failed the same way {times} times, with nothing changed between"),
            "That call failed: read the error and fix its cause before you try it again.",
        ),
        Pattern::Cycle { length: 1, times, .. } => (
            CYCLE,
            format!("`{call}` gave the same result {times} times in a row"),
            "You already have this result: use it, or take a different step.",
        ),
        Pattern::Cycle { length, times, .. } => (
            CYCLE,
            format!(
                "the same {length} calls gave the same results {times} times in a row, most recently `{call}`"
            ),
            "These steps lead nowhere: take a different approach, or report what blocks you.",
        ),
        Pattern::SameError { times } => (
            SAME_ERROR,
            format!("{times} calls in a row failed with one error, most recently `{call}`"),
            "The arguments are not the problem: read the error and fix its cause.",
        ),
        Pattern::Polling { times } => (
            POLLING,
            format!("`{call}` gave the same answer {times} times"),
            "Check that the job is still alive; then wait much longer, or report that it is stuck.",
        ),
        Pattern::Malformed { times } => (
            MALFORMED,
            format!("{times} replies in a row were malformed"),
            "Reply with one short tool call, in exactly the format that you were given.",
        ),
        Pattern::SameReply { times } => (
            SAME_REPLY,
            format!("the model gave the same reply {times} times in a row"),
            "Saying it again changes nothing: act on it, or report what blocks you.",
        ),
    };
    rule.finding(action, seen, remedy)
}

fusebox_sdk::export_policy!(Repetition);
