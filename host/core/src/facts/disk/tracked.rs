//! The files that git has tracked at any time during the session.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::git::Git;
use super::store::Stored;

/// Sorted paths, relative to the workspace. A list is faster to load than a set.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct TrackedFiles(Vec<String>);

impl Stored for TrackedFiles {
    const NAME: &str = "tracked";

    /// Fusebox 0.1.0 did not store this list.
    fn migrate(_: &[u8]) -> Option<Self> {
        None
    }
}

impl From<BTreeSet<String>> for TrackedFiles {
    fn from(paths: BTreeSet<String>) -> Self {
        Self(paths.into_iter().collect())
    }
}

impl TrackedFiles {
    /// Lists the files in the index, in submodules, and in `commit` if it still exists.
    pub(super) fn list(root: &Path, commit: Option<&str>) -> io::Result<Self> {
        let Some(git) = Git::discover(root) else { return Ok(Self::default()) };
        let mut paths = git.indexed_files_with_submodules()?;
        if let Some(commit) = commit.filter(|commit| !git.has_discarded(commit)) {
            paths.append(&mut git.files_in(commit)?);
        }
        Ok(paths.into())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.first_from(path) == Some(path)
    }

    pub(super) fn has_file_at_or_under(&self, path: &str) -> bool {
        self.contains(path) || {
            let prefix = format!("{path}/");
            self.first_from(&prefix).is_some_and(|file| file.starts_with(&prefix))
        }
    }

    fn first_from(&self, start: &str) -> Option<&str> {
        self.0.get(self.0.partition_point(|path| path.as_str() < start)).map(String::as_str)
    }
}
