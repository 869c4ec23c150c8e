//! Storage for sessions and their history, in SQLite or PostgreSQL.

mod blobs;
mod chain;
mod database;
#[cfg(feature = "server")]
mod postgres;
mod projects;
mod sessions;
mod sqlite;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

pub(crate) use chain::{Chain, Head, Link, Membership};
pub(crate) use sessions::{SessionKey, SessionRow};

use database::{Columns, Database, Parameter, SCHEMA_VERSION};

pub(crate) struct Journal {
    database: Box<dyn Database>,
    /// For messages. It holds no password.
    name: String,
    folder: PathBuf,
}

/// The sole right to change one session. The system takes it back if the process dies.
pub(crate) struct Lease {
    _held: Box<dyn Send>,
}

/// Changes that are kept together or not at all.
pub(crate) struct Commit<'a>(&'a Journal);

impl Journal {
    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(sqlite::FILE_NAME).exists()
    }

    pub(crate) fn open(folder: &Path) -> anyhow::Result<Self> {
        let database = sqlite::Sqlite::open(folder).map(|sqlite| Box::new(sqlite) as _);
        Self::over(database, folder.join(sqlite::FILE_NAME).display().to_string(), folder)
    }

    /// The one in PostgreSQL if there is a URL, else the one in the folder.
    pub(crate) fn connect(url: Option<&str>, folder: &Path) -> anyhow::Result<Self> {
        match url {
            None => Self::open(folder),
            #[cfg(feature = "server")]
            Some(url) => Self::over(
                postgres::Postgres::connect(url).map(|postgres| Box::new(postgres) as _),
                "in PostgreSQL".to_owned(),
                folder,
            ),
            #[cfg(not(feature = "server"))]
            Some(_) => anyhow::bail!(
                "this Fusebox was built without the feature `server`, and so without PostgreSQL"
            ),
        }
    }

    fn over(
        database: anyhow::Result<Box<dyn Database>>,
        name: String,
        folder: &Path,
    ) -> anyhow::Result<Self> {
        let checked = database.and_then(|database| {
            let version = database.query("SELECT version FROM journal", &[])?.pop().context("it states no version")?.integer()?;
            ensure!(version == SCHEMA_VERSION, "it has schema version {version}, and this Fusebox knows {SCHEMA_VERSION}; upgrade Fusebox, or move the file away");
            Ok(database)
        });
        Ok(Self {
            database: checked.with_context(|| format!("cannot open the journal {name}"))?,
            name,
            folder: folder.to_owned(),
        })
    }

    /// Waits for whoever else is at work on the session. Commit at most once under it.
    pub(crate) fn lease(&self, key: &SessionKey) -> anyhow::Result<Lease> {
        self.database.lease(key)
    }

    /// Where a session keeps what doesn't belong in the database.
    pub(crate) fn folder_of(&self, key: &SessionKey) -> PathBuf {
        key.folder_under(&self.folder)
    }

    pub(crate) fn write<T>(
        &self,
        change: impl FnOnce(&Commit) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let write = || {
            self.database.begin()?;
            let outcome = change(&Commit(self))?;
            self.database.commit().map(|()| outcome)
        };
        write()
            .inspect_err(|_| self.database.roll_back())
            .with_context(|| format!("cannot write the journal {}", self.name))
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: &[Parameter],
        read: impl Fn(&mut Columns) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        self.database.query(sql, parameters)?.iter_mut().map(read).collect()
    }
}

impl Commit<'_> {
    fn run(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<()> {
        self.0.database.query(sql, parameters).map(drop)
    }
}
