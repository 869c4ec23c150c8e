//! Opens the journal for administration, and records changes in it.

use std::path::Path;

use anyhow::{Context, bail};
use jiff::Timestamp;

use crate::agents::Process;
use crate::config::Home;
use crate::journal::{Journal, SessionKey};
use crate::remote::ServerClient;
use crate::store::{Project, Record, SessionRecord};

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
        for ancestor in Process::ancestors() {
            if let Some(session) = admin.journal.session_for_client(&ancestor.identity())? {
                bail!(
                    "this command loosens the guard, so it cannot be run from inside the {session}; run it in your own terminal"
                );
            }
        }
        Ok(admin)
    }

    pub(super) fn change_project(
        &self,
        root: &Path,
        record: &Record,
        change: impl FnOnce(&mut Project),
    ) -> anyhow::Result<()> {
        self.journal.write(|commit| {
            commit.update_project(root, change)?;
            commit.append(record)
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
        let lock = self.journal.lock_session(key)?;
        let session = self.journal.session(key)?;
        let mut session: SessionRecord =
            session.with_context(|| format!("the {key} is no longer in the journal"))?;
        let record = decide(&session)?;
        if let Some(intervention) = record.intervention() {
            session.state.pipeline.apply(intervention);
        }
        self.journal.write(|commit| {
            commit.save_session(&mut session, &lock, Timestamp::now(), &[record]).map(drop)
        })
    }
}

/// Repeats an operator's request on the server that decides for a session, if there is one.
pub(super) fn forward_to_server(session: &SessionRecord, route: &[&str]) -> anyhow::Result<()> {
    let mut server = session.state.server.iter();
    server.try_for_each(|server| ServerClient::for_operator(server)?.send_admin(route))
}
