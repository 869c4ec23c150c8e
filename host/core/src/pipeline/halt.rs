//! A halt, its cause, and what ends it.

use serde::{Deserialize, Serialize};

use crate::event::{Action, Finding};
use crate::settings::HaltEnds;

/// The policy name in the findings of a halt that comes from the host.
const HOST_POLICY: &str = "fusebox";

/// The state of a session in which no tool call may run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredHalt")]
#[non_exhaustive]
pub struct Halt {
    /// The findings that explain the halt.
    pub findings: Vec<Finding>,
    /// What ends the halt.
    pub ends: HaltEnds,
    /// What caused the halt.
    pub cause: HaltCause,
}

crate::string_enum! {
    /// What caused a [`Halt`].
    #[non_exhaustive]
    pub enum HaltCause {
        /// A policy returned the action `halt`.
        Policy = "policy",
        /// A policy returned the action `halt` for a condition that can pass, such as a daily limit.
        /// The halt lasts while the policy reports it.
        Condition = "condition",
        /// The user stopped the session.
        Stopped = "stopped",
        /// The agent's attempts to finish were refused too many times in a row.
        FinishLoop = "finish-loop",
        /// The check of a supervised run passed, but some of the agent's work was not evaluated.
        Unverified = "not-verified",
        /// The supervisor received a signal.
        Interrupted = "interrupted",
        /// The agent exceeded the time limit for one round.
        RoundTimeout = "round-timeout",
        /// The run's state file sets `terminate`.
        Terminated = "terminated",
        /// The client stopped running its hooks.
        HooksSilent = "hooks-silent",
        /// The client's hook settings were changed during a run.
        HooksChanged = "hooks-changed",
        /// The agent of a run kept exiting with an error, while the check passed.
        AgentFailed = "agent-failed",
    }
}

impl HaltCause {
    /// Returns `true` if the cause implies nothing wrong with the agent's work.
    ///
    /// Continuing a supervised run ends such a halt. The user must end any other halt explicitly
    /// before the run can continue.
    pub fn is_pause(self) -> bool {
        matches!(
            self,
            Self::Condition
                | Self::Interrupted
                | Self::RoundTimeout
                | Self::Terminated
                | Self::HooksSilent
                | Self::HooksChanged
                | Self::AgentFailed
        )
    }

    /// Returns the finding that reports a halt with this cause.
    pub(super) fn finding(self, message: String) -> Finding {
        let remedy = "Stop, and report the current state of the work.";
        Finding::new(HOST_POLICY, self.as_str(), Action::Halt, message, remedy)
    }
}

impl Halt {
    /// Creates a halt that comes from the host, not from a policy. Only a resume ends it.
    #[doc(hidden)]
    pub fn new(cause: HaltCause, message: impl Into<String>) -> Self {
        Self { findings: vec![cause.finding(message.into())], ends: HaltEnds::Resume, cause }
    }

    /// Creates the halt for a session that the user has stopped.
    #[doc(hidden)]
    pub fn stopped() -> Self {
        Self::new(HaltCause::Stopped, "the user stopped this session")
    }

    /// Rebuilds a halt that was stored, or that a server reported.
    ///
    /// Version 0.1.0 did not record the cause, so it is inferred from the rule's name if absent.
    #[doc(hidden)]
    pub fn from_parts(findings: Vec<Finding>, ends: HaltEnds, cause: Option<HaltCause>) -> Self {
        let inferred = || match findings.as_slice() {
            [only] if only.policy == HOST_POLICY => {
                serde_json::from_value(only.rule.as_str().into()).ok()
            }
            _ => None,
        };
        let cause = cause.or_else(inferred).unwrap_or(HaltCause::Policy);
        Self { findings, ends, cause }
    }
}

/// A halt in any released format. Version 0.1.0 did not store the cause.
#[derive(Deserialize)]
struct StoredHalt {
    findings: Vec<Finding>,
    ends: HaltEnds,
    cause: Option<HaltCause>,
}

impl From<StoredHalt> for Halt {
    fn from(stored: StoredHalt) -> Self {
        Self::from_parts(stored.findings, stored.ends, stored.cause)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stored_halt_without_a_cause_gets_one_from_its_rule() {
        for (policy, rule, cause) in [
            ("fusebox", "stopped", HaltCause::Stopped),
            ("fusebox", "round-timeout", HaltCause::RoundTimeout),
            ("budget", "stopped", HaltCause::Policy),
        ] {
            let finding = Finding::new(policy, rule, Action::Halt, "", "");
            let stored = json!({"findings": [finding], "ends": "resume"});
            assert_eq!(serde_json::from_value::<Halt>(stored).unwrap().cause, cause);
        }
    }

    #[test]
    fn policy_named_like_the_host_keeps_its_cause_when_stored() {
        let findings = vec![Finding::new("fusebox", "interrupted", Action::Halt, "", "")];
        let halt = Halt::from_parts(findings, HaltEnds::Resume, Some(HaltCause::Policy));
        assert_eq!(serde_json::from_value::<Halt>(json!(halt)).unwrap(), halt);
    }
}
