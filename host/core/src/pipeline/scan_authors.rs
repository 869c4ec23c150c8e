//! Decides who made each of the changes that one scan finds.

use std::cell::OnceCell;

use crate::event::{Access, Author, CallFacts, FileEffect, FileTag, Path};
use crate::facts::disk::Authors;
use crate::facts::disk::checkpoints::{Changer, Method};
use crate::text::one_line;

const MAX_SUMMARY_CHARS: usize = 200;

/// What is known about the time since the previous scan.
pub(super) struct ScanAuthors<'a> {
    /// The agent's running calls that could write.
    pub(super) writers: Vec<&'a CallFacts>,
    /// The author of a change that no call names and no other session may have made.
    pub(super) presumed: Author,
    /// Whether the agent was working even if no call is known, as in a round of a run.
    pub(super) is_working_unseen: bool,
    /// Whether the agent has said that it is done.
    pub(super) has_finished: bool,
    /// A file that the host itself writes.
    pub(super) host_file: Option<&'a std::path::Path>,
    /// Returns whether another session may have written to the workspace.
    pub(super) find_other_writers: &'a dyn Fn() -> bool,
    pub(super) has_other_writers: OnceCell<bool>,
}

impl ScanAuthors<'_> {
    fn is_shared(&self) -> bool {
        *self.has_other_writers.get_or_init(self.find_other_writers)
    }

    fn altered_files(&self) -> impl Iterator<Item = &FileEffect> {
        let files = self.writers.iter().flat_map(|call| &call.effects.files);
        files.filter(|file| file.access != Access::Read)
    }

    /// Returns whether a running call changes a path as a side effect of changing another.
    fn is_implied(&self, path: &Path) -> bool {
        // These are new parent directories, backups, and compressed or unpacked copies.
        let extends = |long: &str, short: &str| {
            long.strip_prefix(short).is_some_and(|rest| rest.starts_with(['/', '.', '~']))
        };
        let mut named = self.altered_files().map(|file| &file.path.resolved);
        // The effect of replacing a symlink has the path of its target.
        let commands = self.writers.iter().flat_map(|call| &call.effects.commands);
        let mut arguments = commands
            .filter(|command| ["ln", "mv"].contains(&command.program.as_str()))
            .flat_map(|command| &command.arguments);
        named.any(|named| extends(named, &path.resolved) || extends(&path.resolved, named))
            || arguments.any(|argument| {
                std::path::Path::new(&path.resolved).ends_with(argument.trim_start_matches("./"))
            })
    }
}

impl Authors for ScanAuthors<'_> {
    fn author(&self, path: &Path) -> Author {
        if self.altered_files().any(|file| covers(file, path)) {
            Author::Agent
        } else if self.is_shared() {
            Author::Unattributed
        } else {
            self.presumed
        }
    }

    fn changer(&self, path: &Path) -> Changer {
        if self.host_file == Some(path.resolved.as_ref()) {
            return Changer::Other;
        }
        let runs_opaque = self.writers.iter().any(|call| !call.effects.opaque.is_empty());
        let named: Vec<_> = self.altered_files().filter(|file| covers(file, path)).collect();
        if named.iter().any(|file| file.has(FileTag::Replaces)) {
            Changer::Agent(Method::Replace)
        } else if !named.is_empty() && named.iter().all(|file| is_edit(file)) {
            Changer::Agent(Method::Edit)
        } else if !named.is_empty() || self.is_implied(path) {
            Changer::Agent(Method::Other)
        } else {
            match self.presumed {
                Author::Agent if (runs_opaque || self.is_working_unseen) && !self.is_shared() => {
                    Changer::Agent(Method::Other)
                }
                Author::Person => Changer::Other,
                _ if self.has_finished && self.writers.is_empty() => Changer::Other,
                _ => Changer::Unknown,
            }
        }
    }

    fn agent_work(&self) -> Option<String> {
        let summaries: Vec<_> = self.writers.iter().map(|call| call.summary.as_str()).collect();
        if summaries.is_empty() {
            return self.is_working_unseen.then(|| "the agent's work".to_owned());
        }
        Some(one_line(&summaries.join("; "), MAX_SUMMARY_CHARS))
    }
}

fn covers(file: &FileEffect, path: &Path) -> bool {
    std::path::Path::new(&path.resolved).starts_with(&file.path.resolved)
        || fast_glob::glob_match(&file.path.resolved, &path.resolved)
}

/// Returns whether an effect changes only a part of a file.
fn is_edit(file: &FileEffect) -> bool {
    let others = [FileTag::Tree, FileTag::Reverts, FileTag::Moved, FileTag::Metadata];
    file.access == Access::Write && !others.into_iter().any(|tag| file.has(tag))
}
