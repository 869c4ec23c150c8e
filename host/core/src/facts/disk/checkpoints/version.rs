//! The state of one path at one time, and the current state of every path.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::event::Fingerprint;
use crate::facts::disk::mode::Mode;
use crate::facts::disk::objects::{ObjectId, Objects};
use crate::facts::disk::store::Stored;
use crate::facts::disk::subtree::at_or_under;

/// A file, a symlink or a directory. The names in JSON are part of the log's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) mode: Mode,
    pub(super) size: u64,
    /// The fingerprint of the metadata, which identifies a file whose content was not read.
    pub(super) stamp: Fingerprint,
    pub(super) content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Content {
    Directory,
    /// The bytes of a file, or the target of a symlink.
    Saved(ObjectId),
    /// Content that git has as `blob`. The store may have it too.
    Committed {
        id: ObjectId,
        blob: String,
    },
    /// Content that Git LFS has. `blob` is the pointer that git has at `path`.
    Lfs {
        id: ObjectId,
        blob: String,
        path: String,
    },
    NotSaved(Reason),
}

/// Why a version was not saved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::facts::disk) enum Reason {
    TooLarge,
    Excluded,
    Unreadable,
    CommitLost,
    StoreFull,
    /// One scan saves a limited amount, and the next one continues.
    Deferred,
    Failed,
}

impl Reason {
    pub(in crate::facts::disk) fn describe(self) -> &'static str {
        match self {
            Self::TooLarge => "it is larger than `checkpoints.max_file_mib`",
            Self::Excluded => "it matches `checkpoints.exclude`",
            Self::Unreadable => "it could not be read",
            Self::CommitLost => "it was committed, and the repository no longer has that commit",
            Self::StoreFull => "the store was full",
            Self::Deferred => "too many other files had to be saved first",
            Self::Failed => "the store could not be written",
        }
    }
}

impl Version {
    pub(super) fn directory(mode: Mode) -> Self {
        Self::without_stamp(mode, 0, Content::Directory)
    }

    pub(super) fn without_stamp(mode: Mode, size: u64, content: Content) -> Self {
        Self { mode, size, stamp: Fingerprint::default(), content }
    }

    pub(super) fn id(&self) -> Option<&ObjectId> {
        match &self.content {
            Content::Saved(id) | Content::Committed { id, .. } | Content::Lfs { id, .. } => {
                Some(id)
            }
            Content::Directory | Content::NotSaved(_) => None,
        }
    }

    pub(super) fn not_saved(&self) -> Option<Reason> {
        match self.content {
            Content::NotSaved(reason) => Some(reason),
            _ => None,
        }
    }

    /// Returns whether the version can be written back.
    pub(super) fn is_restorable(&self, objects: &Objects) -> bool {
        match &self.content {
            Content::Directory | Content::Committed { .. } | Content::Lfs { .. } => true,
            Content::Saved(id) => objects.contains(id),
            Content::NotSaved(_) => false,
        }
    }

    pub(super) fn has_content_of(&self, other: &Self) -> bool {
        match self.id().zip(other.id()) {
            Some((one, other)) => one == other,
            None => self.stamp == other.stamp && self.size == other.size,
        }
    }
}

/// Returns whether two states of a path are equal. `None` means that nothing is there.
pub(super) fn is_same(one: Option<&Version>, other: Option<&Version>) -> bool {
    match one.zip(other) {
        Some((one, other)) => one.mode == other.mode && one.has_content_of(other),
        None => one.is_none() && other.is_none(),
    }
}

/// The latest state of each path that may differ from the starting commit.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::facts::disk) struct Versions {
    pub(super) paths: BTreeMap<String, Current>,
    /// The paths that a command has recorded without updating the session's snapshot.
    pub(super) ahead_of_snapshot: BTreeSet<String>,
    /// What each path was before an undo that no hook has seen yet. The undo may not have finished.
    pub(super) before_undo: BTreeMap<String, Option<Version>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Current {
    pub(super) version: Option<Version>,
    pub(super) is_ignored: bool,
    /// Whether the agent created the entry, and nobody else has changed it.
    pub(super) is_own: bool,
}

impl Stored for Versions {
    const NAME: &str = "versions";

    /// Fusebox 0.1.0 had no checkpoints.
    fn migrate(_: &[u8]) -> Option<Self> {
        None
    }
}

impl Versions {
    /// Returns the files at or under `path` that cannot be restored, and whether each is ignored.
    pub(in crate::facts::disk) fn unsaved_under(
        &self,
        path: &str,
        objects: &Objects,
    ) -> impl Iterator<Item = (&String, bool)> {
        let is_unsaved = |current: &Current| {
            current.version.as_ref().is_some_and(|version| !version.is_restorable(objects))
        };
        let unsaved =
            at_or_under(&self.paths, path).filter(move |(_, current)| is_unsaved(current));
        unsaved.map(|(path, current)| (path, current.is_ignored))
    }

    pub(in crate::facts::disk) fn is_own(&self, path: &str) -> bool {
        self.paths.get(path).is_some_and(|current| current.is_own)
    }

    /// Returns the reason for each file that was not saved.
    pub(in crate::facts::disk) fn not_saved(&self) -> impl Iterator<Item = (&String, Reason)> {
        let paths = self.paths.iter();
        paths.filter_map(|(path, current)| Some((path, current.version.as_ref()?.not_saved()?)))
    }

    pub(super) fn object_ids(&self) -> impl Iterator<Item = &ObjectId> {
        let current = self.paths.values().map(|current| &current.version);
        current.chain(self.before_undo.values()).filter_map(|version| version.as_ref()?.id())
    }
}
