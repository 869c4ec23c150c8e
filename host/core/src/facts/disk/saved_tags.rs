//! Tags the effects of a call with whether what they would destroy is saved.

use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use jiff::Timestamp;

use super::Disk;
use super::baselines::Baselines;
use super::checkpoints::{CheckpointSettings, Exclusions};
use super::classify::MAX_FILES_IN_REPOSITORY;
use super::coverage::{Coverage, Files};
use super::git::Git;
use super::ignored::is_repository;
use super::snapshot::{Omission, Snapshot};
use super::subtree::{is_within, parents};
use crate::event::{Access, Command, CommandTag, Discarded, Effects, FileEffect, FileTag};
use crate::facts::PathResolver;

/// These subcommands of git change neither the index nor a local branch.
const READ_ONLY_SUBCOMMANDS: &[&str] = &["diff", "fetch", "log", "rev-parse", "show", "status"];

impl Disk<'_> {
    pub(super) fn tag_saved(&mut self, effects: &mut Effects) -> io::Result<()> {
        for command in &mut effects.commands {
            let is_clean = command.git.removed_worktree.as_ref().is_some_and(|path| {
                let root = Path::new(&path.resolved);
                root.join(".git").is_file()
                    && Git::discover(root).is_some_and(|git| git.is_clean().unwrap_or(false))
            });
            command.tags.extend(is_clean.then_some(CommandTag::Saved));
        }
        let is_needed = effects.files.iter().any(can_destroy)
            || effects.commands.iter().any(|command| command.git.discarded.is_some());
        if !is_needed || !self.settings.enabled || self.watch.is_too_large {
            return Ok(());
        }
        let versions = self.record(|recorder| recorder.load_versions());
        let coverage = match (&self.objects, self.snapshot.take().zip(versions)) {
            (Some(objects), Some((snapshot, versions))) => {
                Some(Coverage { snapshot, files: Files::Saved(versions, objects) })
            }
            (Some(_), None) => None,
            (None, _) => self.predict_coverage()?,
        };
        let Some(coverage) = coverage else {
            for file in &mut effects.files {
                let is_at_risk = can_destroy(file) && !is_generated(file, self.settings);
                file.tags.extend(is_at_risk.then_some(FileTag::Unsaved));
            }
            return Ok(());
        };

        let has_moved_unsaved = tag_files(&mut effects.files, &coverage, self.paths);
        let (mut is_git_unchanged, mut is_all_scanned) = (true, !has_moved_unsaved);
        let mut has_only_switched = true;
        for command in &mut effects.commands {
            let is_saved = |discarded: &Discarded| {
                let only_deletes_branches =
                    !discarded.branches.is_empty() && !discarded.tracked_files;
                coverage.holds(
                    discarded,
                    &self.root,
                    is_git_unchanged || (has_only_switched && only_deletes_branches),
                )
            };
            if is_all_scanned && command.git.discarded.as_ref().is_some_and(is_saved) {
                command.tags.insert(CommandTag::Saved);
            }
            is_git_unchanged &= !may_change_git(command);
            has_only_switched &= !may_change_git(command) || keeps_branches(command);
            is_all_scanned &= !pops_stash(command);
        }
        Ok(())
    }

    /// Works out what a first scan would save, without saving anything.
    fn predict_coverage(&self) -> io::Result<Option<Coverage<'static>>> {
        let dir = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        let (mut snapshot, exclusions) = (Snapshot::default(), Exclusions::new(self.settings));
        let found = self.refresh(
            &dir,
            &mut snapshot,
            &Baselines::default(),
            MAX_FILES_IN_REPOSITORY,
            Timestamp::now(),
        )?;
        Ok(found.map(|found| {
            let unsaved = found.entries.into_iter().filter_map(|(path, entry)| {
                let file = entry.after.filter(|attributes| !attributes.is_directory())?;
                let is_unsaved = entry.size > self.settings.max_file_bytes()
                    || exclusions.excludes(&path, false);
                is_unsaved.then_some((path, file.is_ignored))
            });
            Coverage { snapshot, files: Files::Predicted(unsaved.collect()) }
        }))
    }
}

