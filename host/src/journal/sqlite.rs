//! One SQLite file for all of a user's sessions.
//!
//! A lease is a lock on a file of the session's own. All the slow work happens under that, so the
//! database's write lock, which every session shares, is held only to commit.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

use super::database::{Column, Columns, Database, Parameter, schema};
use super::{Lease, SessionKey};
use crate::files::private_folder;

pub(super) const FILE_NAME: &str = "journal.db";
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// Every process that opens the database alone reads the whole log, so it has to stay short.
const MAX_LOG_BYTES: u64 = 512 << 10;

pub(super) struct Sqlite {
    connection: Connection,
    folder: PathBuf,
}

impl Sqlite {
    pub(super) fn open(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            create(folder, &path)?;
        }
        let connection = Connection::open_with_flags(
            &path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let sqlite = Self { connection, folder: folder.to_owned() };
        // A commit then survives any crash of a process. A power cut may take the last few.
        sqlite.run("PRAGMA synchronous = NORMAL").map(|()| sqlite)
    }

    fn run(&self, sql: &str) -> anyhow::Result<()> {
        self.connection.execute_batch(sql).map_err(with_cure)
    }
}

impl Database for Sqlite {
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Columns>> {
        let values = parameters.iter().map(|parameter| match *parameter {
            Parameter::Integer(number) => ValueRef::Integer(number),
            Parameter::Text(text) => text.map_or(ValueRef::Null, ValueRef::from),
            Parameter::Bytes(bytes) => ValueRef::Blob(bytes),
        });
        let read = |row: &rusqlite::Row| {
            let columns =
                (0..).map_while(|index| row.get_ref(index).ok()).map(|value| match value {
                    ValueRef::Integer(number) => Column::Integer(number),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                        Column::Bytes(bytes.to_owned())
                    }
                    ValueRef::Null | ValueRef::Real(_) => Column::Null,
                });
            Ok(Columns(columns.collect::<Vec<_>>().into_iter()))
        };
        let query = || {
            self.connection
                .prepare_cached(sql)?
                .query_map(params_from_iter(values), read)?
                .collect::<Result<_, _>>()
        };
        query().map_err(with_cure)
    }

    fn lease(&self, key: &SessionKey) -> anyhow::Result<Lease> {
        let folder = key.folder_under(&self.folder);
        let lock = || {
            private_folder(&folder)?;
            let file =
                File::options().create(true).append(true).mode(0o600).open(folder.join("lock"))?;
            file.lock().map(|()| Lease { _held: Box::new(file) })
        };
        lock().with_context(|| format!("cannot lock {}", folder.display()))
    }

    fn begin(&self) -> anyhow::Result<()> {
        self.run("BEGIN IMMEDIATE")
    }

    /// A transaction is alone already.
    fn lock_shared(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn commit(&self) -> anyhow::Result<()> {
        self.run("COMMIT")?;
        if fs::metadata(self.folder.join(format!("{FILE_NAME}-wal")))
            .is_ok_and(|log| log.len() > MAX_LOG_BYTES)
        {
            // The commit stands either way. If others are at work, one of them will do this.
            self.connection.busy_timeout(Duration::ZERO)?;
            self.run("PRAGMA wal_checkpoint(TRUNCATE)").ok();
            self.connection.busy_timeout(BUSY_TIMEOUT)?;
        }
        Ok(())
    }

    fn roll_back(&self) {
        self.run("ROLLBACK").ok();
    }

    fn shrink(&self) -> anyhow::Result<()> {
        self.run("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    }
}

/// Nothing that needs the journal can mend it, `fusebox off` included.
fn with_cure(error: rusqlite::Error) -> anyhow::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            anyhow::anyhow!("{error}; move it and its `-wal` file away, and a new one is started")
        }
        _ => error.into(),
    }
}

/// Builds the database under another name, so that no process ever opens half of one.
fn create(folder: &Path, path: &Path) -> anyhow::Result<()> {
    private_folder(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    let connection = Connection::open(&draft)?;
    let schema = schema("INTEGER PRIMARY KEY", "BLOB", "WITHOUT ROWID");
    connection.execute_batch(&format!("BEGIN; {schema} COMMIT; PRAGMA journal_mode = WAL"))?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(path) {
        Err(lost_the_race) if lost_the_race.error.kind() == std::io::ErrorKind::AlreadyExists => {
            Ok(())
        }
        result => Ok(result?),
    }
}
