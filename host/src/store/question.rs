//! A question in a server's inbox.

use fusebox_core::event::{Finding, SessionContext};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::session::SessionRecord;
use crate::journal::SessionKey;
use crate::remote::upload::Answer;

/// Its JSON is also an entry of `GET /v1/approvals`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) code: String,
    pub(crate) asked: Timestamp,
    /// The session's key on the server.
    pub(crate) session: SessionKey,
    /// The session's key on its machine, if that machine decides it.
    pub(crate) origin: Option<SessionKey>,
    /// The name of the credential.
    pub(crate) machine: Option<String>,
    /// The person that the credential belongs to.
    pub(crate) owner: Option<String>,
    /// The account that the machine reports.
    pub(crate) account: Option<String>,
    pub(crate) repository: Option<String>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<Answer>,
}

impl Question {
    pub(crate) fn new(
        session: &SessionRecord,
        code: String,
        findings: Vec<Finding>,
        call: Option<String>,
    ) -> Self {
        let SessionContext { user, remote, .. } = session.state.pipeline.context();
        Self {
            code,
            asked: session.updated,
            session: session.key.clone(),
            origin: None,
            machine: session.state.owner.clone(),
            owner: session.state.person.clone(),
            account: user.clone(),
            repository: remote.clone(),
            findings,
            call,
            answer: None,
        }
    }

    /// Lists the person, the machine and the repository, as far as they are known.
    pub(crate) fn asker(&self) -> String {
        let person = self.owner.as_deref().or(self.account.as_deref());
        let parts = [person, self.machine.as_deref(), self.repository.as_deref()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
