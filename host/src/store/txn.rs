//! A transaction on one stored session. Its decisions are committed atomically.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use fusebox_core::engine::{PolicyStates, Wasm, sha256};
use fusebox_core::event::{Event, Finding, Kind, SessionStart};
use fusebox_core::ledger::Ledger;
use fusebox_core::pipeline::{
    Exception, Halt, Input, Intervention, Pipeline, Processed, SessionState, Workspace,
};
use jiff::Timestamp;

use super::record::Record;
use super::save::save;
use super::session::SessionRecord;
use super::snapshot::ConfigSnapshot;
use crate::journal::{Journal, SessionKey, SessionLock, Transaction};

/// Exclusive access to one session. Nothing is stored until [`Self::commit`].
pub(crate) struct SessionTxn<'a> {
    pub(crate) journal: &'a Journal,
    /// This is `None` only during [`Self::unlocked`].
    lock: Option<SessionLock>,
    pub(crate) session: SessionRecord,
    /// The policies' states as they are stored, so that only the changed ones are written.
    stored_policies: PolicyStates,
    records: Vec<Record>,
    is_config_recorded: bool,
    /// A configuration that is new to the session, as JSON, and its components.
    new_config: Option<(Vec<u8>, Vec<Arc<Wasm>>)>,
}

impl<'a> SessionTxn<'a> {
    /// Waits for the session's lock. `workspace` is called only if the session is new.
    pub(crate) fn open(
        journal: &'a Journal,
        key: &SessionKey,
        workspace: impl FnOnce() -> anyhow::Result<PathBuf>,
    ) -> anyhow::Result<Self> {
        let (lock, now) = (journal.lock_session(key)?, Timestamp::now());
        let mut session = match journal.session(key)? {
            Some(session) => session,
            None => SessionRecord::new(key.clone(), &workspace()?, now),
        };
        session.updated = now;
        session.state.may_expire |= session.id.is_none();
        let stored_policies =
            session.id.map(|id| journal.policy_states(id)).transpose()?.unwrap_or_default();
        session.state.pipeline.policies.clone_from(&stored_policies);
        session.state.pipeline.ledger = Some(Arc::new(Ledger::with_store(journal.clone())));
        Ok(Self {
            journal,
            lock: Some(lock),
            session,
            stored_policies,
            records: Vec::new(),
            is_config_recorded: false,
            new_config: None,
        })
    }

    /// Opens a session that must already exist.
    pub(crate) fn reopen(journal: &'a Journal, key: &SessionKey) -> anyhow::Result<Self> {
        Self::open(journal, key, || anyhow::bail!("the {key} is no longer in the journal"))
    }

    /// Returns the time at which the lock was taken, which is the time of the transaction's events.
    pub(crate) fn now(&self) -> Timestamp {
        self.session.updated
    }

    pub(crate) fn state(&self) -> &SessionState {
        &self.session.state.pipeline
    }

    pub(crate) fn state_mut(&mut self) -> &mut SessionState {
        &mut self.session.state.pipeline
    }

    /// Makes sure that a new session begins with a `session-start` event.
    ///
    /// The client may not send one, because the hooks can be installed in the middle of a session.
    pub(crate) fn prepare_events(&self, mut events: Vec<Event>) -> Vec<Event> {
        if self.session.id.is_none() {
            let sent = events.iter().position(|event| matches!(event.kind, Kind::SessionStart(_)));
            let start = if let Some(index) = sent {
                events.remove(index)
            } else {
                // Without a context, the start would be judged by another user's counters.
                let mut start = Event::from(Kind::SessionStart(SessionStart::default()));
                start.context = events.first().and_then(|event| event.context.clone());
                start
            };
            events.insert(0, start);
        }
        events
    }

    /// Runs an input through the pipeline, and records its decisions.
    pub(crate) fn process(
        &mut self,
        pipeline: &Pipeline,
        workspace: &mut dyn Workspace,
        input: Input<'_>,
    ) -> anyhow::Result<Processed> {
        self.record_config(pipeline)?;
        let processed = pipeline.process(self.state_mut(), workspace, input)?;
        self.records.extend(processed.evaluations.iter().map(Record::from));
        Ok(processed)
    }

    /// Applies an intervention's record to the session, and keeps it if it has an effect.
    pub(crate) fn intervene(&mut self, record: Record) {
        if record.intervention().is_some_and(|change| self.state_mut().apply(change)) {
            self.records.push(record);
        }
    }

