//! The trait with which a module describes its transcripts.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use super::decoder::Decoder;
use super::detect::{Fields, SearchDir, TranscriptIds};
use super::rows::RowKey;

/// A way of recording a session.
pub(in crate::agents) trait Format: Sync {
    /// Returns the name that `replay` reports.
    fn name(&self) -> &'static str;

    /// Returns the transcript's ids if the record is in this format.
    fn detect(&self, fields: &Fields, path: &Path) -> Option<TranscriptIds>;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// Returns `true` if a client appends to the file while it runs. A crash can damage a line of
    /// such a file, and the user cannot be expected to repair it.
    fn is_append_only(&self) -> bool {
        false
    }

    /// Returns `None` if the row is read even when it is a copy.
    fn row_key(&self, _json: &[u8]) -> Option<RowKey> {
        None
    }

    /// Returns where the client puts the subagents of the session in `main`, which is in `parent`.
    fn subagent_dirs(&self, _main: &Path, _parent: &Path, _session: &str) -> Vec<SearchDir> {
        Vec::new()
    }

    /// Returns the directories where the client may keep transcripts of this project.
    fn project_dirs(&self, _home: &Path, _project: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns the names of the sessions in a database, or `None` if the file is not the client's
    /// database. Each session is addressed as if the database were its directory.
    fn list_database(&self, _file: &Path) -> Option<io::Result<Vec<String>>> {
        None
    }

    /// Returns the records of a session that [`Self::list_database`] names, one on each line.
    fn read_database(&self, _file: &Path, _session: &str) -> Option<io::Result<Box<dyn BufRead>>> {
        None
    }
}
