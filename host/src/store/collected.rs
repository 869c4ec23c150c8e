//! A server's copy of a chain that a machine uploads, with the state that lists and reports show.

use std::collections::HashSet;
use std::path::Path;

use fusebox_core::event::Kind;
use jiff::Timestamp;

use super::index::{Indexer, SessionIndex};
use super::machine::FlagKind;
use super::record::Record;
use super::save::{Derived, owner, start_index};
use super::session::SessionRecord;
use crate::journal::{ChainHead, Journal, Link, LinkHeader, SessionKey, SessionLock, Transaction};

pub(crate) struct CollectedSession {
    pub(crate) session: SessionRecord,
    bodies: Vec<String>,
    /// The hashes of all its records. They are read only when a record may have arrived before.
    hashes: Option<HashSet<String>>,
    /// The new records of the types that this version knows.
    pub(crate) records: Vec<Link<Record>>,
    derived: Option<Derived>,
    /// The end of the records that the server has pruned, until another record is added.
    pruned: Option<ChainHead>,
}

impl CollectedSession {
    /// Opens the copy of a chain from the journal `source`. The caller must have locked that journal.
    pub(crate) fn open(
        journal: &Journal,
        source: &str,
        origin: Option<&SessionKey>,
    ) -> anyhow::Result<Self> {
        let key = SessionKey::collected(source, origin);
        let session = journal.session(&key)?.unwrap_or_else(|| {
            let mut session = SessionRecord::new(key, Path::new(""), Timestamp::now());
            session.head = ChainHead::start(origin);
            session.state.index = origin.is_none().then(SessionIndex::excluded);
            session
        });
        let pruned =
            session.id.is_none().then(|| journal.pruned_head(&session.key)).transpose()?.flatten();
        Ok(Self {
            session,
            bodies: Vec::new(),
            hashes: None,
            records: Vec::new(),
            derived: None,
            pruned,
        })
    }

    pub(crate) fn is_pruned(&self) -> bool {
        self.pruned.is_some()
    }

    pub(crate) fn is_known(&self) -> bool {
        self.session.id.is_some() || self.is_pruned()
    }

    /// Returns `true` if exactly this record has been stored before.
    pub(crate) fn has(
        &mut self,
        journal: &Journal,
        link: &LinkHeader,
        body: &str,
    ) -> anyhow::Result<bool> {
        // A first record starts the session again, after its machine has pruned it too.
        if self.pruned.as_ref().is_some_and(|pruned| (2..=pruned.length).contains(&link.number)) {
            return Ok(true);
        }
        if self.hashes.is_none() && link.number <= self.session.head.length {
            let stored = self.session.id.map(|id| journal.bodies(id)).transpose()?;
            let new = self.bodies.iter().map(String::as_bytes);
            let all = stored.iter().flatten().map(Vec::as_slice).chain(new);
            let hash =
                |body| Some(serde_json::from_slice::<LinkHeader>(body).ok()?.original_hash(body));
            self.hashes = Some(all.filter_map(hash).collect());
        }
        let mut hashes = self.hashes.iter();
        Ok(hashes.any(|hashes| hashes.contains(&link.original_hash(body.as_bytes()))))
    }

    /// Appends a record, and describes how it fails to continue the chain, if it does.
    ///
    /// Such a record is stored too, so that nothing is lost and an audit finds the break.
    pub(crate) fn append(&mut self, link: &LinkHeader, body: &str) -> Option<(FlagKind, String)> {
        let next = ChainHead { length: link.number, hash: link.original_hash(body.as_bytes()) };
        if let Some(hashes) = &mut self.hashes {
            hashes.insert(next.hash.clone());
        }
        self.bodies.push(body.to_owned());
        if let Some(pruned) = self.pruned.take().filter(|_| link.number > 1) {
            self.session.head = pruned;
        }
        let ChainHead { length, hash } = std::mem::replace(&mut self.session.head, next);
        let number = link.number;
        if number > length.saturating_add(1) {
            let detail = format!("record {number} follows record {length}");
            return Some((FlagKind::Gap, detail));
        }
        let detail =
            || format!("record {number} does not continue the {length} that arrived before");
        (number <= length || link.previous != hash).then(|| (FlagKind::Rewritten, detail()))
    }

    /// Applies a record to the state, without running any policy.
    pub(crate) fn follow(&mut self, link: Link<Record>) {
        let session = &mut self.session;
        // A machine's clock can be wrong, but its sessions must not stay at the top of every list.
        session.updated = link.time.clamp(Timestamp::UNIX_EPOCH, Timestamp::now());
        session.started = session.started.min(session.updated);
        match &link.record {
            Record::Decision { event, decision, action, .. } => {
                if let (Kind::SessionStart(start), None) = (&event.kind, session.id) {
                    session.workspace = start.workspace.as_deref().unwrap_or("").replace('\0', "");
                }
                session.state.pipeline.follow(event, decision, *action);
            }
            Record::Configuration { digest } => {
                session.state.configuration = digest.replace('\0', "")
            }
            record => {
                if let Some(intervention) = record.intervention() {
                    session.state.pipeline.apply(intervention);
                }
            }
        }
        self.records.push(link);
    }

    /// Stores the new records, and returns the session's id.
    pub(crate) fn save_records(
        &mut self,
        journal: &Journal,
        commit: &Transaction,
        lock: &SessionLock,
    ) -> anyhow::Result<i64> {
        let session = &mut self.session;
        let mut indexer = match session.id {
            None => start_index(journal, session)?,
            Some(_) => Indexer::new(session.state.index.take().unwrap_or_default(), owner(session)),
        };
        for link in &self.records {
            indexer.add(&link.record, link.time);
        }
        let derived = self.derived.insert(Derived::new(session, Some(indexer)));
        commit.save_session(session, &derived.summary, lock, &self.bodies)
    }

    /// Adds the saved records to the log and the totals.
    pub(crate) fn save_totals(&self, commit: &Transaction) -> anyhow::Result<()> {
        let mut saved = self.derived.iter().zip(self.session.id);
        saved.try_for_each(|(derived, id)| derived.save(commit, &self.session, id))
    }
}
