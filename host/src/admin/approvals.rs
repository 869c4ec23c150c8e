//! Approves a pending question by its code.

use anyhow::Context;
use fusebox_core::event::Finding;

use super::access::{Admin, forward_to_server};
use crate::journal::SessionKey;
use crate::store::{Record, SessionRecord};

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing is waiting for the code `{0}`, or it is already approved; run `fusebox status` to list the pending approvals"
)]
pub(crate) struct UnknownCode(String);

impl Admin {
    /// Approves the question with this code, and returns its session and findings.
    ///
    /// If `agent` is given, only that agent's sessions are searched.
    pub(crate) fn approve(
        &self,
        code: &str,
        agent: Option<&str>,
        by: Option<&str>,
    ) -> anyhow::Result<(SessionKey, Vec<Finding>)> {
        let code = code.trim().to_ascii_lowercase();
        let request_in = |session: &SessionRecord| {
            session.state.pipeline.pending_approvals().find(|request| request.code == code).cloned()
        };
        let key = self
            .journal
            .sessions_containing(&code)?
            .into_iter()
            .filter(|session| agent.is_none_or(|agent| agent == session.key.agent))
            .filter(|session| request_in(session).is_some())
            .min_by_key(|session| session.key.is_server_session())
            .with_context(|| UnknownCode(code.clone()))?
            .key;
        let mut approved = Vec::new();
        self.intervene(&key, |session| {
            let request = request_in(session).with_context(|| UnknownCode(code.clone()))?;
            forward_to_server(session, &["approvals", &code])?;
            approved.clone_from(&request.findings);
            Ok(Record::approval(request, false, by))
        })?;
        Ok((key, approved))
    }
}
