//! Detects waste that is spread over many sessions, each of which stays within its own limits.

mod job;
#[cfg(test)]
mod tests;

use fusebox_sdk::{Action, Capability, Event, Finding, Kind, Limit, Policy, Rule, SettingsError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::job::Job;

const REPEATED: Rule = Rule::new(
    "repeated-session",
    "Unattended sessions keep starting on the same prompt, and get nowhere.",
)
.governed_by(&["halt_after_sessions", "min_usd", "within_hours"]);
const CHAIN: Rule = Rule::new(
    "agent-chain",
    "A session is at the end of a long chain of agents that started each other.",
)
.governed_by(&["halt_at_depth"]);

/// The ledger keeps 40 days.
const MAX_HOURS: u16 = 40 * 24;

/// Unattended sessions in one project are the same job if their first prompts are equal, apart from
/// spacing and times of day. Sessions with different prompts are never added up.
///
/// A session gets somewhere if it makes a change that no earlier session of the job has made: in a
/// file, or by a commit, a request or an MCP tool. It also does if it has new input: one of its first
/// five calls returns something that the same call did not return in earlier sessions. Neither counts
/// if the check then fails as it did in an earlier session. A session that gets somewhere resets the
/// job's count, and so does `fusebox resume`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Runaway {
    /// The number of sessions in a row that get nowhere, after which the next one is halted.
    halt_after_sessions: Limit,
    /// What those sessions must have cost together, in US dollars. This leaves a cheap job alone
    /// that usually has nothing to do.
    min_usd: f64,
    /// How long a session counts.
    within_hours: u16,
    /// A session is halted if it has this many sessions in its chain of parents.
    halt_at_depth: Limit,
}

impl Default for Runaway {
    fn default() -> Self {
        Self {
            halt_after_sessions: Limit::at(5),
            min_usd: 10.0,
            within_hours: 24,
            halt_at_depth: Limit::at(4),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    job: Option<Job>,
    /// Whether the user has ended a halt, and so has accepted this session.
    is_resumed: bool,
}

impl Policy for Runaway {
    type State = State;
    const RULES: &[Rule] = &[REPEATED, CHAIN];
    const EVENTS: &[Kind] = &[
        Kind::SessionStart,
        Kind::Prompt,
        Kind::Goal,
        Kind::ModelReply,
        Kind::Usage,
        Kind::ToolResult,
        Kind::FilesChanged,
        Kind::CheckResult,
        Kind::FinishAttempt,
        Kind::SessionEnd,
        Kind::Resume,
    ];
    const CAPABILITIES: &[Capability] = &[Capability::Ledger];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        let window = u64::from(self.within_hours) * fusebox_sdk::ledger::HOUR;
        let since = || event.time().unwrap_or(0).saturating_sub(window);
        match (event.kind(), &mut state.job) {
            (Kind::Resume, job) => {
                state.is_resumed = true;
                job.iter_mut().for_each(Job::forgive);
            }
            (kind @ (Kind::SessionStart | Kind::Prompt | Kind::Goal), job) if !state.is_resumed => {
                let context = event.context();
                if self.halt_at_depth.is_reached_by(context.depth) {
                    return vec![chain_finding(context.depth)];
                }
                if kind != Kind::SessionStart && !context.attended && job.is_none() {
                    return Vec::from_iter(
                        self.check_job(job.insert(Job::new(&event.text())), since()),
                    );
                }
            }
            (Kind::FinishAttempt | Kind::SessionEnd, Some(job)) if event.subagent().is_none() => {
                job.report(since())
            }
            (_, Some(job)) => job.record(event, since()),
            _ => {}
        }
        Vec::new()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        if !(1..=MAX_HOURS).contains(&self.within_hours) {
            return Err(SettingsError::new(
                "within_hours",
                format!("expected a number from 1 to {MAX_HOURS}"),
            ));
        }
        if self.min_usd < 0.0 {
            return Err(SettingsError::new("min_usd", "expected zero or more"));
        }
        Ok(())
    }
}

impl Runaway {
    fn check_job(&self, job: &mut Job, since: u64) -> Option<Finding> {
        let (sessions, usd) = job.wasted(since);
        job.is_halted = self.halt_after_sessions.is_reached_by(sessions) && usd >= self.min_usd;
        job.is_halted.then(|| {
            let message = format!(
                "{sessions} unattended sessions with this prompt got nowhere in the last {} hours, and cost {usd:.2} dollars",
                self.within_hours
            );
            REPEATED.finding(Action::Halt, message, "Stop. The user has to fix the job that starts these sessions, and then run `fusebox resume` in the project.")
        })
    }
}

fn chain_finding(depth: u32) -> Finding {
    let message = format!(
        "this session was started by a chain of {depth} agents, each started by the one before"
    );
    CHAIN.finding(Action::Halt, message, "Stop, and do not start another agent.")
}

fusebox_sdk::export_policy!(Runaway);
