//! Lets the threads of a server write to SQLite through one connection, and commit together.
//!
//! With a connection each, they would poll for the write lock, and each commit would write its own
//! copy of the pages that they share. Here a transaction is a savepoint, and the last thread in line
//! commits for all of them. No thread returns before that commit.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{anyhow, ensure};

use super::database::{Database, Parameter, Row, SessionLock};
use super::key::SessionKey;
use super::sqlite::Sqlite;
use super::wal_checkpointer::WalCheckpointer;

/// A larger group would keep its first members, and other processes, waiting for too long.
const MAX_GROUP_SIZE: usize = 32;

/// The connection through which several journals write.
pub(super) struct SharedWriter {
    connection: Sqlite,
    checkpointer: WalCheckpointer,
    queue: Mutex<Queue>,
    is_free: Condvar,
}

#[derive(Default)]
struct Queue {
    is_in_use: bool,
    waiting: usize,
    /// The transactions that have yet to be committed. It is `None` outside an SQLite transaction.
    group: Option<Group>,
}

#[derive(Clone, Default)]
struct Group {
    size: usize,
    outcome: Arc<OnceLock<Result<(), String>>>,
}

/// One thread's view of the journal. Outside a transaction, it reads only what is committed.
pub(super) struct GroupMember {
    reader: Sqlite,
    writer: Arc<SharedWriter>,
    is_writing: AtomicBool,
}

impl SharedWriter {
    pub(super) fn open(state_dir: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            connection: Sqlite::open_existing(state_dir)?.for_sustained_writes()?,
            checkpointer: WalCheckpointer::start(state_dir)?,
            queue: Mutex::default(),
            is_free: Condvar::new(),
        })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the connection, and returns whether a group is open.
    fn acquire(&self) -> bool {
        let mut queue = self.queue();
        queue.waiting += 1;
        let waited = self.is_free.wait_while(queue, |queue| queue.is_in_use);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        queue.waiting -= 1;
        queue.is_in_use = true;
        queue.group.is_some()
    }

    /// Passes the connection on, and returns the group that the caller has joined. An error in
    /// `result` fails the whole group, because SQLite may have rolled it back.
    fn release(&self, result: anyhow::Result<()>) -> Group {
        let mut queue = self.queue();
        let group = queue.group.get_or_insert_default();
        group.size += 1;
        let group = group.clone();
        if result.is_err() || queue.waiting == 0 || group.size >= MAX_GROUP_SIZE {
            queue.group = None;
            drop(queue);
            let outcome = result.and_then(|()| self.connection.commit());
            if outcome.is_err() {
                self.connection.rollback();
            }
            group.outcome.get_or_init(|| outcome.map_err(|error| format!("{error:#}")));
            self.checkpointer.after_commit(&self.connection, group.size);
            queue = self.queue();
        }
        queue.is_in_use = false;
        drop(queue);
        self.is_free.notify_one();
        group
    }
}

impl GroupMember {
    pub(super) fn new(reader: Sqlite, writer: Arc<SharedWriter>) -> Self {
        Self { reader, writer, is_writing: AtomicBool::new(false) }
    }

    fn connection(&self) -> &Sqlite {
        if self.is_writing.load(Ordering::Relaxed) { &self.writer.connection } else { &self.reader }
    }

    fn execute(&self, sql: &str) -> anyhow::Result<()> {
        self.writer.connection.query(sql, &[]).map(drop)
    }
}

impl Database for GroupMember {
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Row>> {
        self.connection().query(sql, parameters)
    }

    fn execute_script(&self, script: &str) -> anyhow::Result<()> {
        self.connection().execute_script(script)
    }

    fn has_schema(&self) -> anyhow::Result<bool> {
        self.reader.has_schema()
    }

    fn lock_session(&self, key: &SessionKey) -> anyhow::Result<SessionLock> {
        self.reader.lock_session(key)
    }

