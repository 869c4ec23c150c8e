//! Opens a journal, and runs queries and transactions on it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use fusebox_core::facts::disk::checkpoints::Location;

use super::database::{self, Database, Parameter, Row, SessionLock};
use super::key::SessionKey;
use super::migrations::{self, MIGRATIONS, Migration};
#[cfg(feature = "server")]
use super::postgres::Postgres;
use super::sqlite::{self, Sqlite};

/// A connection to a journal whose schema is up to date. A clone uses the same connection.
#[derive(Clone)]
pub(crate) struct Journal {
    pub(super) database: Arc<dyn Database>,
    /// Identifies the journal in error messages. It never contains a password.
    name: String,
    state_dir: PathBuf,
}

/// An open write transaction. Its changes are committed atomically.
pub(crate) struct Transaction<'a> {
    pub(super) journal: &'a Journal,
}

impl Journal {
    /// Returns `false` only if the SQLite journal is known to be absent.
    ///
    /// If the file system cannot answer, this returns `true`, so that [`Self::open`] reports why.
    pub(crate) fn exists(state_dir: &Path) -> bool {
        state_dir.join(sqlite::FILE_NAME).try_exists().unwrap_or(true)
    }

    /// Opens the SQLite journal in `state_dir`, and creates or migrates it if necessary.
    pub(crate) fn open(state_dir: &Path) -> anyhow::Result<Self> {
        Self::connect(None, state_dir)
    }

    /// Opens the PostgreSQL journal at `url`, or the SQLite journal if there is no URL.
    pub(crate) fn connect(url: Option<&str>, state_dir: &Path) -> anyhow::Result<Self> {
        Self::connect_with(url, state_dir, MIGRATIONS)
    }

    pub(super) fn connect_with(
        url: Option<&str>,
        state_dir: &Path,
        migrations: &[Migration],
    ) -> anyhow::Result<Self> {
        Self::open_with(url, state_dir, || open_database(url, state_dir, migrations))
    }

    pub(super) fn open_with(
        url: Option<&str>,
        state_dir: &Path,
        open: impl FnOnce() -> anyhow::Result<Arc<dyn Database>>,
    ) -> anyhow::Result<Self> {
        let name = match url {
            None => state_dir.join(sqlite::FILE_NAME).display().to_string(),
            Some(_) => "in PostgreSQL".to_owned(),
        };
        let database = open().with_context(|| format!("cannot open the journal {name}"))?;
        Ok(Self { database, name, state_dir: state_dir.to_owned() })
    }

    /// Makes writes outlast a `prune` or a backup, for a process that has no deadline.
    pub(crate) fn wait_longer_for_writers(&self) -> anyhow::Result<()> {
        self.database.wait_longer_for_writers()
    }

    /// Locks a session, and waits if another process has locked it.
    ///
    /// Commit at most once while holding the lock, because a commit releases the lock in PostgreSQL.
    pub(crate) fn lock_session(&self, key: &SessionKey) -> anyhow::Result<SessionLock> {
        self.database.lock_session(key.shared_lock().as_ref().unwrap_or(key))
    }

    /// Returns the directory for the files of a session that are stored outside the database.
    pub(crate) fn session_dir(&self, key: &SessionKey) -> PathBuf {
        key.directory(&self.state_dir)
    }

    /// Returns where the checkpoints of a session are stored.
    pub(crate) fn checkpoints(&self, key: &SessionKey) -> Location {
        Location::new(self.state_dir.join("checkpoints"), format!("{:.32}", key.digest()))
    }

    /// Returns the directory for the scratch copies of workspaces.
    pub(crate) fn scratch_dir(&self) -> PathBuf {
        self.state_dir.join("scratch")
    }

    /// Runs `change` in a transaction, which is rolled back if `change` fails.
    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Transaction) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        database::transaction(&*self.database, || change(&Transaction { journal: self }))
            .with_context(|| format!("cannot write the journal {}", self.name))
    }

    pub(super) fn query<T>(
        &self,
        sql: &str,
        parameters: &[Parameter],
        read: impl Fn(&mut Row) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        self.database.query(sql, parameters)?.iter_mut().map(read).collect()
    }
}

impl Transaction<'_> {
    pub(super) fn execute(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<()> {
        self.journal.database.query(sql, parameters).map(drop)
    }
}

fn open_database(
    url: Option<&str>,
    state_dir: &Path,
    migrations: &[Migration],
) -> anyhow::Result<Arc<dyn Database>> {
    let database: Arc<dyn Database> = match url {
        None => Arc::new(Sqlite::open(state_dir, |new| migrations::run(new, migrations))?),
        #[cfg(feature = "server")]
        Some(url) => Arc::new(Postgres::connect(url)?),
        #[cfg(not(feature = "server"))]
        Some(_) => anyhow::bail!(
            "this build of Fusebox does not support PostgreSQL; \
             reinstall Fusebox with the `server` feature"
        ),
    };
    migrations::run(&*database, migrations)?;
    Ok(database)
}
