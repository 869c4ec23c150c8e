//! Detects an agent that fills its context window without making progress.

#[cfg(test)]
mod tests;

use std::mem;

use fusebox_sdk::{
    Action, CallTag, Event, FileEffect, Finding, Kind, Limit, Outcome, Policy, RecentMap, Rule,
    SettingsError, Usage, fingerprint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CROWDED: Rule = Rule::new(
    "crowded",
    "The context window is nearly full, and several steps pass without an edit or a passing check.",
)
.governed_by(&["crowded_at", "max_crowded_steps"]);
const REFILL: Rule =
    Rule::new("refilled", "The context window fills up again immediately after each compaction.")
        .governed_by(&["crowded_at", "steer_after_refills", "halt_after_refills"]);
const REREAD: Rule =
    Rule::new("huge-reread", "The agent repeatedly reads the same very large file or output.")
        .governed_by(&["huge_bytes", "steer_after_rereads", "halt_after_rereads"]);

/// A window counts as refilled if it is full again within this many steps of a compaction.
const REFILL_STEPS: u32 = 5;

/// The policy tracks the context window of each subagent separately. If the size of the window is
/// unknown, it tracks only compactions and large outputs.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Context {
    /// The fraction of the window above which it counts as nearly full.
    crowded_at: f64,
    /// The number of steps without progress, in a nearly full window, that triggers a warning.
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
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Window {
    crowded_steps: u32,
    #[serde(rename = "is_told")]
    is_reported: bool,
    /// This is set until it is known whether the last compaction freed enough space.
    steps_since_compaction: Option<u32>,
    refills: u32,
    /// How often each large output, and each call that produced one, has occurred since the last
    /// edit.
    huge: RecentMap<u32, 8>,
}

impl Policy for Context {
    type State = RecentMap<Window, 8>;
    const RULES: &[Rule] = &[CROWDED, REFILL, REREAD];
    const EVENTS: &[Kind] = &[
        Kind::Prompt,
        Kind::ModelReply,
        Kind::ToolResult,
        Kind::CheckResult,
        Kind::Compaction,
        Kind::Resume,
    ];

    fn evaluate(&self, windows: &mut Self::State, event: &Event) -> Vec<Finding> {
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
                (window.crowded_steps, window.is_reported) = (0, false);
                mem::replace(&mut window.steps_since_compaction, is_automatic.then_some(0))
                    .filter(|_| is_automatic)?;
                self.check_refill(window)
            }
            _ => {
                if event.check()?.passed {
                    window.crowded_steps = 0;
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
        let crowding = fraction.filter(|&fraction| fraction > self.crowded_at);
        match window.steps_since_compaction.take() {
            Some(_) if crowding.is_some() => return self.check_refill(window),
            Some(REFILL_STEPS) => window.refills = 0,
            steps => window.steps_since_compaction = steps.map(|steps| steps + 1),
        }
        window.crowded_steps = if crowding.is_some() { window.crowded_steps + 1 } else { 0 };
        if !self.max_crowded_steps.is_reached_by(window.crowded_steps)
            || mem::replace(&mut window.is_reported, true)
        {
            return None;
        }
        let message = format!(
            "the context window is {:.0}% full, and the last {} steps made no progress",
            crowding? * 100.0,
            window.crowded_steps
        );
        Some(CROWDED.finding(
            Action::Steer,
            message,
            "Write down what you have learned and compact the context, or delegate the search to a subagent.",
        ))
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
            window.crowded_steps = 0;
            window.huge.clear();
        }
        if result.size < self.huge_bytes {
            return None;
        }
        let call = event.call().filter(|call| !call.has(CallTag::Delegates))?;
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
