//! The SQLite journal: one file for all the sessions of a user.
//!
//! A session's lock is a lock on a file in its directory. All slow work happens under that lock.
//! The database's write lock, which every session shares, is held only to commit.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use fusebox_core::files::{create_private_dir, open_private};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

use super::database::{Database, Dialect, Parameter, Row, SessionLock, Value, unexpected_value};
use super::key::SessionKey;

pub(super) const FILE_NAME: &str = "journal.db";
const DIALECT: Dialect =
    Dialect { serial: "INTEGER PRIMARY KEY", bytes: "BLOB", clustered: "WITHOUT ROWID" };
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const LONG_BUSY_TIMEOUT: Duration = Duration::from_mins(10);
/// The write-ahead log must stay short, because the first process to open the database reads all
/// of it, and that is usually a hook.
const MAX_WAL_BYTES: u64 = 512 << 10;
const RESET_HINT: &str = "move it and its `-wal` file away to start an empty journal";

pub(super) struct Sqlite {
    connection: Mutex<Connection>,
    state_dir: PathBuf,
    /// Whether this is the temporary file that [`Self::create`] is filling.
    is_new: bool,
    keeps_wal_short: bool,
}

impl Sqlite {
    /// Opens the database. If it does not exist, it is created and passed to `initialize` first.
    pub(super) fn open(
        state_dir: &Path,
        initialize: impl FnOnce(&Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let path = state_dir.join(FILE_NAME);
        if !path.try_exists()? {
            Self::create(state_dir, &path, initialize)?;
        }
        Self::open_existing(state_dir)
    }

    pub(super) fn open_existing(state_dir: &Path) -> anyhow::Result<Self> {
        let connection = Connection::open_with_flags(
            state_dir.join(FILE_NAME),
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let sqlite = Self::new(connection, state_dir);
        // With this setting a commit survives a process crash. A power failure may lose the last few.
        sqlite.execute_batch("PRAGMA synchronous = NORMAL")?;
        Ok(sqlite)
    }

    /// Leaves checkpoints to the caller, unless the write-ahead log grows to about 40 MB.
    #[cfg(feature = "server")]
    pub(super) fn for_sustained_writes(self) -> anyhow::Result<Self> {
        // Savepoints would otherwise spill to a temporary file.
        self.execute_batch(
            "PRAGMA wal_autocheckpoint = 10000; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8000",
        )?;
        Ok(Self { keeps_wal_short: false, ..self })
    }

    fn new(connection: Connection, state_dir: &Path) -> Self {
        let (connection, state_dir) = (connection.into(), state_dir.to_owned());
        Self { connection, state_dir, is_new: false, keeps_wal_short: true }
    }

    /// Builds the database in a temporary file, so that no process opens an incomplete one.
    fn create(
        state_dir: &Path,
        path: &Path,
        initialize: impl FnOnce(&Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        create_private_dir(state_dir)?;
        let _lock = lock_file(&state_dir.join("creation.lock"))?;
        // Another process may have created the journal while this one waited.
        if path.try_exists()? {
            return Ok(());
        }
        // SQLite would apply the log of a deleted journal to the new one.
        for suffix in ["wal", "shm"] {
            let leftover = state_dir.join(format!("{FILE_NAME}-{suffix}"));
            if leftover.try_exists()? {
                fs::remove_file(leftover)?;
            }
        }
        let temporary = tempfile::NamedTempFile::new_in(state_dir)?.into_temp_path();
        let connection = Connection::open(&temporary)?;
        let sqlite = Self { is_new: true, ..Self::new(connection, state_dir) };
        initialize(&sqlite)?;
        sqlite.execute_batch("PRAGMA journal_mode = WAL")?;
        let connection = sqlite.connection.into_inner().unwrap_or_else(PoisonError::into_inner);
        connection.close().map_err(|(_, error)| error)?;
        Ok(temporary.persist_noclobber(path)?)
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn execute_batch(&self, sql: &str) -> anyhow::Result<()> {
        self.connection().execute_batch(sql).map_err(add_hint)
    }

    /// Empties the write-ahead log if it has grown too large and no other process is using it.
    fn truncate_wal(&self) -> anyhow::Result<()> {
        let wal = self.state_dir.join(format!("{FILE_NAME}-wal"));
        if fs::metadata(wal).is_ok_and(|wal| wal.len() > MAX_WAL_BYTES) {
            let timeout: u32 =
                self.connection().pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
            self.connection().busy_timeout(Duration::ZERO)?;
            // A failure loses no data, and the next commit tries again.
            if let Err(error) = self.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)") {
                tracing::debug!("cannot truncate the write-ahead log: {error:#}");
            }
            self.connection().busy_timeout(Duration::from_millis(timeout.into()))?;
        }
        Ok(())
    }
}

impl Database for Sqlite {
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Row>> {
        let values = parameters.iter().map(|parameter| match *parameter {
            Parameter::Integer(number) => ValueRef::Integer(number),
            Parameter::Text(text) => text.map_or(ValueRef::Null, ValueRef::from),
            Parameter::Bytes(bytes) => ValueRef::Blob(bytes),
        });
        let connection = self.connection();
        let mut statement = connection.prepare_cached(sql).map_err(add_hint)?;
        let mut cursor = statement.query(params_from_iter(values)).map_err(add_hint)?;
        let mut rows = Vec::new();
        while let Some(row) = cursor.next().map_err(add_hint)? {
            rows.push(read_row(row)?);
        }
        Ok(rows)
    }

    fn execute_script(&self, script: &str) -> anyhow::Result<()> {
        self.execute_batch(&DIALECT.expand(script))
    }

    /// A file gets the journal's name only after it has a schema, so this needs no query.
    fn has_schema(&self) -> anyhow::Result<bool> {
        Ok(!self.is_new)
    }

    fn lock_session(&self, key: &SessionKey) -> anyhow::Result<SessionLock> {
        let directory = key.directory(&self.state_dir);
        let lock = || lock_file(&directory.join("lock")).map(SessionLock::new);
        // Usually the directory exists.
        let locked = lock().or_else(|_| create_private_dir(&directory).and_then(|()| lock()));
        locked.with_context(|| format!("cannot lock the session directory {}", directory.display()))
    }

    fn wait_longer_for_writers(&self) -> anyhow::Result<()> {
        Ok(self.connection().busy_timeout(LONG_BUSY_TIMEOUT)?)
    }

    fn begin(&self) -> anyhow::Result<()> {
        self.execute_batch("BEGIN IMMEDIATE")
    }

    /// Does nothing, because `BEGIN IMMEDIATE` already holds the write lock.
    fn lock_shared(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn commit(&self) -> anyhow::Result<()> {
        self.execute_batch("COMMIT")?;
        if self.keeps_wal_short { self.truncate_wal() } else { Ok(()) }
    }

    fn rollback(&self) {
        // This also fails if no transaction is open, which is harmless.
        if let Err(error) = self.execute_batch("ROLLBACK") {
            tracing::debug!("cannot roll back the transaction: {error:#}");
        }
    }

    fn vacuum(&self) -> anyhow::Result<()> {
        self.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }

    fn reset_hint(&self) -> &'static str {
        RESET_HINT
    }
}

fn lock_file(path: &Path) -> io::Result<File> {
    let file = open_private(path)?;
    file.lock().map(|()| file)
}

fn read_row(row: &rusqlite::Row) -> anyhow::Result<Row> {
    let values = (0..row.as_ref().column_count()).map(|index| match row.get_ref(index)? {
        ValueRef::Null => Ok(Value::Null),
        ValueRef::Integer(number) => Ok(Value::Integer(number)),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes.to_owned())),
        ValueRef::Real(_) => bail!(unexpected_value("an integer")),
    });
    Ok(Row(values.collect::<anyhow::Result<Vec<_>>>()?.into_iter()))
}

/// Explains how to recover. No command replaces a corrupt file, because that would lose history.
fn add_hint(error: rusqlite::Error) -> anyhow::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            anyhow!("{error}; {RESET_HINT}")
        }
        Some(ErrorCode::DiskFull) => anyhow!("{error}; free some space on its disk"),
        _ => error.into(),
    }
}
