//! What an agent posts to a server, and what it is answered. `serve/openapi.json` describes both.

use serde::{Deserialize, Serialize};

use crate::config::HaltEnds;
use crate::event::{Action, Event, Finding};

#[derive(Serialize, Deserialize)]
pub(crate) struct Posting {
    /// A second posting with this id gets the first one's answer.
    pub(crate) id: String,
    pub(crate) event: Event,
    /// The sender reports changes on disk, so they needn't be inferred from calls.
    #[serde(default)]
    pub(crate) watches_disk: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) action: Option<Action>,
    /// With those of a halt that stands.
    pub(crate) findings: Vec<Finding>,
    pub(crate) shadow_findings: Vec<Finding>,
    /// What lifts the halt, if the session is halted.
    pub(crate) halt_ends: Option<HaltEnds>,
    /// What caused the halt. A server of version 0.1.0 does not send this.
    pub(crate) halt_cause: Option<super::HaltCause>,
    /// What an operator approves, if a call or a finish is asked about.
    pub(crate) approval_code: Option<String>,
    /// A policy wants a run of the check before a finish.
    pub(crate) wants_check: bool,
}
