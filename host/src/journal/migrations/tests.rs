//! Runs test-only migrations on copies of the released journals, in SQLite and in PostgreSQL.

#[cfg(feature = "server")]
#[expect(dead_code, reason = "these tests need only a part of the shared helper")]
#[path = "../../../../tests/outside/server/postgres.rs"]
mod postgres_server;

use std::path::{Path, PathBuf};
use std::sync::Barrier;
use std::time::Duration;
use std::{fs, thread};

use fusebox_core::engine::sha256;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;
use tempfile::TempDir;

use super::{MIGRATIONS, Migration, schema_version};
use crate::journal::database::{Database, Row, Value, transaction};
use crate::journal::{ChainHead, Journal, Link, SessionKey, SessionRow, SessionSummary, sqlite};

type Step = (&'static str, fn(&dyn Database) -> anyhow::Result<()>);

/// Fails if it runs twice. The delay lets concurrent callers read the old version.
const ADD_TABLE: Step = ("add a table", |database| {
    thread::sleep(Duration::from_millis(200));
    database.execute_script("CREATE TABLE test_runs (id {serial}, records BIGINT NOT NULL)")
});
/// Adds another row to `test_runs` each time that it runs.
const BACKFILL: Step = ("backfill", |database| {
    database.execute_script("INSERT INTO test_runs (records) SELECT count(*) FROM records")
});
const ADD_COLUMNS: Step = ("add columns", |database| {
    ["sessions", "memories", "blobs", "uses", "receipts", "projects"].iter().try_for_each(|table| {
        database.execute_script(&format!("ALTER TABLE {table} ADD COLUMN test_note TEXT"))
    })
});
const FAIL_HALFWAY: Step = ("fail halfway", |database| {
    database.execute_script("DELETE FROM memories; SELECT * FROM no_such_table")
});

/// Returns the real migrations, followed by `steps`.
fn with_steps(steps: &[Step]) -> Vec<Migration> {
    let extra = (latest_version() + 1..).zip(steps);
    let extra = extra.map(|(version, &(name, apply))| Migration { version, name, apply });
    MIGRATIONS.iter().copied().chain(extra).collect()
}

fn latest_version() -> i64 {
    MIGRATIONS.last().unwrap().version
}

fn released(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/released").join(path)
}

/// A temporary place for a journal, which starts empty.
struct Storage {
    directory: TempDir,
    #[cfg(feature = "server")]
    server: Option<postgres_server::Postgres>,
}

impl Storage {
    fn sqlite() -> Self {
        Self {
            directory: tempfile::tempdir().unwrap(),
            #[cfg(feature = "server")]
            server: None,
        }
    }

    #[cfg(feature = "server")]
    fn postgres() -> Self {
        Self { server: Some(postgres_server::Postgres::start()), ..Self::sqlite() }
    }

    fn load_released_journal(&self) {
        #[cfg(feature = "server")]
        if let Some(server) = &self.server {
            return server.restore(&released("0.1.0-postgres/journal.sql"));
        }
        let copy = self.directory.path().join(sqlite::FILE_NAME);
        fs::copy(released("0.1.0/journal.db"), copy).unwrap();
    }

    fn open(&self, migrations: &[Migration]) -> anyhow::Result<Journal> {
        #[cfg(feature = "server")]
        if let Some(server) = &self.server {
            return Journal::connect_with(Some(&server.url()), self.directory.path(), migrations);
        }
        Journal::connect_with(None, self.directory.path(), migrations)
    }

    /// Opens the released journal without migrating it.
    fn open_at_version_1(&self) -> Journal {
        self.open(&MIGRATIONS[..1]).unwrap()
    }

    fn open_error(&self, migrations: &[Migration]) -> String {
        format!("{:#}", self.open(migrations).map(drop).unwrap_err())
    }

    fn open_concurrently(&self, migrations: &[Migration]) -> Journal {
        const THREADS: usize = 12;
        let start = Barrier::new(THREADS);
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    start.wait();
                    self.open(migrations).unwrap();
                });
            }
        });
        self.open(migrations).unwrap()
    }
}

