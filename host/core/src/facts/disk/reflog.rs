//! Follows the moves of `HEAD` without starting git.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::git::is_object_id;
use super::lookup::failure;

/// The reflog actions that reach or replay existing work.
const REPLAYS: &[&str] =
    &["checkout", "pull", "merge", "rebase", "reset", "cherry-pick", "commit (merge)"];

/// The log of the commits that `HEAD` has pointed to, and how much of it has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reflog {
    path: PathBuf,
    offset: u64,
}

/// One move of `HEAD`.
pub(super) struct Move {
    pub(super) commit: String,
    /// Whether the commit contains new work.
    pub(super) makes_commit: bool,
}

impl Reflog {
    /// Starts at the current end of the log.
    pub(super) fn at_end(path: PathBuf) -> io::Result<Self> {
        let mut reflog = Self { path, offset: 0 };
        reflog.offset = reflog.size().map_err(|error| failure("read", &reflog.path, &error))?;
        Ok(reflog)
    }

    /// Returns the moves since the last call.
    ///
    /// A log that is disabled or has been expired shows no moves. That hides nothing, because a
    /// move is only ever a reason to attribute a change to git.
    pub(super) fn read_moves(&mut self) -> io::Result<Vec<Move>> {
        let text = self.read_new().map_err(|error| failure("read", &self.path, &error))?;
        Ok(String::from_utf8_lossy(&text).lines().filter_map(Move::parse).collect())
    }

    fn read_new(&mut self) -> io::Result<Vec<u8>> {
        let (size, mut text) = (self.size()?, Vec::new());
        if size > self.offset {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(self.offset))?;
            file.take(size - self.offset).read_to_end(&mut text)?;
        }
        self.offset = size;
        Ok(text)
    }

    fn size(&self) -> io::Result<u64> {
        match fs::metadata(&self.path) {
            Ok(metadata) => Ok(if metadata.is_file() { metadata.len() } else { 0 }),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(0)
            }
            Err(error) => Err(error),
        }
    }
}

impl Move {
    /// Parses `OLD NEW AUTHOR TIME<tab>ACTION`.
    fn parse(line: &str) -> Option<Self> {
        let (fields, action) = line.split_once('\t').unwrap_or((line, ""));
        // Renaming a branch logs a move to an id of zeros, which is not a commit.
        let commit = fields
            .split(' ')
            .nth(1)
            .filter(|id| is_object_id(id) && id.bytes().any(|digit| digit != b'0'))?;
        let makes_commit = !REPLAYS.iter().any(|verb| action.starts_with(verb));
        Some(Self { commit: commit.to_owned(), makes_commit })
    }
}
