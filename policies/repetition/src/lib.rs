//! Detects an agent that repeats an action and gets the same result.

mod history;
#[cfg(test)]
mod tests;

use fusebox_sdk::{Action, Author, Event, Finding, Kind, Limit, Policy, Rule, fingerprint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{AgentHistory, Attempt, Pattern};

const LOOP_LIMITS: &[&str] = &["steer_after", "halt_after"];
const CYCLE: Rule = Rule::new(
    "cycle",
    "A sequence of one to five calls repeats with the same results, and nothing changes in between.",
)
.governed_by(LOOP_LIMITS);
const BLIND_RETRY: Rule = Rule::new(
    "blind-retry",
    "A failed command or edit is retried with nothing changed, and fails in the same way.",
)
.governed_by(LOOP_LIMITS);
const SAME_ERROR: Rule = Rule::new(
    "same-error",
    "Calls with different arguments fail with the same error. The limits are doubled for this rule.",
)
.governed_by(LOOP_LIMITS);
const POLLING: Rule = Rule::new(
    "endless-polling",
    "The agent keeps polling, or running a check that passes, and the result never changes.",
)
.governed_by(&["steer_after_polls", "halt_after_polls"]);
const MALFORMED: Rule = Rule::new(
    "malformed-replies",
    "The client cannot parse the model's replies. The limits are doubled for this rule.",
)
.governed_by(LOOP_LIMITS);
const SAME_REPLY: Rule = Rule::new(
    "identical-replies",
    "The model repeats the same reply, and does nothing new in between.",
)
.governed_by(LOOP_LIMITS);
const IDLE: Rule = Rule::new(
    "idle-commands",
    "The agent runs only commands that do nothing, such as `echo ok`. The limits are tripled for this rule.",
)
.governed_by(LOOP_LIMITS);
const REFUSED: Rule = Rule::new(
    "same-refusal",
    "One rule keeps refusing calls that are worded differently, or the model keeps saying that it cannot go on. The limits are half as high again for this rule.",
)
.governed_by(LOOP_LIMITS);

/// The number of agents in one session that are tracked at the same time.
const MAX_AGENTS: usize = 8;

/// The policy compares results as well as arguments. A batch of similar steps is not a loop. A loop
/// whose output differs only in times or process IDs is still a loop.
///
/// Each subagent is tracked separately. Compaction does not reset the counts.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Repetition {
    /// The number of repeats without progress that triggers a warning.
    steer_after: Limit,
    /// The number of repeats without progress that halts the run. A call that succeeds is allowed
    /// one more.
    halt_after: Limit,
    /// The number of polls with the same result that triggers a warning.
    steer_after_polls: Limit,
    /// The number of polls with the same result that halts the run.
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
    /// One history for each agent. The most recently active agent is last.
    type State = Vec<AgentHistory>;
    const RULES: &[Rule] =
        &[CYCLE, BLIND_RETRY, SAME_ERROR, POLLING, MALFORMED, SAME_REPLY, IDLE, REFUSED];
    const EVENTS: &[Kind] = &[
        Kind::Prompt,
        Kind::ModelReply,
        Kind::ToolResult,
        Kind::FilesChanged,
        Kind::FinishAttempt,
        Kind::Resume,
    ];

    fn evaluate(&self, histories: &mut Vec<AgentHistory>, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::ModelReply | Kind::ToolResult | Kind::FinishAttempt => {
                return Vec::from_iter(self.check(histories, event));
            }
            Kind::FilesChanged => {
                let by_agent =
                    event.changes().iter().all(|change| change.author() == Author::Agent);
                for history in histories {
                    history.note_change(by_agent);
                }
            }
            _ if event.is_fresh_start() => histories.clear(),
            _ => {}
        }
        Vec::new()
    }
}

impl Repetition {
    fn check(&self, histories: &mut Vec<AgentHistory>, event: &Event) -> Option<Finding> {
        let agent = event.subagent().map_or(0, |id| fingerprint(&id));
        let known = histories.iter().position(|history| history.agent == agent);
        let mut history =
            known.map_or_else(|| AgentHistory::new(agent), |index| histories.remove(index));

        let patterns = match event.reply() {
            Some(reply) => history.record_reply(&reply),
            None if event.kind() == Kind::FinishAttempt => history.record_finish(&event.text()),
            None => Attempt::of(event)
                .map(|attempt| history.record_attempt(&attempt))
                .unwrap_or_default(),
        };
        // The most specific pattern comes first, and wins a tie.
        let actions =
            patterns.iter().rev().filter_map(|pattern| Some((self.action(pattern)?, pattern)));
        let finding = actions.max_by_key(|(action, _)| *action).and_then(|(action, pattern)| {
            history.should_report(action).then(|| describe(pattern, action, event))
        });

        if histories.len() >= MAX_AGENTS {
            histories.remove(0);
        }
        histories.push(history);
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
            // The first successful call was useful, so only its repeats count.
            Pattern::Cycle { times, .. } => {
                (self.steer_after, self.halt_after, times.saturating_sub(1))
            }
            // These count half, because the agent is varying its attempts.
            Pattern::SameError { times } | Pattern::Malformed { times } => {
                (self.steer_after, self.halt_after, times / 2)
            }
            Pattern::Idle { times } => (self.steer_after, self.halt_after, times / 3),
            Pattern::Refused { times } | Pattern::GivesUp { times } => {
                (self.steer_after, self.halt_after, times * 2 / 3)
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
    let (rule, message, remedy) = match *pattern {
        Pattern::BlindRetry { times } => (
            BLIND_RETRY,
            format!("`{call}` failed the same way {times} times, with nothing changed in between"),
            "Read the error and fix its cause before you try this call again.",
        ),
        Pattern::Cycle { length: 1, times, .. } => (
            CYCLE,
            format!("`{call}` gave the same result {times} times in a row"),
            "You already have this result. Use it, or take a different step.",
        ),
        Pattern::Cycle { length, times, .. } => (
            CYCLE,
            format!(
                "the same {length} calls gave the same results {times} times in a row, most recently `{call}`"
            ),
            "These steps make no progress. Take a different approach, or report what blocks you.",
        ),
        Pattern::SameError { times } => (
            SAME_ERROR,
            format!("{times} calls in a row failed with the same error, most recently `{call}`"),
            "Changing the arguments does not help. Read the error and fix its cause.",
        ),
        Pattern::Polling { times } => (
            POLLING,
            format!("`{call}` gave the same answer {times} times"),
            "Check that the job is still running. Then wait much longer, or report that it is stuck.",
        ),
        Pattern::Idle { times } => (
            IDLE,
            format!("the last {times} calls did nothing, most recently `{call}`"),
            "Take a real step, or end your turn and say what you are waiting for.",
        ),
        Pattern::Refused { times } => (
            REFUSED,
            format!("{times} calls were refused for the same reason, most recently `{call}`"),
            "Other wording gets the same answer. Do something else, or report what blocks you.",
        ),
        Pattern::GivesUp { times } => (
            REFUSED,
            format!(
                "the model said {times} times in a row that it cannot go on, and called no tool"
            ),
            "Take a step that you can take, or leave the decision to the user.",
        ),
        Pattern::Malformed { times } => (
            MALFORMED,
            format!("{times} replies in a row were malformed"),
            "Reply with one short tool call, in exactly the format that you were given.",
        ),
        Pattern::SameReply { times } => (
            SAME_REPLY,
            format!("the model gave the same reply {times} times in a row"),
            "Repeating the reply has no effect. Take the next action, or report what blocks you.",
        ),
    };
    rule.finding(action, message, remedy)
}

fusebox_sdk::export_policy!(Repetition);
