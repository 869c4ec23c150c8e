//! A session as the journal stores it between events.

use fusebox_core::pipeline::SessionState;
use fusebox_core::settings::Server;
use serde::{Deserialize, Serialize};

use super::launch::AgentLaunch;
use super::outbox::Outbox;
use super::run::{Phase, Run};
use crate::agents::hook::{ClientStates, Cursors};
use crate::journal::SessionRow;

pub(crate) type SessionRecord = SessionRow<StoredSession>;

/// The pipeline's state of a session, and what the host adds to it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredSession {
    #[serde(flatten)]
    pub(crate) pipeline: SessionState,
    /// The digest of the configuration that evaluated the last event.
    pub(crate) configuration: String,
    /// A value that changes whenever that digest would, and is cheaper to compute.
    pub(super) configuration_stamp: String,
    pub(crate) outbox: Outbox,
    pub(crate) cursors: Cursors,
    #[serde(skip_serializing_if = "ClientStates::is_empty")]
    pub(crate) client_states: ClientStates,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) launch: Option<AgentLaunch>,
    /// On an agent's machine, the server that decides for this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<Server>,
    /// On a server, the name of the token that opened this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
}

impl StoredSession {
    /// Returns `true` if this is a run whose check passed with the boundaries intact.
    pub(crate) fn has_passed(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.progress.phase == Phase::Passed)
    }
}
