//! Opens the connections of a server's workers.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::connection::Journal;
use super::group_commit::{GroupMember, SharedWriter};
use super::sqlite::{self, Sqlite};

pub(crate) struct Connector {
    /// The URL of the PostgreSQL journal, or `None` for SQLite.
    url: Option<String>,
    state_dir: PathBuf,
    /// The inode of the SQLite journal, and the connection that writes to it.
    writer: Mutex<Option<(u64, Arc<SharedWriter>)>>,
}

impl Connector {
    pub(crate) fn new(url: Option<&str>, state_dir: &Path) -> Self {
        Self {
            url: url.map(str::to_owned),
            state_dir: state_dir.to_owned(),
            writer: Mutex::default(),
        }
    }

    pub(crate) fn connect(&self) -> anyhow::Result<Journal> {
        // This also creates or migrates the journal.
        let journal = Journal::connect(self.url.as_deref(), &self.state_dir)?;
        if self.url.is_some() {
            return Ok(journal);
        }
        Journal::open_with(None, &self.state_dir, || {
            let reader = Sqlite::open_existing(&self.state_dir)?;
            Ok(Arc::new(GroupMember::new(reader, self.writer()?)))
        })
    }

    /// Opens another writer if the user has replaced the journal.
    fn writer(&self) -> anyhow::Result<Arc<SharedWriter>> {
        let inode = self.state_dir.join(sqlite::FILE_NAME).metadata()?.ino();
        let mut current = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, writer)) = current.as_ref().filter(|(known, _)| *known == inode) {
            return Ok(Arc::clone(writer));
        }
        let (_, writer) = current.insert((inode, Arc::new(SharedWriter::open(&self.state_dir)?)));
        Ok(Arc::clone(writer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_connection_writes_to_the_journal_that_has_replaced_the_first() {
        let directory = tempfile::tempdir().unwrap();
        let connector = Connector::new(None, directory.path());
        let _first = connector.connect().unwrap();
        std::fs::remove_file(directory.path().join(sqlite::FILE_NAME)).unwrap();
        connector.connect().unwrap().write(|commit| commit.insert_blob("a", b"b")).unwrap();
        assert!(Journal::open(directory.path()).unwrap().has_blob("a").unwrap());
    }
}
