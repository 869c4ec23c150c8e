//! Remembers the files that earlier calls downloaded, until the model reads them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::event::{Access, Command, CommandTag, FileEffect, FileTag, Fingerprint};
use crate::queue::push_bounded;

const MAX_DOWNLOADS: usize = 32;

/// The fingerprints of the files' paths, with the latest last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct UnreadDownloads(VecDeque<Fingerprint>);

impl UnreadDownloads {
    /// Records the files of a call that has run.
    pub(super) fn record(&mut self, files: &[FileEffect]) {
        let is_used =
            |file: &&FileEffect| !file.has(FileTag::Metadata) && !file.has(FileTag::Unseen);
        for file in files.iter().filter(is_used) {
            let path = Fingerprint::of(&file.path.resolved);
            self.0.retain(|earlier| *earlier != path);
            if file.access == Access::Write && file.has(FileTag::Downloaded) {
                push_bounded(&mut self.0, path, MAX_DOWNLOADS);
            }
        }
    }

    /// Tags the commands that run one of the files.
    pub(super) fn annotate(&self, commands: &mut [Command]) {
        for command in commands {
            if command.script.as_ref().is_some_and(|path| self.0.contains(&Fingerprint::of(path))) {
                command.tags.insert(CommandTag::RunsDownload);
            }
        }
    }
}
