//! File state inferred from earlier tool calls. Replays use it because they have no disk access.

use std::collections::VecDeque;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::event::{Access, FileEffect, FileTag, Fingerprint};

const MAX_FILES: usize = 300;

/// What the session has done to a file. The lowercase names are part of the journal's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum FileState {
    /// The file was read, or was moved to this path.
    Seen,
    /// The file already existed, and the session wrote to it.
    Changed,
    /// The session created the file.
    #[serde(rename = "made")]
    Created,
}

/// The files that earlier calls have used, by the fingerprints of their paths.
///
/// The files are in order of use, with the most recent last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct KnownFiles(VecDeque<(Fingerprint, FileState)>);

impl KnownFiles {
    /// Adds the tags that follow from earlier calls, such as [`FileTag::Own`].
    pub(super) fn annotate(&self, files: &mut [FileEffect], reports_changes: bool) {
        if files.is_empty() {
            return;
        }
        // A command can delete a file that it has just created.
        let mut files_so_far = self.clone();
        for file in files {
            let state = files_so_far.get(&file.path.resolved);
            let is_in_own_dir = || {
                Path::new(&file.path.resolved).ancestors().any(|directory| {
                    files_so_far.get(&directory.to_string_lossy()) == Some(FileState::Created)
                })
            };
            if state == Some(FileState::Created)
                || (!reports_changes && file.access == Access::Delete && is_in_own_dir())
            {
                file.tags.insert(FileTag::Own);
            }
            if !reports_changes {
                file.tags.extend(state.map(|_| FileTag::Exists));
                file.tags.extend(
                    (state >= Some(FileState::Changed) && file.has(FileTag::Reverts))
                        .then_some(FileTag::Restores),
                );
            }
            files_so_far.record(std::slice::from_ref(file));
        }
    }

    /// Records the effects of a call that has run.
    pub(super) fn record(&mut self, files: &[FileEffect]) {
        for file in files.iter().filter(|file| !file.has(FileTag::Pattern)) {
            let before = self.get(&file.path.resolved);
            let after = match file.access {
                Access::Read if file.has(FileTag::Missing) => before,
                Access::Read => before.or(Some(FileState::Seen)),
                Access::Write if file.has(FileTag::Moved) => Some(FileState::Seen),
                Access::Write if file.has(FileTag::Own) || !file.has(FileTag::Exists) => {
                    Some(FileState::Created)
                }
                Access::Write => Some(FileState::Changed),
                Access::Delete => None,
            };
            self.set(&file.path.resolved, after);
        }
    }

    fn set(&mut self, path: &str, state: Option<FileState>) {
        let key = Fingerprint::of(path);
        self.0.retain(|&(other, _)| other != key);
        self.0.extend(state.map(|state| (key, state)));
        if self.0.len() > MAX_FILES {
            // Forget files that were only read before files that the session created or changed.
            self.0.remove(
                self.0.iter().position(|&(_, state)| state == FileState::Seen).unwrap_or(0),
            );
        }
    }

    fn get(&self, path: &str) -> Option<FileState> {
        let key = Fingerprint::of(path);
        self.0.iter().find(|&&(other, _)| other == key).map(|&(_, state)| state)
    }
}
