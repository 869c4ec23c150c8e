//! A session's log of changes, in JSON Lines. It refers to content, and never contains any.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::commits::HeadMove;
use super::version::Version;
use crate::event::is_default;
use crate::facts::disk::objects::{Location, open_private, remove_if_present};

/// The number in the name is the version of the format.
const FILE_NAME: &str = "log-1.jsonl";

crate::string_enum! {
    /// The moment that a checkpoint records.
    pub enum CheckpointKind {
        /// The start of the session.
        Start = "start",
        /// The start of a turn.
        Turn = "turn",
        /// Just before a call that changed files.
        Call = "call",
        /// A check has passed.
        Green = "green",
        /// Just before an undo.
        Undo = "undo",
        /// Just before changes that are not the agent's. These checkpoints are not listed.
        Other = "other",
    }
}

/// A checkpoint, and the changes that followed it.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) id: String,
    pub(super) time: Timestamp,
    pub(super) kind: CheckpointKind,
    /// The prompt or the command, with its credentials masked.
    pub(super) label: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) changes: Vec<FileChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) head: Option<HeadMove>,
    /// The files that git has just written from commits that the agent did not make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) from_git: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FileChange {
    pub(super) path: String,
    pub(super) by: Changer,
    pub(super) before: Option<Version>,
    pub(super) after: Option<Version>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_ignored: bool,
    /// Whether the agent created the earlier version's file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_own: bool,
}

/// Who changed a file. Unlike the author that policies see, this is the agent only if one of its
/// calls was running, and it is also the agent if that call was to git.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Changer {
    Agent(Method),
    Undo,
    /// The user, or another session.
    Other,
    /// The agent or someone else.
    Unknown,
}

/// How the agent changed a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Method {
    /// The call names the file, and changes a part of it.
    Edit,
    /// The call names the file, and replaces its content.
    Replace,
    Other,
}

impl Changer {
    /// Returns whether an undo reverts such a change without being forced.
    pub(super) fn is_revertible(self) -> bool {
        matches!(self, Self::Agent(_) | Self::Undo)
    }

    /// Returns whether a forced undo reverts such a change.
    pub(super) fn may_be_reverted(self) -> bool {
        self != Self::Other
    }
}

pub(super) struct Log(PathBuf);

impl Log {
    pub(super) fn at(location: &Location) -> Self {
        Self(location.directory().join(FILE_NAME))
    }

    pub(super) fn metadata(&self) -> io::Result<fs::Metadata> {
        fs::metadata(&self.0)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        remove_if_present(&self.0)
    }

    /// Writes an entry at `position`, and returns the position after it.
    pub(super) fn write(&self, position: u64, entry: &Entry) -> io::Result<u64> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        open_private(&self.0)?.write_all_at(&line, position)?;
        Ok(position + line.len() as u64)
    }

    /// Returns the entries in a range of positions, and the number of lines that are damaged.
    /// A log that has been removed has no entries.
    pub(super) fn read(&self, range: Range<u64>) -> io::Result<(Vec<Entry>, usize)> {
        let (mut entries, mut damaged) = (Vec::new(), 0);
        let mut file = match File::open(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((entries, damaged)),
            file => file?,
        };
        file.seek(SeekFrom::Start(range.start))?;
        for line in BufReader::new(file.take(range.end.saturating_sub(range.start))).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok(entry) => entries.push(entry),
                Err(_) => damaged += 1,
            }
        }
        Ok((entries, damaged))
    }
}

/// Groups the changes in `entries` by path, oldest first.
pub(super) fn changes_by_path(entries: &[Entry]) -> BTreeMap<&str, Vec<&FileChange>> {
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for change in entries.iter().flat_map(|entry| &entry.changes) {
        changes.entry(change.path.as_str()).or_default().push(change);
    }
    changes
}
