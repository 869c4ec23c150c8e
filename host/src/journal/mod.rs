//! Storage: one SQLite database for all of a user's sessions.
//!
//! A [`Lease`] lets one process at a time work on a session. All the slow work happens under that,
//! so the database's own write lock, which every session shares, is held only to commit.

mod sessions;

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Transaction, TransactionBehavior, params,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use sessions::{SessionKey, SessionRow};

const SCHEMA: &str = include_str!("schema.sql");
const SCHEMA_VERSION: u32 = 1;
const FILE_NAME: &str = "journal.db";
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// Every process that opens the database alone reads the whole log, so it has to stay short.
const MAX_LOG_BYTES: u64 = 512 << 10;

pub(crate) struct Journal {
    connection: Connection,
    folder: PathBuf,
}

/// The sole right to change one session. The system takes it back if the process dies.
pub(crate) struct Lease {
    _lock: File,
}

/// Changes that are kept together or not at all.
pub(crate) struct Commit<'a>(Transaction<'a>);

impl Journal {
    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(FILE_NAME).exists()
    }

    pub(crate) fn open(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE_NAME);
        let open = || {
            if !path.exists() {
                create(folder, &path)?;
            }
            let connection = Connection::open_with_flags(
                &path,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            // A commit then survives any crash of a process. A power cut may take the last few.
            connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
            let version: u32 =
                connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if version != SCHEMA_VERSION {
                bail!(
                    "it has schema version {version}, and this Fusebox knows {SCHEMA_VERSION}; upgrade Fusebox, or move the file away"
                );
            }
            Ok(Self { connection, folder: folder.to_owned() })
        };
        open()
            .map_err(with_cure)
            .with_context(|| format!("cannot open the journal {}", path.display()))
    }

    /// Waits for the session's other hooks to finish.
    pub(crate) fn lease(&self, key: &SessionKey) -> anyhow::Result<Lease> {
        let folder = self.folder_of(key);
        let lock = || {
            private_folder(&folder)?;
            let file =
                File::options().create(true).append(true).mode(0o600).open(folder.join("lock"))?;
            file.lock().map(|()| Lease { _lock: file })
        };
        lock().with_context(|| format!("cannot lock {}", folder.display()))
    }

    /// Where a session keeps what doesn't belong in the database.
    pub(crate) fn folder_of(&self, key: &SessionKey) -> PathBuf {
        self.folder.join("sessions").join(key.file_name())
    }

    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Commit) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let write = || {
            let commit = Commit(Transaction::new_unchecked(
                &self.connection,
                TransactionBehavior::Immediate,
            )?);
            let outcome = change(&commit)?;
            commit.0.commit()?;
            Ok(outcome)
        };
        let outcome = write().map_err(with_cure).with_context(|| {
            format!("cannot write the journal {}", self.folder.join(FILE_NAME).display())
        })?;
        if fs::metadata(self.folder.join(format!("{FILE_NAME}-wal")))
            .is_ok_and(|log| log.len() > MAX_LOG_BYTES)
        {
            // The commit stands either way. If others are at work, one of them will do this.
            self.connection.busy_timeout(Duration::ZERO)?;
            self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").ok();
            self.connection.busy_timeout(BUSY_TIMEOUT)?;
        }
        Ok(outcome)
    }

    /// What is on record for a folder and for those above it, nearest first.
    pub(crate) fn projects_above<T: DeserializeOwned>(
        &self,
        folder: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        let mut query = self.connection.prepare("SELECT state FROM projects WHERE root = ?")?;
        let mut projects = Vec::new();
        for root in folder.ancestors() {
            if let Some(state) = query
                .query_row([root.to_string_lossy()], |row| row.get::<_, String>(0))
                .optional()?
            {
                projects.push((root.to_owned(), serde_json::from_str(&state)?));
            }
        }
        Ok(projects)
    }

    /// The same for the folders under this one.
    pub(crate) fn projects_under<T: DeserializeOwned>(
        &self,
        folder: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        let mut query = self
            .connection
            .prepare("SELECT root, state FROM projects WHERE substr(root, 1, length(?1)) = ?1")?;
        let read = |row: &rusqlite::Row| {
            Ok((row.get::<_, String>(0)?.into(), serde_json::from_str(row.get_ref(1)?.as_str()?)?))
        };
        query.query_and_then([folder.join("").to_string_lossy()], read)?.collect()
    }

    pub(crate) fn configuration<T: DeserializeOwned>(
        &self,
        digest: &str,
    ) -> anyhow::Result<Option<T>> {
        let query = "SELECT body FROM configurations WHERE digest = ?";
        let body: Option<String> =
            self.connection.query_row(query, [digest], |row| row.get(0)).optional()?;
        Ok(body.map(|body| serde_json::from_str(&body)).transpose()?)
    }

    /// Gives the space of what was removed back to the system.
    pub(crate) fn shrink(&self) -> anyhow::Result<()> {
        Ok(self.connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

impl Commit<'_> {
    /// Adds a record to a session, or to none.
    pub(crate) fn append(
        &self,
        session: Option<i64>,
        time: Timestamp,
        record: &impl Serialize,
    ) -> anyhow::Result<()> {
        let insert = "INSERT INTO records (session, time, body) VALUES (?, ?, ?)";
        self.0.execute(
            insert,
            params![session, time.as_millisecond(), serde_json::to_string(record)?],
        )?;
        Ok(())
    }

    pub(crate) fn keep_configuration(
        &self,
        digest: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<()> {
        self.0.execute(
            "INSERT OR IGNORE INTO configurations VALUES (?, ?)",
            [digest, &serde_json::to_string(body)?],
        )?;
        Ok(())
    }

    pub(crate) fn update_project<T: Default + Serialize + DeserializeOwned>(
        &self,
        root: &Path,
        update: impl FnOnce(&mut T),
    ) -> anyhow::Result<()> {
        let root = root.to_string_lossy();
        let stored: Option<String> = self
            .0
            .query_row("SELECT state FROM projects WHERE root = ?", [&root], |row| row.get(0))
            .optional()?;
        let mut project =
            stored.map(|state| serde_json::from_str(&state)).transpose()?.unwrap_or_default();
        update(&mut project);
        self.0.execute(
            "INSERT OR REPLACE INTO projects VALUES (?, ?)",
            [&root, serde_json::to_string(&project)?.as_str()],
        )?;
        Ok(())
    }
}

/// Nothing that needs the journal can mend it, `fusebox off` included.
fn with_cure(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            anyhow::anyhow!("{error}; move it and its `-wal` file away, and a new one is started")
        }
        _ => error,
    }
}

pub(crate) fn private_folder(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Builds the database under another name, so that no process ever opens half of one.
fn create(folder: &Path, path: &Path) -> anyhow::Result<()> {
    private_folder(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    let connection = Connection::open(&draft)?;
    connection.execute_batch(&format!(
        "BEGIN; {SCHEMA} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT; PRAGMA journal_mode = WAL"
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(path) {
        Err(lost_the_race) if lost_the_race.error.kind() == std::io::ErrorKind::AlreadyExists => {
            Ok(())
        }
        result => Ok(result?),
    }
}
