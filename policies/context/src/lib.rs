//! Catches an agent that spends its context window on nothing.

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
    "The window is nearly full, and steps go by without an edit or a passing check.",
)
.governed_by(&["crowded_at", "max_crowded_steps"]);
const REFILL: Rule = Rule::new("refilled", "The window is full again right after each compaction.")
    .governed_by(&["crowded_at", "steer_after_refills", "halt_after_refills"]);
const REREAD: Rule =
    Rule::new("huge-reread", "One huge file or output is taken in again and again.")
        .governed_by(&["huge_bytes", "steer_after_rereads", "halt_after_rereads"]);

/// A window that is full again within this many steps of a compaction has refilled at once.
const AT_ONCE: u32 = 5;

/// Each subagent has a window of its own. Where the window's size is unknown, only compactions and
/// huge outputs are followed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Context {
    /// The share of the window from which it is crowded.
    crowded_at: f64,
    /// How many steps without progress in a crowded window earn a remedy.
    max_crowded_steps: Limit,
    /// How many compactions in a row that refill at once earn a remedy.
    steer_after_refills: Limit,
    /// How many end the run.
    halt_after_refills: Limit,
    /// The size from which an output is huge.
    huge_bytes: u64,
    /// How many times taking in one huge output earns a remedy.
    steer_after_rereads: Limit,
    /// How many times ends the run, if nothing was edited between.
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
    is_told: bool,
    /// Until it is clear whether the last compaction helped.
    steps_since_compaction: Option<u32>,
    refills: u32,
    /// How often each huge output, and each call that gave one, has come since the last progress.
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
            Kind::ModelReply => self.step(window, event.usage().as_ref().and_then(share_used)),
            Kind::ToolResult => self.take_in(window, event),
            Kind::Compaction => {
                let is_automatic = event.compaction()?.automatic;
                (window.crowded_steps, window.is_told) = (0, false);
                mem::replace(&mut window.steps_since_compaction, is_automatic.then_some(0))
                    .filter(|_| is_automatic)?;
                self.refill(window)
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
                "expected a share above 0 and at most 1, such as 0.7",
            ));
        }
        Ok(())
    }
}

impl Context {
    fn step(&self, window: &mut Window, share: Option<f64>) -> Option<Finding> {
        let crowding = share.filter(|&share| share > self.crowded_at);
        match window.steps_since_compaction.take() {
            Some(_) if crowding.is_some() => return self.refill(window),
            Some(AT_ONCE) => window.refills = 0,
            steps => window.steps_since_compaction = steps.map(|steps| steps + 1),
        }
        window.crowded_steps = if crowding.is_some() { window.crowded_steps + 1 } else { 0 };
        if !self.max_crowded_steps.is_reached_by(window.crowded_steps)
            || mem::replace(&mut window.is_told, true)
        {
            return None;
        }
        let seen = format!(
            "the context window is {:.0}% full, and {} steps have brought no progress",
            crowding? * 100.0,
            window.crowded_steps
        );
        Some(CROWDED.finding(
            Action::Steer,
            seen,
            "Write down what you have learned and compact, or hand the search to a subagent.",
        ))
    }

    fn refill(&self, window: &mut Window) -> Option<Finding> {
        window.refills += 1;
        let action =
            Limit::escalate(window.refills, self.steer_after_refills, self.halt_after_refills)?;
        let seen = format!(
            "the context window was full again right after {} compactions in a row",
            window.refills
        );
        Some(REFILL.finding(
            action,
            seen,
            "Something is too large to hold: read it in line ranges, or hand it to a subagent.",
        ))
    }

    fn take_in(&self, window: &mut Window, event: &Event) -> Option<Finding> {
        let result = event.tool_result()?;
        if result.outcome == Outcome::Succeeded && event.files().iter().any(FileEffect::alters) {
            window.crowded_steps = 0;
            window.huge.clear();
        }
        if result.size < self.huge_bytes {
            return None;
        }
        let call = event.call().filter(|call| !call.has(CallTag::Delegates))?;
        // A log grows between reads, and one file can be read in several ways.
        let counts = [call.fingerprint, result.fingerprint?].map(|key| {
            window.huge.update(key, |times| {
                *times += 1;
                *times
            })
        });
        let times = counts.into_iter().max()?;
        let action = Limit::escalate(times, self.steer_after_rereads, self.halt_after_rereads)?;
        let seen = format!(
            "`{}` has put about {} KB into the context {times} times",
            call.summary,
            result.size / 1000
        );
        Some(REREAD.finding(
            action,
            seen,
            "Search it or read a range of lines, or hand it to a subagent.",
        ))
    }
}

#[expect(clippy::cast_precision_loss, reason = "counts of tokens fit in 53 bits")]
fn share_used(usage: &Usage) -> Option<f64> {
    usage
        .context_window
        .filter(|&size| size > 0)
        .map(|size| usage.tokens.context() as f64 / size as f64)
}

fusebox_sdk::export_policy!(Context);