    fn begin(&self) -> anyhow::Result<()> {
        ensure!(!self.is_writing.load(Ordering::Relaxed), "a transaction is already open");
        let begun = if self.writer.acquire() { Ok(()) } else { self.writer.connection.begin() };
        if let Err(error) = begun.and_then(|()| self.execute("SAVEPOINT member")) {
            return self.writer.release(Err(error)).wait();
        }
        self.is_writing.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn lock_shared(&self) -> anyhow::Result<()> {
        self.connection().lock_shared()
    }

    fn commit(&self) -> anyhow::Result<()> {
        ensure!(self.is_writing.swap(false, Ordering::Relaxed), "no transaction is open");
        self.writer.release(self.execute("RELEASE member")).wait()
    }

    fn rollback(&self) {
        if self.is_writing.swap(false, Ordering::Relaxed) {
            let undone = self.execute("ROLLBACK TO member");
            self.writer.release(undone.and_then(|()| self.execute("RELEASE member")));
        }
    }

    fn vacuum(&self) -> anyhow::Result<()> {
        self.reader.vacuum()
    }

    fn reset_hint(&self) -> &'static str {
        self.reader.reset_hint()
    }
}

/// A thread that panics in a transaction must not keep the connection.
impl Drop for GroupMember {
    fn drop(&mut self) {
        self.rollback();
    }
}

impl Group {
    fn wait(&self) -> anyhow::Result<()> {
        self.outcome.wait().clone().map_err(|message| anyhow!(message))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use anyhow::bail;

    use super::*;
    use crate::journal::database::{parameters, transaction};

    struct Fixture {
        directory: tempfile::TempDir,
        writer: Arc<SharedWriter>,
    }

    impl Fixture {
        fn new() -> Self {
            let directory = tempfile::tempdir().unwrap();
            let create =
                |new: &Sqlite| new.execute_script("CREATE TABLE numbers (n BIGINT UNIQUE)");
            Sqlite::open(directory.path(), create).unwrap();
            let writer = SharedWriter::open(directory.path()).unwrap();
            Self { directory, writer: Arc::new(writer) }
        }

        fn member(&self) -> GroupMember {
            let reader = Sqlite::open_existing(self.directory.path()).unwrap();
            GroupMember::new(reader, Arc::clone(&self.writer))
        }

        fn committed(&self) -> Vec<i64> {
            let rows = self.member().query("SELECT n FROM numbers ORDER BY n", &[]).unwrap();
            rows.into_iter().map(|mut row| row.integer().unwrap()).collect()
        }

        /// Inserts 1 in a group that `second` joins. Returns whether that insert succeeded.
        fn insert_before(&self, second: fn(&GroupMember) -> anyhow::Result<()>) -> bool {
            let first = self.member();
            first.begin().unwrap();
            insert(&first, 1).unwrap();
            thread::scope(|scope| {
                let other = scope.spawn(|| {
                    let member = self.member();
                    transaction(&member, || {
                        assert!(self.committed().is_empty());
                        second(&member)
                    })
                });
                while self.writer.queue().waiting == 0 {
                    thread::yield_now();
                }
                let is_committed = first.commit().is_ok();
                assert_eq!(self.committed().contains(&1), is_committed);
                other.join().ok();
                is_committed
            })
        }
    }

    fn insert(member: &GroupMember, number: i64) -> anyhow::Result<()> {
        member.query("INSERT INTO numbers VALUES ($1)", parameters![number]).map(drop)
    }

    #[test]
    fn waiting_transactions_are_committed_together() {
        let fixture = Fixture::new();
        assert!(fixture.insert_before(|member| insert(member, 2)));
        assert_eq!(fixture.committed(), [1, 2]);
    }

    #[test]
    fn error_or_panic_undoes_only_its_own_transaction() {
        let fails = |member: &GroupMember| insert(member, 2).and_then(|()| bail!("no"));
        let panics = |member: &GroupMember| insert(member, 2).map(|()| panic!("no"));
        for second in [fails, panics] {
            let fixture = Fixture::new();
            assert!(fixture.insert_before(second));
            assert_eq!(fixture.committed(), [1]);
        }
    }

    #[test]
    fn every_member_hears_that_its_group_was_rolled_back() {
        const SQL: &str = "INSERT OR ROLLBACK INTO numbers VALUES (1)";
        let fixture = Fixture::new();
        assert!(!fixture.insert_before(|member| member.execute_script(SQL)));
        let member = fixture.member();
        transaction(&member, || insert(&member, 3)).unwrap();
        assert_eq!(fixture.committed(), [3]);
    }
}
