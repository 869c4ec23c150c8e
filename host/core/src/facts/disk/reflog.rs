//! Follows the moves of `HEAD`, and starts git only if there are any.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::{Git, is_object_id};
use super::lookup::failure;
use crate::event::Fingerprint;

/// The reflog actions that reach or replay existing work.
const REPLAYS: &[&str] = &["checkout", "clone", "pull", "merge", "rebase", "reset", "cherry-pick"];

/// The log of the commits that `HEAD` has pointed to, and how much of it has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reflog {
    /// The file `logs/HEAD` in the git directory. A repository that uses reftable has no such file.
    path: PathBuf,
    /// The number of bytes read. With reftable, the number of entries.
    offset: u64,
    /// With reftable, the fingerprint of the list of tables, which every update replaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tables: Option<Fingerprint>,
}

/// One move of `HEAD`.
pub(super) struct Move {
    pub(super) commit: String,
    pub(super) work: Work,
}

/// Whose work a commit contains.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Existing,
    New,
    /// The commit ends a merge or a rebase that had stopped, so it can contain both.
    Mixed,
}

impl Reflog {
    pub(super) fn at_start(path: PathBuf) -> Self {
        Self { path, offset: 0, tables: None }
    }

    /// Starts at the current end of the log of the repository that contains `root`.
    pub(super) fn at_end(path: PathBuf, root: &Path) -> io::Result<Self> {
        let mut reflog = Self::at_start(path);
        if reflog.read_from_tables(root)?.is_none() {
            reflog.offset = reflog.size().map_err(|error| failure("read", &reflog.path, &error))?;
        }
        Ok(reflog)
    }

    /// Returns how much of the log has been read. It decreases if the log is cut or replaced.
    pub(super) fn position(&self) -> u64 {
        self.offset
    }

    pub(super) fn git_dir(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }

    /// Returns the moves since the last call, in the repository that contains `root`.
    ///
    /// A log that is disabled or has been expired shows no moves. That hides nothing, because a
    /// move is only ever a reason to attribute a change to git.
    pub(super) fn read_moves(&mut self, root: &Path) -> io::Result<Vec<Move>> {
        if let Some(moves) = self.read_from_tables(root)? {
            return Ok(moves);
        }
        let text = self.read_new().map_err(|error| failure("read", &self.path, &error))?;
        Ok(String::from_utf8_lossy(&text).lines().filter_map(Move::parse).collect())
    }

    /// Returns `None` if the repository does not use reftable.
    fn read_from_tables(&mut self, root: &Path) -> io::Result<Option<Vec<Move>>> {
        let list = self.git_dir().join("reftable/tables.list");
        if !list.is_file() {
            return Ok(None);
        }
        let tables = fs::read(&list).map_err(|error| failure("read", &list, &error))?;
        let tables = Some(Fingerprint::of(tables));
        let Some(git) = Git::discover(root).filter(|_| tables != self.tables) else {
            return Ok(Some(Vec::new()));
        };
        let mut entries = git.reflog()?;
        let known = std::mem::replace(&mut self.offset, entries.len() as u64);
        self.tables = tables;
        entries.truncate(entries.len().saturating_sub(known.try_into().unwrap_or(usize::MAX)));
        Ok(Some(entries.iter().filter_map(|(commit, action)| Move::new(commit, action)).collect()))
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
    fn new(commit: &str, action: &str) -> Option<Self> {
        // Renaming a branch logs a move to an id of zeros, which is not a commit.
        let is_commit = is_object_id(commit) && commit.bytes().any(|digit| digit != b'0');
        // The rest of the action is the commit's message.
        let verb = action.split(": ").next().unwrap_or_default();
        let work = if verb == "commit (merge)" || verb.ends_with("(continue)") {
            Work::Mixed
        } else if REPLAYS.iter().any(|replay| verb.starts_with(replay)) {
            Work::Existing
        } else {
            Work::New
        };
        is_commit.then(|| Self { commit: commit.to_owned(), work })
    }

    /// Parses `OLD NEW AUTHOR TIME<tab>ACTION`.
    fn parse(line: &str) -> Option<Self> {
        let (fields, action) = line.split_once('\t').unwrap_or((line, ""));
        Self::new(fields.split(' ').nth(1)?, action)
    }
}
