//! Detects an agent that fills its context window without making progress.

mod advice;
#[cfg(test)]
mod tests;

use std::mem;

use fusebox_sdk::{
    Action, Call, CallTag, Event, FileEffect, Finding, Kind, Limit, Outcome, Policy, RecentMap,
    Rule, SettingsError, ToolResult, Usage, fingerprint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CROWDED: Rule = Rule::new(
    "crowded",
    "The context window is nearly full, and the agent keeps reading the same things without an edit or a passing check.",
)
.governed_by(&["crowded_at", "max_crowded_steps"]);
const REFILL: Rule =
    Rule::new("refilled", "The context window fills up again immediately after each compaction.")
        .governed_by(&["crowded_at", "steer_after_refills", "halt_after_refills"]);
const REREAD: Rule =
    Rule::new("huge-reread", "The agent repeatedly reads the same very large file or output.")
        .governed_by(&["huge_bytes", "steer_after_rereads", "halt_after_rereads"]);
const LONG: Rule = Rule::new(
    "long-context",
    "The context has grown so long that compacting it would save money. This is a notice for the user, once in a session.",
)
.governed_by(&["compact_at"]);

/// An output below this size costs too little to count as reading something again.
const MIN_REREAD_BYTES: u64 = 200;
/// A window counts as refilled if it is full again within this many steps of a compaction.
const REFILL_STEPS: u32 = 5;

/// The policy tracks the context window of each subagent separately. If the size of the window is
/// unknown, it tracks only compactions and large outputs.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Context {
    /// The fraction of the window above which it counts as nearly full.
    crowded_at: f64,
    /// The number of times that the agent may read one thing, with no progress in between, before
    /// it gets a warning in a nearly full window.
    max_crowded_steps: Limit,
    /// The number of consecutive immediate refills that triggers a warning.
    steer_after_refills: Limit,
    /// The number of consecutive immediate refills that halts the run.
    halt_after_refills: Limit,
    /// The size, in bytes, from which an output counts as very large.
    huge_bytes: u64,
    /// The number of reads of the same large output that triggers a warning.
    steer_after_rereads: Limit,
    /// The number of reads of the same large output, with no edit between them, that halts the run.
    halt_after_rereads: Limit,
    /// The size of the context, in tokens, at which the user is told what compacting would save.
    compact_at: Limit,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            crowded_at: 0.7,
            max_crowded_steps: Limit::at(3),
            steer_after_refills: Limit::at(2),
            halt_after_refills: Limit::at(6),
            huge_bytes: 20_000,
            steer_after_rereads: Limit::at(3),
            halt_after_rereads: Limit::OFF,
            compact_at: Limit::at(100_000),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Window {
    /// The fraction of the window that is used, if it is nearly full.
    crowding: Option<f64>,
    /// How often each file or call has been read since the last progress.
    reads: RecentMap<u32, 24>,
    #[serde(rename = "is_told")]
    is_reported: bool,
    /// This is set until it is known whether the last compaction freed enough space.
    steps_since_compaction: Option<u32>,
    refills: u32,
    /// How often each large output, and each call that produced one, has occurred since the last
    /// edit.
    huge: RecentMap<u32, 8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(from = "StoredState")]
struct State {
    windows: RecentMap<Window, 8>,
    has_advised: bool,
}

/// Version 1.0.0 of this policy stored only the windows.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredState {
    Windows(RecentMap<Window, 8>),
    Current { windows: RecentMap<Window, 8>, has_advised: bool },
}

impl From<StoredState> for State {
    fn from(stored: StoredState) -> Self {
        match stored {
            StoredState::Windows(windows) => Self { windows, has_advised: false },
            StoredState::Current { windows, has_advised } => Self { windows, has_advised },
        }
    }
}

impl Policy for Context {
    type State = State;
    const RULES: &[Rule] = &[CROWDED, REFILL, REREAD, LONG];
    const EVENTS: &[Kind] = &[
        Kind::Prompt,
        Kind::ModelReply,
        Kind::ToolResult,
        Kind::CheckResult,
        Kind::Compaction,
        Kind::Resume,
    ];