/// Tags the files of a call. Returns whether it moves something that is not saved into place.
fn tag_files(files: &mut [FileEffect], coverage: &Coverage, paths: &PathResolver) -> bool {
    // The call may move something to where it then deletes. Each arrival says whether it is saved.
    let (mut arrivals, mut is_source_saved) = (Vec::<(String, bool)>::new(), None);
    for file in files {
        let mut tag = can_destroy(file).then(|| coverage.file_tag(file, paths)).flatten();
        if let Some(path) = file.path.relative.as_ref().filter(|_| file.access == Access::Delete) {
            if arrivals.iter().any(|(arrival, is_saved)| !is_saved && is_within(arrival, path)) {
                tag = Some(FileTag::Unsaved);
            } else if arrivals.iter().any(|(arrival, is_saved)| *is_saved && arrival == path) {
                tag = tag.or(Some(FileTag::Saved));
            }
        }
        file.tags.extend(tag);
        match file.access {
            Access::Delete => {
                is_source_saved = file.has(FileTag::Moved).then(|| file.has(FileTag::Saved))
            }
            _ if file.has(FileTag::Moved) => {
                arrivals.extend(file.path.relative.clone().zip(is_source_saved))
            }
            _ => {}
        }
    }
    arrivals.iter().any(|(_, is_saved)| !is_saved)
}

/// Tags a call from a transcript as a live session would have, if no file was over the limit.
pub(crate) fn assume_saved(
    effects: &mut Effects,
    paths: &PathResolver,
    settings: &CheckpointSettings,
) {
    if !settings.enabled {
        return;
    }
    for file in effects.files.iter_mut().filter(|file| can_destroy(file)) {
        let path = file.path.relative.as_deref().unwrap_or_default();
        let has_repository =
            is_repository(path) || (path.is_empty() && file.access == Access::Delete);
        if has_repository || Exclusions::new(settings).excludes(path, file.has(FileTag::Tree)) {
            file.tags.insert(FileTag::Unsaved);
        } else if !is_generated(file, settings) {
            file.tags.insert(FileTag::Saved);
        }
    }
    let is_inside = |path: &String| paths.classify(path.clone()).relative.is_some();
    let is_saved = |discarded: &Discarded| {
        discarded.branches.is_empty()
            && is_inside(&discarded.directory)
            && discarded.paths.iter().all(is_inside)
    };
    for command in &mut effects.commands {
        command.tags.extend(
            command.git.discarded.as_ref().is_some_and(is_saved).then_some(CommandTag::Saved),
        );
    }
}

/// Returns whether an effect could destroy content in the workspace.
fn can_destroy(file: &FileEffect) -> bool {
    file.access != Access::Read
        && file.path.relative.is_some()
        && !file.has(FileTag::Missing)
        && !file.has(FileTag::Metadata)
}

/// Returns whether the name of a file, or of a directory above it, marks it as generated.
fn is_generated(file: &FileEffect, settings: &CheckpointSettings) -> bool {
    let (path, exclusions) = (file.path.short(), Exclusions::new(settings));
    let mut levels = std::iter::once((path, file.has(FileTag::Tree)))
        .chain(parents(path).map(|parent| (parent, true)));
    levels.any(|(path, is_directory)| {
        exclusions.by_name(path, is_directory) == Some(Omission::Generated)
    })
}

fn may_change_git(command: &Command) -> bool {
    let subcommand = command.arguments.first().map(String::as_str).unwrap_or_default();
    command.program == "git" && !READ_ONLY_SUBCOMMANDS.contains(&subcommand)
}

/// Returns whether every branch that was merged before a git command is still merged after it.
fn keeps_branches(command: &Command) -> bool {
    let has = |words: &[&str]| {
        command.arguments.iter().any(|argument| words.contains(&argument.as_str()))
    };
    let subcommand = command.arguments.first().map(String::as_str).unwrap_or_default();
    ["checkout", "switch", "pull", "worktree"].contains(&subcommand)
        && !has(&["-B", "-C", "--force-create"])
}

/// After this, the only copy of the stashed work is on disk, where no scan has seen it.
fn pops_stash(command: &Command) -> bool {
    command.program == "git" && command.arguments.windows(2).any(|words| words == ["stash", "pop"])
}
