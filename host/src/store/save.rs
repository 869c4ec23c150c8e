//! Saves a session together with everything that is derived from its records.

use std::mem;

use anyhow::Context;
use jiff::Timestamp;
use serde::de::IgnoredAny;

use super::index::{Indexer, Owner, SessionIndex, amount};
use super::record::Record;
use super::session::SessionRecord;
use crate::journal::{
    Activity, Journal, Link, SessionKey, SessionLock, SessionSummary, Transaction,
};

/// Saves a session and its new records. `more` is called with the session's id in the same
/// transaction.
pub(crate) fn save(
    journal: &Journal,
    session: &mut SessionRecord,
    lock: &SessionLock,
    (time, records): (Timestamp, &[Record]),
    more: impl FnOnce(&Transaction, &SessionRecord, i64) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut indexer = match session.id {
        None => Some(start_index(journal, session)?),
        Some(_) => session.state.index.take().map(|index| Indexer::new(index, owner(session))),
    };
    if let Some(indexer) = &mut indexer {
        for record in records {
            indexer.add(record, time);
        }
    }
    write(journal, session, lock, (time, records), indexer, more)
}

/// Indexes all the records of a session that an earlier version of Fusebox has stored.
pub(crate) fn index_earlier_records(journal: &Journal, key: &SessionKey) -> anyhow::Result<()> {
    let index = || {
        let lock = journal.lock_session(key)?;
        // Another process may have indexed or removed the session in the meantime.
        let session: Option<SessionRecord> = journal.session(key)?;
        let Some(mut session) = session.filter(|session| session.state.index.is_none()) else {
            return Ok(());
        };
        let mut indexer = start_index(journal, &mut session)?;
        journal
            .read_records(session.id, |link: Link<Record>| indexer.add(&link.record, link.time))?;
        write(
            journal,
            &mut session,
            &lock,
            (Timestamp::now(), &[]),
            Some(indexer),
            |_, _, _| Ok(()),
        )
    };
    index().with_context(|| format!("cannot index the {key}, so it is left out"))
}

pub(super) fn start_index(
    journal: &Journal,
    session: &mut SessionRecord,
) -> anyhow::Result<Indexer> {
    // If hooks and their server share a journal, the server's copy of the session is counted.
    let served =
        SessionKey { agent: SessionKey::SERVER_AGENT.to_owned(), name: session.key.name.clone() };
    let is_copy =
        session.state.server.is_some() && journal.session::<IgnoredAny>(&served)?.is_some();
    let index = session.state.index.take().or(is_copy.then(SessionIndex::excluded));
    let mut indexer = Indexer::new(index.unwrap_or_default(), owner(session));
    indexer.count_session(session.started);
    Ok(indexer)
}

pub(super) fn owner(session: &SessionRecord) -> Owner {
    let context = session.state.pipeline.context();
    let client =
        session.state.run.as_ref().and_then(|run| run.client).map(|client| client.to_string());
    Owner {
        key: session.key.clone(),
        workspace: session.workspace.clone(),
        project: context.remote.clone().unwrap_or_else(|| session.workspace.clone()),
        client: client.or(context.agent.clone()).unwrap_or_else(|| session.key.agent.clone()),
    }
}

fn write(
    journal: &Journal,
    session: &mut SessionRecord,
    lock: &SessionLock,
    (time, records): (Timestamp, &[Record]),
    indexer: Option<Indexer>,
    more: impl FnOnce(&Transaction, &SessionRecord, i64) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let derived = Derived::new(session, indexer);
    let bodies = records.iter().map(|record| session.head.extend(time, record));
    let bodies = bodies.collect::<Result<Vec<_>, _>>()?;
    journal.write(|commit| {
        let id = commit.save_session(session, &derived.summary, lock, &bodies)?;
        if session.key.is_server_session() {
            let mut answered = records.iter().filter_map(Record::answered_code);
            answered.try_for_each(|code| commit.remove_question((id, code)))?;
        }
        more(commit, session, id)?;
        derived.save(commit, session, id)
    })
}

/// What a session's new records add to the lists, the log and the totals.
pub(super) struct Derived {
    pub(super) summary: SessionSummary,
    /// This is `None` if the session is not indexed, or is left out of the totals.
    indexer: Option<Indexer>,
}

impl Derived {
    /// Also returns the indexer's state to the session.
    pub(super) fn new(session: &mut SessionRecord, indexer: Option<Indexer>) -> Self {
        let indexer = indexer.and_then(|mut indexer| {
            indexer.apply_reported_total(session.state.pipeline.usage());
            let index = session.state.index.insert(mem::take(&mut indexer.index));
            (!index.is_excluded).then_some(indexer)
        });
        let index = session.state.index.as_ref();
        let summary = SessionSummary {
            activity: session.state.activity().map(Activity::as_str),
            calls: amount(session.state.pipeline.usage().tool_calls()),
            micro_usd: index.map_or(0, |index| index.micro_usd),
            interruptions: index.map_or(0, |index| index.interruptions),
        };
        Self { summary, indexer }
    }

    /// Call this last, because it takes a lock that all sessions share.
    pub(super) fn save(
        &self,
        commit: &Transaction,
        session: &SessionRecord,
        id: i64,
    ) -> anyhow::Result<()> {
        let Some(Indexer { log, counted, spend, .. }) = &self.indexer else { return Ok(()) };
        commit.append_to_log(id, log)?;
        commit.add_to_totals(session.key.is_server_session(), spend, counted)
    }
}
