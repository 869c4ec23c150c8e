//! Detects what changed in the workspace, and saves it. Only an undo writes there.
//!
//! A scan compares each file's size, times and inode with those from the previous scan, and reads
//! only the files that differ. It saves them in [`checkpoints`], and reports those that git does
//! not ignore to the policies. A file's earlier content comes from the commit that the session
//! started on, or from a copy made at the start if the file differed from that commit.
//!
//! A failure never counts as "unchanged". If git or the disk fails, the scan returns an error and
//! leaves the `Watch` as it was, so the next scan finds the same changes. If only a part of the
//! workspace cannot be watched, the scan continues and records a [`WatchGap`].

mod annotate;
mod authors;
mod baselines;
pub mod checkpoints;
mod classify;
mod content;
mod copies;
mod coverage;
pub mod experiment;
mod first_scan;
mod from_git;
mod git;
mod ignored;
mod lookup;
mod mode;
mod names;
mod objects;
mod other_worktree;
mod parent;
mod pushes;
mod reflog;
mod repositories;
mod saved_tags;
mod saving;
mod scan;
mod snapshot;
mod store;
mod subtree;
#[cfg(test)]
mod tests;
mod tracked;
mod watch;
mod worktrees;

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use authors::Authors;
use cap_std::fs::Dir;
use checkpoints::{CheckpointSettings, Location};
use copies::Copies;
use git::Git;
pub(crate) use git::{current_branch, remote_url};
pub use git::{entered_worktree, in_other_worktrees, worktrees};
pub use names::encode as encode_name;
use objects::Objects;
use other_worktree::OtherWorktree;
pub(crate) use saved_tags::assume_saved;
use snapshot::Snapshot;
use store::Store;
use tracked::TrackedFiles;
pub(crate) use watch::Watch;
pub use watch::WatchGap;

use super::PathResolver;
use crate::event;

/// The workspace on disk, together with what one session has recorded about it.
pub(crate) struct Disk<'a> {
    paths: &'a PathResolver,
    root: PathBuf,
    store: Store,
    objects: Option<Objects>,
    settings: &'a CheckpointSettings,
    watch: &'a mut Watch,
    others: Vec<OtherWorktree>,
    /// Loaded on first use, because the list is large and most calls do not need it.
    tracked: OnceCell<TrackedFiles>,
    /// The result of the scan that has just run, if there was one.
    snapshot: Option<Snapshot>,
}

impl<'a> Disk<'a> {
    /// Creates a view of the workspace. `store` is the session's own directory, outside it.
    ///
    /// Without a store, calls can be annotated, but a scan returns an error.
    pub(crate) fn new(paths: &'a PathResolver, store: Option<&Path>, watch: &'a mut Watch) -> Self {
        let location = store.map(|store| Location::new(store.join("content"), "session"));
        Self {
            paths,
            objects: location.map(|location| Objects::new(location, u64::MAX)),
            settings: CheckpointSettings::OFF,
            snapshot: None,
            root: paths.workspace().unwrap_or(".").into(),
            store: Store::new(store),
            others: OtherWorktree::list(store, watch),
            watch,
            tracked: OnceCell::new(),
        }
    }

    /// Saves checkpoints at `location`. Without one, calls are tagged with what would be saved.
    pub(crate) fn with_checkpoints(
        self,
        location: Option<Location>,
        settings: &'a CheckpointSettings,
    ) -> Self {
        let objects = location.map(|location| Objects::new(location, settings.max_store_bytes()));
        Self { objects, settings, ..self }
    }

    fn copies(&self) -> Copies {
        Copies { objects: self.objects.clone(), store: self.store.clone() }
    }

    /// Describes a path that is relative to the workspace.
    fn classify(&self, relative: &str) -> event::Path {
        self.paths.classify(self.root.join(relative).to_string_lossy().into_owned())
    }

    /// Opens the workspace. If it does not exist, records a gap and returns `None`.
    fn open_workspace(&mut self) -> io::Result<Option<Dir>> {
        use io::ErrorKind::{NotADirectory, NotFound};

        match Dir::open_ambient_dir(&self.root, cap_std::ambient_authority()) {
            Ok(dir) => {
                self.watch.close_gap(&WatchGap::WorkspaceMissing);
                Ok(Some(dir))
            }
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
                self.watch.record_gap(WatchGap::WorkspaceMissing);
                Ok(None)
            }
            Err(error) => Err(lookup::failure("read", &self.root, &error)),
        }
    }

    /// Returns the stored list of tracked files, or queries git if no list is stored.
    fn tracked(&self) -> io::Result<&TrackedFiles> {
        if let Some(tracked) = self.tracked.get() {
            return Ok(tracked);
        }
        let tracked = match self.store.load(self.watch.tracked)? {
            Some(tracked) => tracked,
            None => TrackedFiles::list(&self.root, self.watch.commit.as_deref())?,
        };
        Ok(self.tracked.get_or_init(|| tracked))
    }

    fn set_tracked(&mut self, tracked: TrackedFiles) -> io::Result<()> {
        self.store.save(&mut self.watch.tracked, &tracked)?;
        self.tracked = OnceCell::from(tracked);
        Ok(())
    }

    /// Runs a query on the commit that the session started on. Returns `None` if there was no such
    /// commit, or if the repository has since been removed or replaced, which is a gap.
    fn query_start_commit<T>(
        &mut self,
        query: impl FnOnce(&Git, &str) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let Some(commit) = &self.watch.commit else { return Ok(None) };
        if let Some(git) = Git::discover(&self.root) {
            match query(&git, commit) {
                Err(_) if git.has_discarded(commit) => {}
                result => return result.map(Some),
            }
        }
        self.watch.record_gap(WatchGap::CommitLost);
        Ok(None)
    }
}
