//! The changes that have been made to files on disk.

use std::collections::BTreeSet;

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
    /// A fact: the policies whose question about this file the user has approved. If it lists any,
    /// every other policy is told that the author is [`Author::Agent`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub approved_for: BTreeSet<String>,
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
        let approved_for = BTreeSet::new();
        Self { path, kind, author, approved_for, before: None, after: None, edits: None }
    }

    /// Returns `true` if the user has approved this change only for other policies than this one.
    pub(crate) fn is_approved_only_for_others(&self, policy: &str) -> bool {
        !self.approved_for.is_empty() && !self.approved_for.contains(policy)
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
