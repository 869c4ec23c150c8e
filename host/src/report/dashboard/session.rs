//! One session as the dashboard shows it, in a list or on its own page.

use fusebox_core::event::Finding;
use fusebox_core::facts::disk::checkpoints::{Checkpoint, History};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::admin::Admin;
use crate::journal::Activity;
use crate::report::html::SessionPage;
use crate::report::status::SessionStatus;
use crate::store::{self, SessionRecord};
use crate::workspace::{LONGEST_CALL, histories};

const MAX_CHECKPOINTS: usize = 200;

#[derive(Serialize)]
pub(super) struct ListedSession {
    #[serde(flatten)]
    status: SessionStatus,
    workspace: String,
    title: String,
    pub(super) activity: Option<Activity>,
    /// The machine that decides the session, if it has been collected from one.
    machine: Option<String>,
    is_run: bool,
    /// Whether the whole project is stopped, which only a command can end.
    pub(super) is_project_stopped: bool,
    interruptions: i64,
    last_error: Option<String>,
    questions: Vec<Question>,
}

#[derive(Serialize)]
struct Question {
    code: String,
    findings: Vec<Finding>,
    call: Option<String>,
    /// Whether the client is asking too. Its prompt stays open whatever happens in the dashboard.
    in_client: bool,
}

impl ListedSession {
    pub(super) fn new(admin: &Admin, session: SessionRecord) -> anyhow::Result<Self> {
        let state = &session.state;
        // A client that is killed does not report it.
        let is_silent = Timestamp::now().duration_since(session.updated) > LONGEST_CALL;
        let waiting = state.pipeline.pending_approvals().filter(|request| request.is_waiting());
        let questions = waiting.map(|request| Question {
            code: request.code.clone(),
            findings: request.findings.clone(),
            call: request
                .findings
                .iter()
                .find_map(|finding| state.index.as_ref()?.call_of(finding))
                .map(str::to_owned),
            in_client: request.prompted_call().is_some(),
        });
        let mut questions: Vec<_> = questions.collect();
        let mut activity = state.activity().filter(|&own| own != Activity::Running || !is_silent);
        if let Some(id) = session.id.filter(|_| session.key.is_collected()) {
            for (_, store::Question { code, findings, call, .. }) in
                admin.journal.open_questions_in(id)?
            {
                questions.push(Question { code, findings, call, in_client: false });
                activity = Some(Activity::Waiting);
            }
        }
        Ok(Self {
            workspace: session.workspace.clone(),
            title: state.index.as_ref().map(|index| index.title.clone()).unwrap_or_default(),
            activity,
            machine: state.owner.clone().filter(|_| session.key.is_collected()),
            is_run: state.run.is_some(),
            is_project_stopped: !session.key.is_server_session()
                && admin.is_stopped(session.workspace.as_ref())?,
            interruptions: state.index.as_ref().map_or(0, |index| index.interruptions),
            last_error: state.pipeline.rounds().last_error.clone(),
            questions,
            status: SessionStatus::new(session, admin)?,
        })
    }
}

/// What the page already has of a session.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Known {
    version: Option<String>,
    /// The number of entries in the timeline.
    settled: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct LiveSession {
    listed: ListedSession,
    version: String,
    /// This is `None` if the version is the known one.
    details: Option<Details>,
}

#[derive(Serialize)]
struct Details {
    /// Its timeline leaves out the known entries.
    page: SessionPage,
    /// The number of entries in the whole timeline that will not change.
    settled: usize,
    /// The latest checkpoints, newest first.
    checkpoints: Vec<Checkpoint>,
}

impl LiveSession {
    pub(crate) fn load(
        admin: &Admin,
        session: SessionRecord,
        known: &Known,
    ) -> anyhow::Result<Self> {
        // A stop of the whole project adds no record to the session.
        let version = format!("{}-{}", session.head.hash, admin.halt_of(&session)?.is_some());
        let details = if known.version.as_ref() == Some(&version) {
            None
        } else {
            let mut page = SessionPage::from_session(admin, &session)?;
            let settled = page.timeline.skip(known.settled.unwrap_or(0));
            let histories = histories(&admin.journal, &session)?;
            let mut checkpoints: Vec<_> = histories.iter().flat_map(History::checkpoints).collect();
            checkpoints.sort_by_key(|checkpoint| checkpoint.time);
            let checkpoints = checkpoints.into_iter().rev().take(MAX_CHECKPOINTS).collect();
            Some(Details { page, settled, checkpoints })
        };
        Ok(Self { listed: ListedSession::new(admin, session)?, version, details })
    }
}
