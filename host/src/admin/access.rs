//! Opens the journal for administration, and records changes in it.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;

use crate::agents::Process;
use crate::config::Home;
use crate::journal::{Journal, LogAction, LogEntry, SessionKey, SessionLock};
use crate::progress::Progress;
use crate::remote::ServerClient;
use crate::store::{self, Project, Record, SessionRecord};

#[derive(Debug, thiserror::Error)]
#[error("this session is decided on its own machine, so it can be changed only there")]
pub(crate) struct DecidedOnMachine;

#[derive(Debug, thiserror::Error)]
#[error(
    "this command loosens the guard, so it cannot be run from inside the {0}; run it in your own terminal"
)]
pub(crate) struct CalledByAgent(SessionKey);

/// Access to the journal for a user's commands.
pub(crate) struct Admin {
    pub(crate) home: Home,
    pub(crate) journal: Journal,
}

impl Admin {
    /// Opens the local journal for a command that only reads it or makes the guard stricter.
    pub(crate) fn open() -> anyhow::Result<Self> {
        Self::connect(None)
    }

    /// Opens the PostgreSQL journal at this URL, or the local journal if there is no URL.
    pub(crate) fn connect(database: Option<&str>) -> anyhow::Result<Self> {
        let home = Home::locate()?;
        Ok(Self { journal: Journal::connect(database, &home.state)?, home })
    }

    /// Opens the local journal for a command that loosens the guard. A guarded agent is refused.
    pub(crate) fn open_privileged() -> anyhow::Result<Self> {
        let admin = Self::open()?;
        if let Some(session) = admin.calling_session()? {
            bail!(CalledByAgent(session));
        }
        Ok(admin)
    }

    /// Returns the guarded session that has started this process, if there is one.
    pub(crate) fn calling_session(&self) -> anyhow::Result<Option<SessionKey>> {
        let session_of =
            |process: Process| self.journal.session_for_client(&process.identity()).transpose();
        Process::ancestors().find_map(session_of).transpose()
    }

    pub(super) fn change_project(
        &self,
        root: &Path,
        record: &Record,
        change: impl FnOnce(&mut Project),
    ) -> anyhow::Result<()> {
        self.journal.write(|commit| {
            commit.update_project(root, change)?;
            commit.append(record)?;
            let (action, message) = match record {
                Record::Stop { .. } => {
                    (LogAction::Stop, "every session in the project was stopped")
                }
                Record::Resume { .. } => (LogAction::Resume, "the project was resumed"),
                _ => return Ok(()),
            };
            let workspace = root.to_string_lossy().into_owned();
            commit.append_to_log(
                0,
                &[LogEntry::new(Timestamp::now(), workspace, action, message.to_owned())],
            )
        })
    }

    /// Locks a session, and applies the record that `decide` returns.
    ///
    /// Unlike an event, this does not count as activity in the session.
    pub(super) fn intervene(
        &self,
        key: &SessionKey,
        decide: impl FnOnce(&SessionRecord) -> anyhow::Result<Record>,
    ) -> anyhow::Result<()> {
        ensure!(!key.is_collected(), DecidedOnMachine);
        let (lock, mut session) = self.lock_session(key)?;
        let record = decide(&session)?;
        if let Some(intervention) = record.intervention() {
            session.state.pipeline.apply(intervention);
        }
        self.save_session(&mut session, &lock, &[record])
    }

    pub(super) fn lock_session(
        &self,
        key: &SessionKey,
    ) -> anyhow::Result<(SessionLock, SessionRecord)> {
        let lock = self.journal.lock_session(key)?;
        let session = self.journal.session(key)?;
        Ok((lock, session.with_context(|| format!("the {key} is no longer in the journal"))?))
    }

    pub(super) fn save_session(
        &self,
        session: &mut SessionRecord,
        lock: &SessionLock,
        records: &[Record],
    ) -> anyhow::Result<()> {
        store::save(&self.journal, session, lock, (Timestamp::now(), records), |_, _, _| Ok(()))
    }

    /// Adds the sessions from before an upgrade to the log and the totals. Returns an error for each
    /// one that is damaged, so that the others can still be read.
    pub(crate) fn complete_index(&self) -> anyhow::Result<Vec<anyhow::Error>> {
        let keys = self.journal.unindexed_sessions()?;
        let progress = Progress::bar("Indexing earlier sessions", keys.len());
        let index = |key| store::index_earlier_records(&self.journal, key).err();
        Ok(keys.iter().inspect(|_| progress.advance()).filter_map(index).collect())
    }
}

/// Repeats an operator's request on the server that decides for a session, if there is one.
pub(super) fn forward_to_server(session: &SessionRecord, route: &[&str]) -> anyhow::Result<()> {
    let mut server = session.state.server.iter();
    server.try_for_each(|server| ServerClient::for_operator(&server.url)?.send_admin(route))
}