    fn evaluate(&self, State { windows, has_advised }: &mut State, event: &Event) -> Vec<Finding> {
        if !*has_advised
            && let Some(usage) = event.usage().filter(|_| event.subagent().is_none())
            && let Some(advice) = advice::for_step(&usage, self.compact_at)
        {
            LONG.notify(&advice);
            *has_advised = true;
        }
        if event.is_fresh_start() {
            windows.clear();
        }
        let agent = fingerprint(&event.subagent().unwrap_or_default());
        Vec::from_iter(windows.update(agent, |window| match event.kind() {
            Kind::ModelReply => {
                self.check_step(window, event.usage().as_ref().and_then(fraction_used))
            }
            Kind::ToolResult => self.check_output(window, event),
            Kind::Compaction => {
                let is_automatic = event.compaction()?.automatic;
                (window.crowding, window.is_reported) = (None, false);
                window.reads.clear();
                mem::replace(&mut window.steps_since_compaction, is_automatic.then_some(0))
                    .filter(|_| is_automatic)?;
                self.check_refill(window)
            }
            _ => {
                if event.check()?.passed {
                    window.reads.clear();
                }
                None
            }
        }))
    }

    fn validate(&self) -> Result<(), SettingsError> {
        if self.crowded_at <= 0.0 || self.crowded_at > 1.0 {
            return Err(SettingsError::new(
                "crowded_at",
                "expected a fraction above 0 and at most 1, such as 0.7",
            ));
        }
        Ok(())
    }
}

impl Context {
    fn check_step(&self, window: &mut Window, fraction: Option<f64>) -> Option<Finding> {
        window.crowding = fraction.filter(|&fraction| fraction > self.crowded_at);
        match window.steps_since_compaction.take() {
            Some(_) if window.crowding.is_some() => return self.check_refill(window),
            Some(REFILL_STEPS) => window.refills = 0,
            steps => window.steps_since_compaction = steps.map(|steps| steps + 1),
        }
        None
    }

    fn check_crowding(&self, window: &mut Window, call: &Call) -> Option<Finding> {
        let times = window.reads.update(call.fingerprint, |times| {
            *times += 1;
            *times
        });
        let crowding = window.crowding.filter(|_| self.max_crowded_steps.is_reached_by(times))?;
        let message = format!(
            "the context window is {:.0}% full, and `{}` has been read {times} times with no progress",
            crowding * 100.0,
            call.summary
        );
        let remedy = "Write down what you have learned and compact the context, or delegate the search to a subagent.";
        (!mem::replace(&mut window.is_reported, true))
            .then(|| CROWDED.finding(Action::Steer, message, remedy))
    }

    fn check_refill(&self, window: &mut Window) -> Option<Finding> {
        window.refills += 1;
        let action =
            Limit::escalate(window.refills, self.steer_after_refills, self.halt_after_refills)?;
        let message = format!(
            "the context window was full again right after {} compactions in a row",
            window.refills
        );
        Some(REFILL.finding(
            action,
            message,
            "Some content is too large for the context. Read it in line ranges, or delegate it to a subagent.",
        ))
    }

    fn check_output(&self, window: &mut Window, event: &Event) -> Option<Finding> {
        let result = event.tool_result()?;
        if result.outcome == Outcome::Succeeded && event.files().iter().any(FileEffect::alters) {
            window.reads.clear();
            window.huge.clear();
        }
        if result.size < MIN_REREAD_BYTES.min(self.huge_bytes) {
            return None;
        }
        let call = event.call().filter(|call| !call.has(CallTag::Delegates))?;
        let is_read = ![CallTag::Waits, CallTag::Checks].into_iter().any(|tag| call.has(tag));
        let crowded = is_read.then(|| self.check_crowding(window, &call)).flatten();
        self.check_size(window, &call, &result).or(crowded)
    }

    fn check_size(&self, window: &mut Window, call: &Call, result: &ToolResult) -> Option<Finding> {
        if result.size < self.huge_bytes {
            return None;
        }
        // Count both the call and its output, because a log grows between reads and different calls
        // can read the same file.
        let counts = [call.fingerprint, result.fingerprint?].map(|key| {
            window.huge.update(key, |times| {
                *times += 1;
                *times
            })
        });
        let times = counts.into_iter().max()?;
        let action = Limit::escalate(times, self.steer_after_rereads, self.halt_after_rereads)?;
        let message = format!(
            "`{}` has added about {} KB to the context {times} times",
            call.summary,
            result.size / 1000
        );
        Some(REREAD.finding(
            action,
            message,
            "Search the output, read a range of lines, or delegate it to a subagent.",
        ))
    }
}

#[expect(clippy::cast_precision_loss, reason = "counts of tokens fit in 53 bits")]
fn fraction_used(usage: &Usage) -> Option<f64> {
    usage
        .context_window
        .filter(|&size| size > 0)
        .map(|size| usage.tokens.context() as f64 / size as f64)
}

fusebox_sdk::export_policy!(Context);