fn version(journal: &Journal) -> i64 {
    schema_version(&*journal.database).unwrap()
}

/// Returns how many records each run of [`BACKFILL`] counted.
fn backfill_runs(journal: &Journal) -> anyhow::Result<Vec<i64>> {
    journal.query("SELECT records FROM test_runs", &[], Row::integer)
}

/// Returns all the data that a journal of version 1 can hold.
fn contents(journal: &Journal) -> Vec<Vec<Value>> {
    let tables = [
        "id, agent, name, workspace, started, updated, client, length, head, state FROM sessions",
        "session, policy, state, faults_in_a_row FROM memories",
        "id, session, body FROM records",
        "length, head FROM journal",
        "digest, content FROM blobs",
        "session, digest FROM uses",
        "session, id, body FROM receipts",
        "root, state FROM projects",
    ];
    let rows = tables.iter().flat_map(|table| {
        journal.database.query(&format!("SELECT {table} ORDER BY 1, 2"), &[]).unwrap()
    });
    rows.map(|row| row.0.collect()).collect()
}

/// Checks every hash chain, and returns the total number of records.
fn verify_chains(journal: &Journal) -> i64 {
    let (own, keys) = journal.own_chain_and_sessions().unwrap();
    let sessions = keys.iter().map(|key| journal.chain(key).unwrap().unwrap());
    let mut total = 0;
    for chain in sessions.chain([own]) {
        let mut head = ChainHead::start(chain.session.as_ref());
        for body in &chain.records {
            let link: Link<IgnoredAny> = serde_json::from_slice(body).unwrap();
            assert_eq!((link.number, &link.previous), (head.length + 1, &head.hash));
            head = ChainHead { length: link.number, hash: sha256(body) };
        }
        assert_eq!(head, chain.head);
        total += head.length;
    }
    total
}

macro_rules! test_on_each_database {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {$(
            #[test]
            fn $test() {
                super::$test(&super::Storage::sqlite());
            }
        )*}
        #[cfg(feature = "server")]
        mod on_postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL; use tests/peers.sh"]
            fn $test() {
                super::$test(&super::Storage::postgres());
            }
        )*}
    };
}

test_on_each_database!(
    migrating_preserves_every_row_and_chain,
    journal_accepts_writes_after_columns_are_added,
    concurrent_opens_apply_each_step_once,
    concurrent_opens_create_a_new_journal_once,
    failed_step_rolls_back_all_pending_steps,
    failed_step_leaves_no_partial_new_journal,
    up_to_date_journal_opens_while_the_write_lock_is_held,
    newer_journal_is_refused_and_left_unchanged,
    journal_without_a_valid_version_is_refused,
);

#[test]
fn versions_start_at_1_and_have_no_gaps() {
    for (expected, migration) in (1..).zip(MIGRATIONS) {
        assert_eq!(migration.version, expected, "{}", migration.name);
    }
}

#[test]
fn truncated_sqlite_file_is_not_treated_as_a_new_journal() {
    let storage = Storage::sqlite();
    fs::write(storage.directory.path().join(sqlite::FILE_NAME), "").unwrap();
    let error = storage.open_error(MIGRATIONS);
    assert!(error.contains("no such table: journal"), "{error}");
}

fn migrating_preserves_every_row_and_chain(storage: &Storage) {
    storage.load_released_journal();
    let before = contents(&storage.open_at_version_1());

    let journal = storage.open(&with_steps(&[ADD_TABLE, BACKFILL, ADD_COLUMNS])).unwrap();

    assert_eq!(version(&journal), latest_version() + 3);
    assert!(contents(&journal) == before, "a migration changed existing rows");
    let records = verify_chains(&journal);
    assert!(records > 0);
    assert_eq!(backfill_runs(&journal).unwrap(), [records]);
}

