//! File state inferred from earlier tool calls. Replays use it because they have no disk access.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::event::{Access, FileEffect, FileTag, Fingerprint};

const MAX_FILES: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Known {
    Seen,
    Changed,
    Made,
}

/// The files are in order of use, with the most recent last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct KnownFiles(VecDeque<(Fingerprint, Known)>);

impl KnownFiles {
    pub(super) fn recognise(&self, files: &mut [FileEffect], sees_disk: bool) {
        if files.is_empty() {
            return;
        }
        // A command can delete a file that it has just created.
        let mut so_far = self.clone();
        for file in files {
            let known = so_far.get(&file.path.resolved);
            let in_own_folder = || {
                std::path::Path::new(&file.path.resolved)
                    .ancestors()
                    .any(|folder| so_far.get(&folder.to_string_lossy()) == Some(Known::Made))
            };
            if known == Some(Known::Made)
                || (!sees_disk && file.access == Access::Delete && in_own_folder())
            {
                file.tags.insert(FileTag::Own);
            }
            if !sees_disk {
                file.tags.extend(known.map(|_| FileTag::Exists));
                file.tags.extend(
                    (known >= Some(Known::Changed) && file.has(FileTag::Reverts))
                        .then_some(FileTag::Restores),
                );
            }
            so_far.remember(std::slice::from_ref(file));
        }
    }

    pub(super) fn remember(&mut self, files: &[FileEffect]) {
        for file in files.iter().filter(|file| !file.has(FileTag::Pattern)) {
            let before = self.get(&file.path.resolved);
            let now = match file.access {
                Access::Read if file.has(FileTag::Missing) => before,
                Access::Read => before.or(Some(Known::Seen)),
                Access::Write if file.has(FileTag::Moved) => Some(Known::Seen),
                Access::Write if file.has(FileTag::Own) || !file.has(FileTag::Exists) => {
                    Some(Known::Made)
                }
                Access::Write => Some(Known::Changed),
                Access::Delete => None,
            };
            self.set(&file.path.resolved, now);
        }
    }

    fn set(&mut self, path: &str, known: Option<Known>) {
        let key = Fingerprint::of(path);
        self.0.retain(|&(other, _)| other != key);
        self.0.extend(known.map(|known| (key, known)));
        if self.0.len() > MAX_FILES {
            // Forget files that were only read before files that the session created or changed.
            self.0.remove(self.0.iter().position(|&(_, known)| known == Known::Seen).unwrap_or(0));
        }
    }

    fn get(&self, path: &str) -> Option<Known> {
        let key = Fingerprint::of(path);
        self.0.iter().find(|&&(other, _)| other == key).map(|&(_, known)| known)
    }
}
