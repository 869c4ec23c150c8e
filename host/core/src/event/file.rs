//! The reads, writes and deletions that a tool call would make.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Path;

crate::string_enum! {
    /// What a call does to a file.
    pub enum Access {
        /// The call reads the file.
        Read = "read",
        /// The call creates or changes the file.
        Write = "write",
        /// The call removes the file.
        Delete = "delete",
    }
}

/// An access to a file by a tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileEffect {
    /// What the call does to the file.
    pub access: Access,
    /// The file's path. Credentials in it are replaced with `*`, and it then has
    /// [`FileTag::Pattern`].
    pub path: Path,
    /// Other facts about the file and the access.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<FileTag>,
    /// The text that changes, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<Vec<Edit>>,
    /// The root of the other repository that holds the file, if the access changes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    /// Whether the access is in a script that the call only names.
    #[serde(skip)]
    pub(crate) is_from_script: bool,
    /// The source of a copy, from which the edits can be computed. It is not masked, and is never
    /// stored or shown.
    #[serde(skip)]
    pub(crate) copy_of: Option<String>,
    /// The names of the tests that the access changes, if it changes nothing outside them.
    #[serde(skip)]
    pub(crate) tests: Option<BTreeSet<String>>,
}

impl FileEffect {
    /// Creates an effect with no tags and unknown edits.
    pub fn new(access: Access, path: Path) -> Self {
        Self {
            access,
            path,
            tags: BTreeSet::new(),
            edits: None,
            repository: None,
            is_from_script: false,
            copy_of: None,
            tests: None,
        }
    }

    pub(crate) fn tagged(mut self, tag: FileTag) -> Self {
        self.tags.insert(tag);
        self
    }

    /// Sets the text that the write changes.
    pub fn with_edits(self, edits: Vec<Edit>) -> Self {
        Self { edits: Some(edits), ..self }
    }

    pub(crate) fn has(&self, tag: FileTag) -> bool {
        self.tags.contains(&tag)
    }
}

crate::string_enum! {
    /// A fact about a [`FileEffect`].
    #[non_exhaustive]
    pub enum FileTag {
        /// Everything under the path is also affected.
        Tree = "tree",
        /// The path contains wildcards that could not be expanded.
        Pattern = "pattern",
        /// The file exists.
        Exists = "exists",
        /// The file does not exist.
        Missing = "missing",
        /// This session created the file.
        Own = "own",
        /// Git ignores the file.
        Ignored = "ignored",
        /// Git can restore the file's current content.
        Committed = "committed",
        /// The file is the source or the destination of a move.
        Moved = "moved",
        /// Git rewrites the file from the index or the last commit.
        Reverts = "reverts",
        /// The write restores the content from before the session changed it.
        Restores = "restores",
        /// The access involves only the file's name, mode or times, and not its content.
        Metadata = "metadata",
        /// The write replaces the whole content of a file that exists.
        Replaces = "replaces",
        /// Only calls that edit a part of the file changed it. This applies to a
        /// [`LostFile`](super::LostFile).
        Edited = "edited",
        /// A checkpoint holds everything that the access destroys, apart from dependencies and
        /// build output.
        Saved = "saved",
        /// Checkpoints are on, but the access destroys something in the workspace that they do not
        /// hold.
        Unsaved = "unsaved",
        /// The access changes a test that was failing before the agent changed any source code.
        Failing = "failing",
        /// The content that is read does not reach the model or another machine. It goes into
        /// variables or a copy with the same name, or only the names in it are printed.
        Unseen = "unseen",
        /// A push would send a commit that adds the file. The effect is a read with the tag
        /// `metadata`.
        Pushed = "pushed",
        /// The write stores text that was downloaded or decoded.
        Downloaded = "downloaded",
    }
}

/// One replacement of text in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    /// The text that is removed. `None` if the whole file is replaced and its content is unknown.
    pub before: Option<String>,
    /// The text that is inserted.
    pub after: String,
}

impl Edit {
    /// Creates an edit that replaces `before` with `after`.
    pub fn replace(before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { before: Some(before.into()), after: after.into() }
    }

    /// Creates an edit that replaces the whole content of the file.
    pub fn overwrite(content: impl Into<String>) -> Self {
        Self { before: None, after: content.into() }
    }

    pub(crate) fn size(&self) -> usize {
        self.before.as_ref().map_or(0, String::len) + self.after.len()
    }
}