fn journal_accepts_writes_after_columns_are_added(storage: &Storage) {
    storage.load_released_journal();
    let journal = storage.open(&with_steps(&[ADD_COLUMNS])).unwrap();
    let records = verify_chains(&journal);

    let (project, now) = (Path::new("/project"), Timestamp::now());
    let key = SessionKey { agent: "claude".to_owned(), name: "new".to_owned() };
    let mut session = SessionRow::<u32>::new(key.clone(), project, now);
    let lock = journal.lock_session(&key).unwrap();
    let saved = journal.write(|txn| {
        let body = session.head.extend(now, json!({"record": "test"}))?;
        let id = txn.save_session(&mut session, &SessionSummary::default(), &lock, &[body])?;
        txn.store_blob(id, "digest", || Ok(b"content".into()))?;
        txn.update_project(project, |count: &mut u32| *count += 1)
    });
    saved.unwrap();
    drop(lock);

    // The journal's own chain also gains a record, for the new session.
    assert_eq!(verify_chains(&journal), records + 2);
}

fn concurrent_opens_apply_each_step_once(storage: &Storage) {
    storage.load_released_journal();
    let journal = storage.open_concurrently(&with_steps(&[ADD_TABLE, BACKFILL]));
    assert_eq!(version(&journal), latest_version() + 2);
    assert_eq!(backfill_runs(&journal).unwrap(), [verify_chains(&journal)]);
}

fn concurrent_opens_create_a_new_journal_once(storage: &Storage) {
    let journal = storage.open_concurrently(&with_steps(&[ADD_TABLE, BACKFILL]));
    assert_eq!(version(&journal), latest_version() + 2);
    assert_eq!(backfill_runs(&journal).unwrap(), [0]);
}

fn failed_step_rolls_back_all_pending_steps(storage: &Storage) {
    storage.load_released_journal();
    let before = contents(&storage.open_at_version_1());

    let error = storage.open_error(&with_steps(&[ADD_TABLE, FAIL_HALFWAY]));

    let step = format!("migration {} (fail halfway) failed", latest_version() + 2);
    assert!(error.contains(&step) && error.contains("no_such_table"), "{error}");
    let journal = storage.open_at_version_1();
    assert!(contents(&journal) == before, "the failed migration changed existing rows");
    assert!(backfill_runs(&journal).is_err(), "the step before the failed one was committed");
}

fn failed_step_leaves_no_partial_new_journal(storage: &Storage) {
    let error = storage.open_error(&with_steps(&[ADD_TABLE, FAIL_HALFWAY]));
    assert!(error.contains("(fail halfway) failed"), "{error}");
    let mut files = fs::read_dir(storage.directory.path()).unwrap();
    assert!(files.all(|file| file.unwrap().file_name() == "creation.lock"));
    assert_eq!(version(&storage.open(MIGRATIONS).unwrap()), latest_version());
}

fn up_to_date_journal_opens_while_the_write_lock_is_held(storage: &Storage) {
    let writer = storage.open(MIGRATIONS).unwrap();
    let reader = transaction(&*writer.database, || {
        writer.database.lock_shared()?;
        storage.open(MIGRATIONS)
    });
    assert_eq!(version(&reader.unwrap()), latest_version());
}

fn newer_journal_is_refused_and_left_unchanged(storage: &Storage) {
    storage.load_released_journal();
    let newer = storage.open(&with_steps(&[ADD_COLUMNS])).unwrap();
    let (before, supported) = (contents(&newer), latest_version());

    let error = storage.open_error(MIGRATIONS);

    let expected = format!(
        "it has schema version {}, but this Fusebox supports only up to version {supported}; \
         upgrade Fusebox",
        supported + 1
    );
    assert!(error.contains(&expected), "{error}");
    assert!(version(&newer) == supported + 1 && contents(&newer) == before);
}

fn journal_without_a_valid_version_is_refused(storage: &Storage) {
    let journal = storage.open(MIGRATIONS).unwrap();
    for damage in ["UPDATE journal SET version = 0", "DELETE FROM journal"] {
        journal.database.execute_script(damage).unwrap();
        let error = storage.open_error(MIGRATIONS);
        assert!(error.contains("has no valid schema version"), "{damage}: {error}");
    }
}
