//! One process's turn with a journalled session: all that it judges is kept together, or not at all.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;

use super::{Control, Halt};
use super::{Guard, Judged, Judges, Record, Row};
use crate::engine::{Memories, Wasm, Workspace, sha256};
use crate::event::{Event, Kind, SessionStart};
use crate::journal::{Commit, Journal, Lease, SessionKey};

pub(crate) struct Sitting<'a> {
    pub(super) journal: &'a Journal,
    /// There is none only while the sitting is adjourned.
    lease: Option<Lease>,
    pub(crate) session: Row,
    memories: Memories,
    saved_memories: Memories,
    records: Vec<Record>,
    /// A configuration that is new to the session, and its components.
    new_judges: Option<(Vec<u8>, Vec<Arc<Wasm>>)>,
}

impl<'a> Sitting<'a> {
    /// Waits for the session to be free. `workspace` is asked only if the session is new.
    pub(crate) fn open(
        journal: &'a Journal,
        key: &SessionKey,
        workspace: impl FnOnce() -> anyhow::Result<PathBuf>,
    ) -> anyhow::Result<Self> {
        let (lease, now) = (journal.lease(key)?, Timestamp::now());
        let mut session = match journal.session(key)? {
            Some(session) => session,
            None => Row::new(key.clone(), &workspace()?, now),
        };
        session.updated = now;
        let memories = session.id.map(|id| journal.memories(id)).transpose()?.unwrap_or_default();
        Ok(Self {
            journal,
            lease: Some(lease),
            session,
            saved_memories: memories.clone(),
            memories,
            records: Vec::new(),
            new_judges: None,
        })
    }

    /// The same, for a session that has to be there.
    pub(crate) fn reopen(journal: &'a Journal, key: &SessionKey) -> anyhow::Result<Self> {
        Self::open(journal, key, || anyhow::bail!("the journal no longer has the {key}"))
    }

    pub(crate) fn control(&mut self) -> &mut Control {
        &mut self.session.state.core.control
    }

    /// Whether a person has lifted a halt, and the policies have yet to be told.
    pub(crate) fn is_resuming(&self) -> bool {
        self.session.state.is_resuming
    }

    /// Takes up the guard's configuration, and puts before these events what the policies have to hear first.
    pub(crate) fn agenda(
        &mut self,
        guard: &Guard,
        mut events: Vec<Event>,
    ) -> anyhow::Result<Vec<Event>> {
        self.take_up(guard)?;
        if mem::take(&mut self.session.state.is_resuming) {
            events.insert(0, Kind::Resume.into());
        }
        // Hooks may have been installed after the session began, and it has to begin with a start.
        if self.session.id.is_none() {
            let stated =
                events.iter().position(|event| matches!(event.kind, Kind::SessionStart(_)));
            let start = stated.map_or_else(
                || Kind::SessionStart(SessionStart::default()).into(),
                |index| events.remove(index),
            );
            events.insert(0, start);
        }
        Ok(events)
    }

    fn take_up(&mut self, guard: &Guard) -> anyhow::Result<()> {
        let (state, stamp) = (&mut self.session.state, Judges::stamp(guard)?);
        if state.configuration_stamp != stamp {
            let json = serde_json::to_vec(&Judges::of(guard))?;
            (state.configuration, state.configuration_stamp) = (sha256(&json), stamp);
            state.server = guard.remote.as_ref().map(|remote| remote.server.clone());
            self.records.push(Record::Configuration { digest: state.configuration.clone() });
            self.new_judges = Some((
                json,
                guard
                    .engine
                    .policies()
                    .iter()
                    .map(|policy| Arc::clone(&policy.spec().wasm))
                    .collect(),
            ));
        }
        Ok(())
    }

    /// Judges an event whose own facts are complete, and the events that it implies.
    pub(crate) fn judge(&mut self, guard: &Guard, event: Event) -> anyhow::Result<Vec<Judged>> {
        let workspace = Workspace::Folder(self.session.workspace.as_ref());
        let all = match &guard.remote {
            Some(remote) => remote.judge(guard, &mut self.session, event)?,
            None => guard.judge(&mut self.session.state.core, &mut self.memories, event, workspace),
        };
        self.records.extend(all.iter().map(Record::from));
        Ok(all)
    }

    pub(crate) fn note(&mut self, record: Record) {
        self.records.push(record);
    }

    /// Halts the session for a reason of the host's own, unless it is halted already.
    pub(crate) fn halt(&mut self, halt: Halt) {
        if self.control().halt.is_none() {
            self.note(Record::Halt { findings: halt.findings.clone() });
            (self.control().halt, self.session.state.is_halt_the_servers) = (Some(halt), false);
        }
    }

    /// Whether this halt is news to a person. After this it no longer is.
    pub(crate) fn announce(&mut self, halt: Option<&Halt>) -> bool {
        !mem::replace(&mut self.session.state.is_halt_announced, halt.is_some()) && halt.is_some()
    }

    /// Commits, lets others have the session during slow work, and reads it afresh.
    pub(super) fn adjourn<T>(&mut self, work: impl FnOnce() -> T) -> anyhow::Result<T> {
        self.save(|_, _| Ok(()))?;
        let outcome = work();
        *self = Self::reopen(self.journal, &self.session.key)?;
        Ok(outcome)
    }

    pub(crate) fn commit(self) -> anyhow::Result<Row> {
        self.commit_with(|_, _| Ok(()))
    }

    /// `more` writes in the same transaction, and is given the session's id.
    pub(super) fn commit_with(
        mut self,
        more: impl FnOnce(&Commit, i64) -> anyhow::Result<()>,
    ) -> anyhow::Result<Row> {
        self.save(more).map(|()| self.session)
    }

    fn save(
        &mut self,
        more: impl FnOnce(&Commit, i64) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (lease, now) =
            (self.lease.take().context("the session is not held")?, self.session.updated);
        self.journal.write(|commit| {
            let id = commit.save_session(&mut self.session, &lease, now, &self.records)?;
            commit.save_memories(id, &self.saved_memories, &self.memories)?;
            if let Some((json, components)) = &self.new_judges {
                commit.keep(id, &self.session.state.configuration, || Ok(json.into()))?;
                components
                    .iter()
                    .try_for_each(|wasm| commit.keep(id, &wasm.digest, || wasm.bytes()))?;
            }
            more(commit, id)
        })
    }
}
