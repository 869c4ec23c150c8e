//! A session as the journal stores it between events.

use fusebox_core::event::{Action, Finding, is_default};
use fusebox_core::pipeline::{ApprovalRequest, SessionState};
use fusebox_core::settings::Server;
use serde::{Deserialize, Serialize};

use super::index::SessionIndex;
use super::launch::AgentLaunch;
use super::outbox::Outbox;
use super::run::{Phase, Run};
use crate::agents::hook::{ClientStates, Cursors};
use crate::journal::{Activity, SessionRow};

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
    /// On a server, the person that this token belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) person: Option<String>,
    /// On a server, whether the machine has removed this session, so that its name is free again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_pruned_on_machine: bool,
    /// The policies whose questions only the organization's approvers can answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) approver_policies: Vec<String>,
    /// Whether the default retention applies. It does not to the sessions of version 0.1.0.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) may_expire: bool,
    /// `None` for a session from an earlier schema, until its records have been indexed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) index: Option<SessionIndex>,
}

impl StoredSession {
    /// Returns what the session was doing at its last event, or `None` if it was idle.
    pub(crate) fn activity(&self) -> Option<Activity> {
        let Some(index) = &self.index else { return Some(Activity::Unindexed) };
        if self.pipeline.halt().is_some() {
            Some(Activity::Halted)
        } else if self.has_passed() {
            None
        } else if self.pipeline.pending_approvals().any(ApprovalRequest::is_waiting) {
            Some(Activity::Waiting)
        } else {
            index.is_working.then_some(Activity::Running)
        }
    }

    pub(crate) fn needs_approver(&self, findings: &[Finding]) -> bool {
        let mut questions = findings.iter().filter(|finding| finding.action == Action::Ask);
        questions.any(|finding| self.approver_policies.contains(&finding.policy))
    }

    /// Returns `true` if this is a run whose check passed with the boundaries intact.
    pub(crate) fn has_passed(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.progress.phase == Phase::Passed)
    }
}