    pub(crate) fn set_permanent_approvals(
        &mut self,
        pipeline: &Pipeline,
        findings: Vec<Finding>,
    ) -> anyhow::Result<()> {
        // An audit judges the approvals by the configuration that comes before them.
        if !findings.is_empty() {
            self.record_config(pipeline)?;
        }
        self.intervene(Record::PermanentApprovals { findings });
        Ok(())
    }

    /// Gives the session those of its owner's exceptions that can apply in its repository.
    pub(crate) fn set_exceptions(&mut self, mut exceptions: Vec<Exception>) {
        // A new session's repository is not known until its first event.
        let (remote, is_new) =
            (self.state().context().remote.as_deref(), self.session.id.is_none());
        exceptions.retain(|own| own.expires > self.now() && (is_new || own.applies_in(remote)));
        self.intervene(Record::Exceptions { exceptions });
    }

    /// Keeps a record that does not change the session.
    pub(crate) fn record(&mut self, record: Record) {
        self.records.push(record);
    }

    /// Halts the session for a reason of the host's own, unless it is already halted.
    pub(crate) fn halt(&mut self, halt: Halt) {
        self.intervene(Record::Halt { findings: halt.findings, cause: Some(halt.cause) });
    }

    /// Ends the halt if it is only a pause.
    pub(crate) fn unpause(&mut self) {
        if self.state_mut().apply(Intervention::Unpause) {
            self.records.push(Record::Resume { project: None, by: None });
        }
    }

    /// Commits, releases the lock during slow work, and then reads the session again.
    pub(crate) fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> anyhow::Result<T> {
        self.save(|_, _| Ok(()))?;
        let outcome = work();
        *self = Self::reopen(self.journal, &self.session.key)?;
        Ok(outcome)
    }

    /// Discards the transaction after an error. Only a failed scan is stored, so that reports do
    /// not say that nothing changed.
    pub(crate) fn roll_back(self) -> anyhow::Result<()> {
        let scan = self.state().failed_scan().filter(|_| self.session.id.is_some()).cloned();
        let (journal, key) = (self.journal, self.session.key.clone());
        drop(self);
        let Some(scan) = scan else { return Ok(()) };
        let mut txn = Self::reopen(journal, &key)?;
        txn.state_mut().record_failed_scan(scan);
        txn.commit().map(drop)
    }

    pub(crate) fn commit(self) -> anyhow::Result<SessionRecord> {
        self.commit_with(|_, _| Ok(()))
    }

    /// Commits, and calls `more` with the session's id inside the same database transaction.
    pub(crate) fn commit_with(
        mut self,
        more: impl FnOnce(&Transaction, i64) -> anyhow::Result<()>,
    ) -> anyhow::Result<SessionRecord> {
        self.save(more).map(|()| self.session)
    }

    /// Records the pipeline's configuration, if it is not the one that the session last used.
    fn record_config(&mut self, pipeline: &Pipeline) -> anyhow::Result<()> {
        if std::mem::replace(&mut self.is_config_recorded, true) {
            return Ok(());
        }
        let (stored, stamp) = (&mut self.session.state, pipeline.stamp()?);
        if stored.configuration_stamp != stamp {
            let json = serde_json::to_vec(&ConfigSnapshot::from_pipeline(pipeline))?;
            (stored.configuration, stored.configuration_stamp) = (sha256(&json), stamp.to_owned());
            stored.server = pipeline.settings().server.clone().filter(|_| pipeline.is_remote());
            stored.approver_policies = pipeline.settings().approver_policies();
            self.records.push(Record::Configuration { digest: stored.configuration.clone() });
            let components = pipeline.policies().map(|policy| Arc::clone(&policy.wasm)).collect();
            self.new_config = Some((json, components));
        }
        Ok(())
    }

    fn save(
        &mut self,
        more: impl FnOnce(&Transaction, i64) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (lock, now) = (self.lock.take().context("the session is not locked")?, self.now());
        let updates = self.state_mut().ledger.take().map(|ledger| ledger.take_updates());
        save(
            self.journal,
            &mut self.session,
            &lock,
            (now, &self.records),
            |commit, session, id| {
                commit.save_policy_states(
                    id,
                    &self.stored_policies,
                    &session.state.pipeline.policies,
                )?;
                if let Some((json, components)) = &self.new_config {
                    commit.store_blob(id, &session.state.configuration, || Ok(json.into()))?;
                    for wasm in components {
                        commit.store_blob(id, &wasm.digest, || wasm.bytes())?;
                    }
                }
                more(commit, id)?;
                // This comes last, because it takes a lock that all sessions share.
                commit.update_ledger(&updates.unwrap_or_default(), now)
            },
        )?;
        tracing::debug!(records = self.records.len(), "committed");
        Ok(())
    }
}
