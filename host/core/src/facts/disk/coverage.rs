//! Works out whether the checkpoints hold everything that an effect or a command would destroy.

use std::cell::LazyCell;
use std::path::Path;
use std::{io, iter};

use super::checkpoints::Versions;
use super::git::Git;
use super::objects::{ObjectId, Objects};
use super::snapshot::{Omission, Snapshot};
use super::subtree::{is_within, parents};
use crate::event::{Discarded, FileEffect, FileTag};
use crate::facts::PathResolver;
use crate::facts::paths::strip_dir;

/// What the checkpoints hold.
pub(super) struct Coverage<'a> {
    pub(super) snapshot: Snapshot,
    pub(super) files: Files<'a>,
}

pub(super) enum Files<'a> {
    Saved(Versions, &'a Objects),
    /// Nothing is being saved. These files would not be, each with whether it is ignored.
    Predicted(Vec<(String, bool)>),
}

/// Something in the workspace that the checkpoints do not hold.
struct Gap {
    path: String,
    is_ignored: bool,
    omission: Option<Omission>,
}

impl Coverage<'_> {
    /// Returns `saved`, `unsaved`, or neither if checkpoints are not meant to hold the file.
    pub(super) fn file_tag(&self, file: &FileEffect, paths: &PathResolver) -> Option<FileTag> {
        let relative = file.path.relative.as_deref()?;
        if !file.has(FileTag::Pattern) {
            return self.path_tag(relative, file.has(FileTag::Tree));
        }
        let Some(matches) = paths.glob("", &file.path.resolved) else {
            // There are too many to list, so everything that they could be among has to be saved.
            let fixed = parents(relative).find(|parent| !parent.contains(['*', '?', '[']))?;
            let could_match = |gap: &Gap| {
                gap.omission.is_some_and(|reason| reason != Omission::Repository)
                    || iter::once(gap.path.as_str())
                        .chain(parents(&gap.path))
                        .any(|path| fast_glob::glob_match(relative, path))
            };
            let is_unsaved = self.gaps(fixed).iter().any(could_match);
            return Some(if is_unsaved { FileTag::Unsaved } else { FileTag::Saved });
        };
        let root = paths.workspace()?;
        let tag = |path: &String| self.path_tag(strip_dir(root, path)?, file.has(FileTag::Tree));
        let tags: Vec<_> = matches.iter().map(tag).collect();
        if tags.contains(&Some(FileTag::Unsaved)) {
            return Some(FileTag::Unsaved);
        }
        tags.iter().all(Option::is_some).then_some(FileTag::Saved)
    }

    fn path_tag(&self, path: &str, is_tree: bool) -> Option<FileTag> {
        let mut gaps = self.gaps(path);
        gaps.retain(|gap| is_tree || is_within(path, &gap.path));
        if gaps.is_empty() {
            return self.snapshot.attributes(path).map(|_| FileTag::Saved);
        }
        // Another worktree has its own checkpoints, and the agent's own files are not the user's work.
        let is_exempt = |gap: &Gap| {
            (gap.omission == Some(Omission::Worktree)
                && gap.path != path
                && is_within(path, &gap.path))
                || self.is_own(gap)
        };
        (!gaps.iter().all(is_exempt)).then_some(FileTag::Unsaved)
    }

    /// Returns whether everything that a git command discards could be brought back.
    ///
    /// Git is asked only if no earlier command of the call can have changed its answer.
    pub(super) fn holds(&self, discarded: &Discarded, root: &Path, can_ask_git: bool) -> bool {
        let relative =
            |path: &str| Some(Path::new(path).strip_prefix(root).ok()?.to_str()?.to_owned());
        let directory = Path::new(&discarded.directory);
        let top = directory.ancestors().find(|parent| parent.join(".git").exists());
        let Some((top, git)) = top.zip(top.and_then(Git::discover)) else { return false };
        let Some(top) = relative(&top.to_string_lossy())
            .or_else(|| (!discarded.paths.is_empty()).then(String::new))
        else {
            return false;
        };
        let scopes = if discarded.paths.is_empty() {
            Some(vec![top.clone()])
        } else {
            discarded.paths.iter().map(|path| relative(path)).collect()
        };
        let Some(scopes) = scopes else { return false };

        let indexed =
            LazyCell::new(|| Git::discover(root).filter(|_| can_ask_git)?.indexed_files().ok());
        let is_discarded = |gap: &Gap| {
            // A file in another repository may be tracked there, whatever this one says about it.
            let is_tracked = || {
                indexed
                    .as_ref()
                    .filter(|_| top.is_empty())
                    .is_none_or(|files| files.iter().any(|file| is_within(file, &gap.path)))
            };
            match gap.omission {
                _ if is_within(&top, &gap.path) => true,
                Some(Omission::Repository | Omission::Worktree) => {
                    discarded.nested_repositories
                        && Path::new(&gap.path) != Path::new(&top).join(".git")
                }
                _ if gap.is_ignored && top.is_empty() => discarded.ignored_files,
                _ => discarded.untracked_files || (discarded.tracked_files && is_tracked()),
            }
        };
        let are_files_saved = !scopes
            .iter()
            .flat_map(|scope| self.gaps(scope))
            .any(|gap| !self.is_own(&gap) && is_discarded(&gap));
        let are_commits_kept = || {
            can_ask_git
                && git
                    .are_merged(&discarded.branches, discarded.new_head.as_deref())
                    .unwrap_or(false)
        };
        let resets_index = discarded.tracked_files && discarded.paths.is_empty();
        are_files_saved
            && (discarded.branches.is_empty() || are_commits_kept())
            && (!resets_index || self.holds_index(&git).unwrap_or(false))
    }

    /// Returns whether each staged version of a file is also on disk or in the store.
    fn holds_index(&self, git: &Git) -> io::Result<bool> {
        for blob in git.blobs_only_in_index()? {
            let id =
                git.read_blob(&blob, None, |content| ObjectId::of_copy(content, &mut io::sink()))?;
            if !matches!(&self.files, Files::Saved(_, objects) if objects.contains(&id)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the gaps above, at or under `path`. Dependencies and build output do not count.
    fn gaps(&self, path: &str) -> Vec<Gap> {
        let omitted = self
            .snapshot
            .omissions(path)
            .into_iter()
            .filter(|(_, reason)| *reason != Omission::Generated);
        let omitted = omitted.map(|(path, reason)| Gap {
            path,
            is_ignored: reason != Omission::Unreadable,
            omission: Some(reason),
        });
        let file = |(path, is_ignored): (&String, bool)| Gap {
            path: path.clone(),
            is_ignored,
            omission: None,
        };
        match &self.files {
            Files::Saved(versions, objects) => {
                omitted.chain(versions.unsaved_under(path, objects).map(file)).collect()
            }
            Files::Predicted(unsaved) => {
                let under = unsaved.iter().filter(|(file, _)| is_within(file, path));
                omitted.chain(under.map(|(path, is_ignored)| file((path, *is_ignored)))).collect()
            }
        }
    }

    /// Returns whether the agent created a file, or the directory that an omitted entry is in.
    fn is_own(&self, gap: &Gap) -> bool {
        let path = if gap.omission.is_some() {
            parents(&gap.path).next().unwrap_or_default()
        } else {
            &gap.path
        };
        matches!(&self.files, Files::Saved(versions, _) if versions.is_own(path))
    }
}
