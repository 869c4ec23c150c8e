//! The changes that have been made to files on disk.

use serde::{Deserialize, Serialize};

use super::{Edit, Fingerprint, Path};

/// A file that changed on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The file's path.
    pub path: Path,
    /// How the file compares with its baseline, which is its content before the session changed it.
    pub kind: ChangeKind,
    /// Who changed the file.
    pub author: Author,
    /// The fingerprint of the content at the previous scan, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Fingerprint>,
    /// The fingerprint of the current content, unless the file was deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Fingerprint>,
    /// The whole change since the baseline, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<Vec<Edit>>,
}

impl Change {
    /// Creates a change whose content is unknown.
    pub fn new(path: Path, kind: ChangeKind, author: Author) -> Self {
        Self { path, kind, author, before: None, after: None, edits: None }
    }
}

crate::string_enum! {
    /// How a file compares with its baseline.
    pub enum ChangeKind {
        /// The file did not exist.
        Added = "added",
        /// The file's content differs.
        Modified = "modified",
        /// The file no longer exists.
        Deleted = "deleted",
        /// The file matches its baseline again.
        Restored = "restored",
    }
}

crate::string_enum! {
    /// Who made a [`Change`].
    #[non_exhaustive]
    pub enum Author {
        /// The agent.
        Agent = "agent",
        /// The agent, with the user's approval.
        Approved = "approved",
        /// Someone other than the agent, between tool calls.
        Person = "person",
        /// Git, from a commit that the session did not make.
        Git = "git",
        /// An unknown author, possibly another session.
        Unattributed = "unattributed",
    }
}
