//! The uncommitted work that a turn has deleted or replaced.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{FileTag, Path};

/// The work that existed before a turn, that git does not have, and that the turn removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LostWork {
    /// The id of the checkpoint at the start of the turn.
    pub checkpoint: String,
    /// The files that were affected.
    pub files: Vec<LostFile>,
}

/// A file that a turn deleted, or removed uncommitted words from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LostFile {
    /// The file's path.
    pub path: Path,
    /// What happened to the file, and whether it can be restored.
    #[serde(default)]
    pub tags: BTreeSet<FileTag>,
    /// The number of words that the file had before the turn, and that git did not have.
    #[serde(default)]
    pub words: u32,
    /// How many of those words the file no longer has.
    #[serde(default)]
    pub lost_words: u32,
}
