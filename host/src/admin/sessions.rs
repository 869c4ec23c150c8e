//! Stops, resumes and removes sessions.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use fusebox_core::event::{Event, Kind};
use fusebox_core::pipeline::{Halt, HaltCause, Input, RecordedWorkspace};
use jiff::{SignedDuration, Timestamp};

use super::access::{Admin, forward_to_server};
use crate::journal::SessionKey;
use crate::loader::{self, Workload};
use crate::store::{ConfigSnapshot, Record, SessionIndex, SessionRecord, SessionTxn};

/// A session that has been idle for longer than this is considered to be over.
pub(crate) const RECENT: SignedDuration = SignedDuration::from_hours(24);

/// Numbers of sessions.
impl Admin {
    /// Returns the session's own halt, or a halt for a stop on its project.
    pub(crate) fn halt_of(&self, session: &SessionRecord) -> anyhow::Result<Option<Halt>> {
        // A server's sessions belong to no project here, and a run that has passed is over.
        let is_stopped = !session.key.is_server_session()
            && !session.state.has_passed()
            && self.is_stopped(session.workspace.as_ref())?;
        Ok(session.state.pipeline.halt().cloned().or_else(|| is_stopped.then(Halt::stopped)))
    }

    /// Returns the recent sessions of the projects that contain this one, as with a submodule.
    pub(crate) fn enclosing_sessions(&self, root: &Path) -> anyhow::Result<Vec<SessionRecord>> {
        let (home, since) = (std::env::home_dir(), Timestamp::now() - RECENT);
        let mut sessions = Vec::new();
        for parent in root.ancestors().skip(1).take_while(|path| Some(*path) != home.as_deref()) {
            sessions.extend(self.journal.sessions_active_in(&parent.to_string_lossy(), since)?);
        }
        Ok(sessions)
    }

    pub(crate) fn stop_session(&self, key: &SessionKey, by: Option<&str>) -> anyhow::Result<()> {
        self.intervene(key, |_| Ok(Record::Stop { project: None, by: by.map(str::to_owned) }))
    }

    /// Ends the halt of the named session, or every stop and halt in the project if none is named.
    ///
    /// Returns whether the project itself was stopped, and the resumed sessions as they were before.
    pub(crate) fn resume(
        &self,
        root: &Path,
        name: Option<&str>,
    ) -> anyhow::Result<(bool, Vec<SessionRecord>)> {
        let (mut sessions, was_stopped) = if let Some(name) = name {
            let session: SessionRecord = self.journal.require_session(name)?;
            self.ensure_project_is_not_stopped(&session)?;
            (vec![session], false)
        } else {
            let mut sessions = self.enclosing_sessions(root)?;
            sessions.retain(|session| session.state.pipeline.is_stopped());
            sessions.extend(self.journal.sessions_under(&root.to_string_lossy())?);
            (sessions, self.resume_project(root)?)
        };
        sessions.retain(|session| session.state.pipeline.halt().is_some());
        sessions.iter().try_for_each(|session| self.resume_session(&session.key, None))?;
        Ok((was_stopped, sessions))
    }

    pub(crate) fn ensure_project_is_not_stopped(
        &self,
        session: &SessionRecord,
    ) -> anyhow::Result<()> {
        let projects = self.projects_above(session.workspace.as_ref())?;
        if let Some((root, _)) = projects.iter().find(|(_, project)| project.is_stopped) {
            bail!(
                "cannot resume one session, because all of {} is stopped; run `fusebox resume` there without a session",
                root.display()
            );
        }
        Ok(())
    }

    pub(crate) fn resume_session(&self, key: &SessionKey, by: Option<&str>) -> anyhow::Result<()> {
        let mut is_scripted = false;
        self.intervene(key, |session| {
            let state = &session.state.pipeline;
            if state.is_halted_on_server() {
                forward_to_server(session, &["sessions", &key.name, "resume"])?;
            }
            is_scripted = state.context().unattended
                && session.state.server.is_none()
                && state.halt().is_some_and(|halt| halt.cause == HaltCause::Policy);
            Ok(Record::Resume { project: None, by: by.map(str::to_owned) })
        })?;
        if is_scripted {
            self.report_resume(key)
                .with_context(|| format!("resumed the {key}, but cannot tell its policies"))?;
        }
        Ok(())
    }

    /// Tells the policies of a resume now, instead of at the session's next event.
    ///
    /// A script starts a new session each time, and the ledger could halt that one too.
    fn report_resume(&self, key: &SessionKey) -> anyhow::Result<()> {
        let mut txn = SessionTxn::reopen(&self.journal, key)?;
        let snapshot: Option<ConfigSnapshot> =
            self.journal.configuration(&txn.session.state.configuration)?;
        let component = |digest: &str| {
            self.journal.blob(digest)?.context("a component is missing from the journal")
        };
        let settings = snapshot
            .context("its configuration is missing from the journal")?
            .settings(|_, digest| component(digest))?;
        let pipeline = loader::local(settings, &self.home, Workload::Light)?;
        let event = Arc::new(Event::from(Kind::Resume).at(txn.now()));
        let input =
            Input::Recorded { event, reads: &BTreeMap::new(), ledger: None, load_faults: &[] };
        txn.process(&pipeline, &mut RecordedWorkspace::default(), input)?;
        txn.commit().map(drop)
    }

    /// Creates a halted session, calls `probe`, and removes the session again.
    pub(crate) fn with_halted_session<T>(
        &self,
        key: &SessionKey,
        workspace: &Path,
        halt: Halt,
        probe: impl FnOnce() -> T,
    ) -> anyhow::Result<T> {
        let mut txn = SessionTxn::open(&self.journal, key, || Ok(workspace.to_owned()))?;
        txn.session.state.index = Some(SessionIndex::excluded());
        txn.halt(halt);
        // Otherwise the probe would run the user's `on_halt` command.
        txn.state_mut().announce_halt(true);
        txn.commit()?;
        let outcome = probe();
        self.journal.remove(key, Timestamp::MAX).map(|_| outcome)
    }
}
