//! Approves a question by its code, and manages a project's permanent approvals.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use fusebox_core::event::Finding;
use fusebox_core::pipeline::ApprovalRequest;
use jiff::Timestamp;

use super::access::{Admin, forward_to_server};
use crate::journal::SessionKey;
use crate::remote::upload::Answer;
use crate::store::{PermanentApproval, Record, SessionRecord, permanent_approvals};
use crate::{messages, trust};

/// Every hook reads a project's approvals.
const MAX_PERMANENT_APPROVALS: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error(
    "nothing is waiting for the code `{0}`, or it is already approved; run `fusebox status` to list the pending approvals, or `fusebox fleet inbox` for those on a server"
)]
pub(crate) struct UnknownCode(pub(crate) String);

/// How long an approval lasts in its session.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Span {
    /// One use for a destructive command, and the session for anything else.
    AsAsked,
    Session,
}

impl Admin {
    /// Approves the question with this code, and returns its session and findings.
    pub(crate) fn approve(
        &self,
        code: &str,
        span: Span,
    ) -> anyhow::Result<(SessionKey, Vec<Finding>)> {
        let code = code.trim().to_ascii_lowercase();
        let (session, _) = self.find_request(&code, span, |_| true)?;
        let approved = self.approve_in(&session.key, &code, span, None)?;
        Ok((session.key, approved))
    }

    /// Approves the question with this code in one session, and returns its findings.
    pub(crate) fn approve_in(
        &self,
        key: &SessionKey,
        code: &str,
        span: Span,
        by: Option<&str>,
    ) -> anyhow::Result<Vec<Finding>> {
        let mut approved = Vec::new();
        self.intervene(key, |session| {
            let request =
                request_in(session, code, span).with_context(|| UnknownCode(code.to_owned()))?;
            ensure!(
                !session.state.needs_approver(&request.findings),
                "only one of your organization's approvers can approve this; they have it in their inbox, with the code {code}"
            );
            let record = if span == Span::Session {
                forward_to_server(session, &["approvals", code, "session"])?;
                Record::approval_for_session(request, by)
            } else {
                forward_to_server(session, &["approvals", code])?;
                Record::approval(request, false, by)
            };
            approved = record.findings().to_vec();
            Ok(record)
        })?;
        Ok(approved)
    }

    /// Refuses the question with this code, so that its call is denied until the user's next prompt.
    #[cfg(feature = "server")]
    pub(crate) fn refuse_in(
        &self,
        key: &SessionKey,
        code: &str,
        by: Option<&str>,
    ) -> anyhow::Result<()> {
        self.intervene(key, |session| {
            let request = request_in(session, code, Span::AsAsked)
                .with_context(|| UnknownCode(code.to_owned()))?;
            forward_to_server(session, &["approvals", code, "refuse"])?;
            Ok(Record::refusal(request, false, by))
        })
    }

    /// Applies an approver's answer, unless its question is no longer pending.
    pub(crate) fn apply_answer(&self, answer: &Answer) -> anyhow::Result<()> {
        let lock = self.journal.lock_session(&answer.session)?;
        let Some(mut session) = self.journal.session(&answer.session)? else { return Ok(()) };
        let Some(request) = request_in(&session, &answer.code, Span::AsAsked) else {
            return Ok(());
        };
        let record = Record::answer(request, answer.choice, answer.by.as_deref());
        if let Some(intervention) = record.intervention() {
            session.state.pipeline.apply(intervention);
        }
        session.state.outbox.queue_notice(messages::answered(answer, record.findings()));
        self.save_session(&mut session, &lock, &[record])
    }

    /// Approves the question with this code for its whole project, and returns that project's root.
    pub(crate) fn approve_always(&self, code: &str) -> anyhow::Result<(PathBuf, Vec<Finding>)> {
        let (session, request) =
            self.find_request(&code.trim().to_ascii_lowercase(), Span::Session, |_| true)?;
        let root = PathBuf::from(&session.workspace);
        let projects = self.projects_above(&root)?;
        let (settings, _) = trust::active_settings(&self.journal, &self.home, &root, &projects)?;
        let is_beyond_reach = |finding: &&Finding| {
            session.state.server.is_some() || settings.is_required(&finding.policy)
        };
        if let Some(finding) = request.findings.iter().find(is_beyond_reach) {
            bail!(
                "your organization requires the policy `{}`, so its questions cannot be approved permanently; leave out `--always`",
                finding.policy
            );
        }
        let existing: usize = projects.iter().map(|(_, project)| project.approvals.len()).sum();
        ensure!(
            existing + request.findings.len() <= MAX_PERMANENT_APPROVALS,
            "a project can have at most {MAX_PERMANENT_APPROVALS} permanent approvals; revoke some with `fusebox approvals --revoke`, or change the policy's settings"
        );

        let (findings, now) = (request.findings.clone(), Timestamp::now());
        let record = Record::ApproveAlways { project: root.clone(), findings: findings.clone() };
        self.change_project(&root, &record, |project| {
            for new in findings.iter().map(|finding| PermanentApproval::new(finding.clone(), now)) {
                project.approvals.retain(|old| old.id != new.id);
                project.approvals.push(new);
            }
        })?;
        // The session's next hook would do this too, but until then it would seem to be waiting.
        let permanent = permanent_approvals(&self.projects_above(&root)?, &settings);
        self.intervene(&session.key, |_| Ok(Record::PermanentApprovals { findings: permanent }))?;
        Ok((root, findings))
    }

    /// Returns the permanent approvals that apply in a directory, each with its project.
    pub(crate) fn permanent_approvals(
        &self,
        directory: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, PermanentApproval)>> {
        let projects = self.projects_above(directory)?.into_iter();
        Ok(projects
            .flat_map(|(root, project)| {
                project.approvals.into_iter().map(move |approval| (root.clone(), approval))
            })
            .collect())
    }

    /// Revokes the permanent approval with this id, and returns its finding.
    pub(crate) fn revoke(&self, directory: &Path, id: &str) -> anyhow::Result<Finding> {
        let mut approvals = self.permanent_approvals(directory)?.into_iter();
        let (root, approval) = approvals.find(|(_, approval)| approval.id.eq_ignore_ascii_case(id.trim())).with_context(|| {
            format!("this project has no permanent approval `{id}`; run `fusebox approvals` to list them")
        })?;
        let record =
            Record::Revoke { project: root.clone(), findings: vec![approval.finding.clone()] };
        self.change_project(&root, &record, |project| {
            project.approvals.retain(|other| other.id != approval.id)
        })?;
        Ok(approval.finding)
    }

    pub(crate) fn find_request(
        &self,
        code: &str,
        span: Span,
        is_wanted: impl Fn(&SessionKey) -> bool,
    ) -> anyhow::Result<(SessionRecord, ApprovalRequest)> {
        let sessions = self.journal.sessions_containing(code)?.into_iter();
        sessions
            .filter(|session: &SessionRecord| is_wanted(&session.key))
            .filter_map(|session| {
                request_in(&session, code, span).map(|request| (session, request))
            })
            .min_by_key(|(session, _)| session.key.is_server_session())
            .with_context(|| UnknownCode(code.to_owned()))
    }
}

/// A question that has been answered can still be approved for longer.
fn request_in(session: &SessionRecord, code: &str, span: Span) -> Option<ApprovalRequest> {
    let state = &session.state.pipeline;
    let answered = state.answered_approvals().filter(|_| span == Span::Session);
    state.pending_approvals().chain(answered).find(|request| request.code == code).cloned()
}
