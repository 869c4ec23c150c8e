//! The dashboard's first page. Its cost does not depend on the size of the journal.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::budgets::{SharedBudget, shared_budgets};
use super::session::ListedSession;
use crate::admin::{Admin, RECENT};
use crate::journal::{Activity, Journal, Selection, SessionOrder, SessionScope};
use crate::report::stats::Stats;
use crate::store::{Question, SessionRecord};
use crate::workspace::LONGEST_CALL;

const PAGE_SIZE: u32 = 25;
/// The page says that there are more if it gets this many.
const MAX_WITH_ACTIVITY: u32 = 21;
const MAX_QUESTIONS: u32 = 200;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct OverviewQuery {
    sort: SessionOrder,
    ascending: bool,
    /// The first page is 0.
    page: u32,
}

#[derive(Serialize)]
pub(crate) struct Overview {
    waiting: Vec<ListedSession>,
    halted: Vec<ListedSession>,
    running: Vec<ListedSession>,
    sessions: Vec<ListedSession>,
    has_more: bool,
    stats: Stats,
    budgets: Vec<SharedBudget>,
    /// The number of machines with each version of their bundle.
    versions: BTreeMap<String, i64>,
}

impl Overview {
    pub(crate) fn load(
        admin: &Admin,
        query: OverviewQuery,
        only_served: bool,
    ) -> anyhow::Result<Self> {
        let (journal, now) = (&admin.journal, Timestamp::now());
        let scope = if only_served { SessionScope::Served } else { SessionScope::All };
        let list = |sessions: Vec<SessionRecord>| -> anyhow::Result<Vec<_>> {
            sessions.into_iter().map(|session| ListedSession::new(admin, session)).collect()
        };
        let with_activity = |activity, age| {
            list(journal.sessions_with_activity(scope, activity, now - age, MAX_WITH_ACTIVITY)?)
        };

        let offset = query.page.saturating_mul(PAGE_SIZE);
        let mut sessions =
            journal.sessions_in_order(scope, query.sort, query.ascending, PAGE_SIZE + 1, offset)?;
        let has_more = sessions.len() > PAGE_SIZE as usize;
        sessions.truncate(PAGE_SIZE as usize);
        let latest =
            journal.sessions_in_order(scope, SessionOrder::Updated, false, PAGE_SIZE, 0)?;
        let mut waiting = with_activity(Activity::Waiting, RECENT)?;
        let mut running = with_activity(Activity::Running, LONGEST_CALL)?;
        let asking = asking_on_machines(journal)?;
        running.retain(|session| session.activity != Some(Activity::Waiting));
        waiting.extend(list(asking)?);
        let mut halted = Vec::new();
        for sessions in [&mut waiting, &mut running] {
            halted.extend(sessions.extract_if(.., |session| session.is_project_stopped));
        }
        halted.extend(with_activity(Activity::Halted, RECENT)?);
        Ok(Self {
            waiting,
            halted,
            running,
            sessions: list(sessions)?,
            has_more,
            stats: Stats::collect(journal, Selection { since: None, only_served })?,
            budgets: shared_budgets(journal, &latest, now)?,
            versions: journal.count_versions()?.into_iter().collect(),
        })
    }
}

/// Returns the collected sessions that have a question in the inbox.
fn asking_on_machines(journal: &Journal) -> anyhow::Result<Vec<SessionRecord>> {
    let open = journal.open_questions::<Question>(MAX_QUESTIONS, 0)?.into_iter();
    let mut seen = BTreeSet::new();
    let keys = open.filter(|(id, question)| question.origin.is_some() && seen.insert(*id));
    let keys = keys.take(MAX_WITH_ACTIVITY as usize);
    keys.filter_map(|(_, question)| journal.session(&question.session).transpose()).collect()
}
