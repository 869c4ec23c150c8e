//! The interface to a server that evaluates policies in place of the local sandbox.

use serde::{Deserialize, Serialize};

use super::halt::Halt;
use crate::event::{Decision, Event, is_default};

/// Evaluates the events of one session on a server.
pub trait RemoteEvaluator: Send + Sync {
    /// Sends one event, and returns the server's answer.
    fn evaluate(&self, request: &RemoteRequest<'_>) -> anyhow::Result<RemoteVerdict>;
}

/// One event for the server.
pub struct RemoteRequest<'a> {
    /// The event, with its facts.
    pub event: &'a Event,
    /// The number of events that the server has answered before. A retry has the same number.
    pub sequence: u64,
    /// Whether changes on disk are sent as events.
    pub reports_changes: bool,
}

/// The server's answer to one event.
pub struct RemoteVerdict {
    /// The decision, after the server has applied its approvals.
    pub decision: Decision,
    /// The halt that is in force on the server.
    pub halt: Option<Halt>,
    /// Whether one of the server's policies wants the check to run before a finish.
    pub wants_check: bool,
    /// Whether one of the server's policies uses the result of the original tests.
    pub wants_verification: bool,
}

/// What a session remembers about its server. The names in JSON are part of the journal's format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub(super) struct ServerState {
    #[serde(rename = "postings", skip_serializing_if = "is_default")]
    pub(super) events_answered: u64,
    #[serde(rename = "server_wants_check", skip_serializing_if = "is_default")]
    pub(super) wants_check: bool,
    #[serde(rename = "server_wants_verification", skip_serializing_if = "is_default")]
    pub(super) wants_verification: bool,
    #[serde(rename = "server_has_halted", skip_serializing_if = "is_default")]
    pub(super) is_halted: bool,
    /// Whether the session's halt is a copy of the server's, which the server can therefore end.
    #[serde(rename = "is_halt_the_servers", skip_serializing_if = "is_default")]
    pub(super) owns_halt: bool,
}
