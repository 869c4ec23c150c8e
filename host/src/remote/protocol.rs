//! The request and response for one event. `serve/openapi.json` describes both.

use fusebox_core::event::{Action, Event, Finding, Notice};
use fusebox_core::pipeline::HaltCause;
use fusebox_core::settings::HaltEnds;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct EventRequest {
    /// A second request with the same id gets the response to the first.
    pub(crate) id: String,
    pub(crate) event: Event,
    /// Whether the sender reports changes on disk. Otherwise they are inferred from calls.
    #[serde(default)]
    pub(crate) watches_disk: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct EventResponse {
    pub(crate) action: Option<Action>,
    /// The findings, including those of a halt that is in force.
    pub(crate) findings: Vec<Finding>,
    pub(crate) shadow_findings: Vec<Finding>,
    /// A server of version 0.1.0 does not send this.
    #[serde(default)]
    pub(crate) notices: Vec<Notice>,
    /// What ends the halt, if the session is halted.
    pub(crate) halt_ends: Option<HaltEnds>,
    /// What caused the halt. A server of version 0.1.0 does not send this.
    pub(crate) halt_cause: Option<HaltCause>,
    /// The code for an operator to approve, if the decision is a question about a call or a finish.
    pub(crate) approval_code: Option<String>,
    /// Whether a policy wants the check to run before a finish.
    pub(crate) wants_check: bool,
    /// Whether a policy uses the result of the original tests. A server of version 0.1.0 does not
    /// send this.
    #[serde(default)]
    pub(crate) wants_verification: bool,
}
