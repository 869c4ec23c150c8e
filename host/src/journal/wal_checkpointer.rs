//! Copies a server's write-ahead log into its database, mostly while requests continue.
//!
//! SQLite can reuse the log only after a checkpoint that no commit has overtaken. A thread does the
//! bulk of the copying and syncing, so that little is left for the writer to do between two commits.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use anyhow::Context;

use super::database::Database;
use super::sqlite::{FILE_NAME, Sqlite};

const TRANSACTIONS_PER_CHECKPOINT: usize = 500;
/// Each pass covers what was committed during the one before, and so is shorter.
const BACKGROUND_PASSES: usize = 2;

pub(super) struct WalCheckpointer {
    transactions: AtomicUsize,
    start_passes: SyncSender<()>,
    /// Whether the thread has done its part.
    is_prepared: Arc<AtomicBool>,
}

impl WalCheckpointer {
    pub(super) fn start(state_dir: &Path) -> anyhow::Result<Self> {
        let connection = Sqlite::open_existing(state_dir)?;
        // Closing any descriptor of the file would release all of this process's locks on it.
        let file = ManuallyDrop::new(File::open(state_dir.join(FILE_NAME))?);
        let ((start_passes, requests), is_prepared) =
            (sync_channel(0), Arc::<AtomicBool>::default());
        let checkpointer = Self {
            transactions: AtomicUsize::new(0),
            start_passes,
            is_prepared: Arc::clone(&is_prepared),
        };
        thread::Builder::new().spawn(move || {
            for () in requests {
                // SQLite syncs the database only after a complete checkpoint.
                let pass = |_| checkpoint(&connection).and_then(|_| Ok(file.sync_data()?));
                if let Err(error) = (0..BACKGROUND_PASSES).try_for_each(pass) {
                    log_failure(&error);
                }
                is_prepared.store(true, Ordering::Relaxed);
            }
        })?;
        Ok(checkpointer)
    }

    /// Call this while no other thread can use `writer`.
    pub(super) fn after_commit(&self, writer: &Sqlite, transactions: usize) {
        if self.is_prepared.load(Ordering::Relaxed) {
            // A reader can keep it from completing, and the next commit then tries again.
            let is_over = checkpoint(writer).inspect_err(log_failure).unwrap_or(true);
            self.is_prepared.store(!is_over, Ordering::Relaxed);
        } else if self.transactions.fetch_add(transactions, Ordering::Relaxed)
            >= TRANSACTIONS_PER_CHECKPOINT
            && self.start_passes.try_send(()).is_ok()
        {
            self.transactions.store(0, Ordering::Relaxed);
        }
    }
}

/// Returns whether the database now has every page of the log.
fn checkpoint(connection: &Sqlite) -> anyhow::Result<bool> {
    let mut rows = connection.query("PRAGMA wal_checkpoint(PASSIVE)", &[])?;
    let row = rows.first_mut().context("the checkpoint returned no result")?;
    let (is_busy, logged, copied) = (row.integer()? != 0, row.integer()?, row.integer()?);
    Ok(!is_busy && logged == copied)
}

/// A failure loses nothing, because the log keeps its pages.
fn log_failure(error: &anyhow::Error) {
    tracing::warn!("cannot copy the write-ahead log into the journal: {error:#}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_is_reused_after_a_checkpoint() {
        let directory = tempfile::tempdir().unwrap();
        let writer = Sqlite::open(directory.path(), |new| new.execute_script("CREATE TABLE t (n)"));
        let writer = writer.unwrap().for_sustained_writes().unwrap();
        let checkpointer = WalCheckpointer::start(directory.path()).unwrap();
        let insert = |transactions| {
            writer.execute_script("INSERT INTO t VALUES (1)").unwrap();
            checkpointer.after_commit(&writer, transactions);
            directory.path().join("journal.db-wal").metadata().unwrap().len()
        };
        assert!(insert(1) < insert(TRANSACTIONS_PER_CHECKPOINT));
        while checkpointer.transactions.load(Ordering::Relaxed) > 0 {
            checkpointer.after_commit(&writer, 0);
        }
        while !checkpointer.is_prepared.load(Ordering::Relaxed) {
            thread::yield_now();
        }
        let length = insert(0);
        assert_eq!(insert(0), length);
    }
}
