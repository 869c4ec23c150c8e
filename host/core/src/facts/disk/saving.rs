//! Connects the scan to the checkpoints.
//!
//! A failure to save does not fail the scan. It stops the checkpoints, so that calls lose the tag
//! `saved`, and the user is told. The next scan starts them again.

use std::collections::BTreeMap;
use std::io;

use cap_std::fs::Dir;
use jiff::Timestamp;

use super::baselines::Baselines;
use super::checkpoints::{Attribution, Plan, Recorded, Recorder, Turn, Versions, lost_files};
use super::classify::MAX_FILES_IN_REPOSITORY;
use super::git::Git;
use super::repositories::Repository;
use super::snapshot::{EntryChange, Omission, Snapshot};
use super::{Authors, Disk};
use crate::event::{Author, Change, LostWork};

impl Disk<'_> {
    /// Adds the checkpoint at the start of a turn, unless this worktree has it.
    pub(crate) fn start_turn(&mut self, turn: &Turn) {
        self.record(|recorder| recorder.start_turn(turn));
    }

    pub(crate) fn record_passed_check(&mut self, command: &str) {
        self.record(|recorder| recorder.record_passed_check(command));
    }

    /// Returns the uncommitted work that the current turn has removed.
    pub(crate) fn lost_work(&mut self) -> Option<LostWork> {
        let location = self.objects.as_ref()?.location.clone();
        let lost =
            lost_files(&self.root, location, &self.watch.checkpoints, |path| self.classify(path));
        lost.unwrap_or_else(|error| {
            self.watch.checkpoints.problem = Some(error.to_string());
            None
        })
    }

    /// Saves the changes since the last scan, for a command that shows or restores checkpoints.
    ///
    /// The snapshot is not updated, so the session's next scan still reports them to the policies.
    pub(crate) fn catch_up(&mut self, authors: &dyn Authors) -> io::Result<()> {
        let snapshot: Option<Snapshot> = self.store.load(self.watch.snapshot)?;
        let baselines: Option<Baselines> = self.store.load(self.watch.baselines)?;
        let dir = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        if let Some((mut snapshot, baselines)) = snapshot.zip(baselines)
            && self.recorder().is_some_and(|recorder| recorder.is_up_to_date())
            && let Some(mut found) = self.refresh(
                &dir,
                &mut snapshot,
                &baselines,
                MAX_FILES_IN_REPOSITORY,
                Timestamp::now(),
            )?
        {
            self.save_found(&dir, &snapshot, &found.take_entries(), authors, true, false);
        }
        Ok(())
    }

    /// Returns the paths that are not saved although they may be someone's work, with the reasons.
    pub(crate) fn unsaved(&self) -> io::Result<BTreeMap<String, &'static str>> {
        let versions: Versions =
            self.store.load(self.watch.checkpoints.versions)?.unwrap_or_default();
        let snapshot: Snapshot = self.store.load(self.watch.snapshot)?.unwrap_or_default();
        let files = versions.not_saved().map(|(path, reason)| (path.clone(), reason.describe()));
        let omitted =
            snapshot.omissions("").into_iter().filter_map(|(path, reason)| match reason {
                Omission::TooManyFiles => Some((path, "there are too many ignored files")),
                Omission::Unreadable => Some((path, "it could not be read")),
                _ => None,
            });
        Ok(files.chain(omitted).collect())
    }

    /// Logs an undo that is about to run, and returns the id of the checkpoint before it.
    pub(crate) fn record_undo(&mut self, plan: &Plan) -> io::Result<String> {
        let mut recorder = self.recorder().ok_or_else(|| io::Error::other("there is no store"))?;
        recorder.record_undo(plan)
    }

    /// Saves the ignored files and `uncommitted`. All other files are as they are in `commit`.
    pub(super) fn start_checkpoints(
        &mut self,
        dir: &Dir,
        snapshot: &Snapshot,
        uncommitted: impl Iterator<Item = String>,
        commit: Option<String>,
    ) {
        let is_enabled = self.settings.enabled;
        let Some(mut recorder) = self.recorder() else { return };
        recorder.remove_expired_sessions();
        if is_enabled && let Err(error) = recorder.start(dir, snapshot, uncommitted, commit) {
            self.stop_checkpoints(&error);
        }
    }

    /// Before a refresh, stops the checkpoints if they no longer describe the workspace.
    pub(super) fn prepare_checkpoints(&mut self, snapshot: &mut Snapshot, has_snapshot: bool) {
        let is_up_to_date =
            has_snapshot && self.recorder().is_some_and(|recorder| recorder.is_up_to_date());
        if !is_up_to_date
            && (self.watch.checkpoints.settings.take().is_some() || self.settings.enabled)
        {
            snapshot.forget_ignored();
        }
    }

    /// Saves the entries that a scan has found.
    pub(super) fn save_changes(
        &mut self,
        dir: &Dir,
        snapshot: &Snapshot,
        found: &BTreeMap<String, EntryChange>,
        authors: &dyn Authors,
        repositories: &[Repository],
    ) -> Recorded {
        let own = repositories.iter().find(|repository| repository.prefix.is_empty());
        let moved = own.filter(|own| own.has_head_moved || own.was_log_cut);
        let lost_commit = self.watch.checkpoints.commit.take_if(|commit| {
            own.is_none() || moved.is_some_and(|own| own.git.has_discarded(commit))
        });
        let recorded = self.save_found(dir, snapshot, found, authors, moved.is_some(), true);
        // Git can no longer give back the other files, so all of them have to be saved.
        self.watch.checkpoints.settings.take_if(|_| lost_commit.is_some());
        recorded
    }

    /// Logs the files that git has written from other people's commits. A stash does not count.
    pub(super) fn record_git_writes(
        &mut self,
        changes: &[Change],
        saved: &Recorded,
        repositories: &[Repository],
    ) {
        let from_git = changes.iter().filter(|change| change.author == Author::Git);
        let paths: Vec<_> = from_git.filter_map(|change| change.path.relative.clone()).collect();
        let has_other_commit =
            |one: &Repository| one.is_merging || (one.has_head_moved && !one.prefix.is_empty());
        if !paths.is_empty() && (saved.has_new_head || repositories.iter().any(has_other_commit)) {
            self.record(|recorder| recorder.record_git_writes(paths));
        }
    }

    /// After a scan, starts the checkpoints if they are stopped, and removes old versions.
    pub(super) fn finish_checkpoints(
        &mut self,
        dir: &Dir,
        snapshot: &Snapshot,
        baselines: &Baselines,
    ) {
        if self.settings.enabled && self.watch.checkpoints.settings.is_none() {
            let has_commit = |commit: &String| {
                Git::discover(&self.root).is_some_and(|git| !git.has_discarded(commit))
            };
            let commit = self.watch.commit.clone().filter(has_commit);
            let is_uncommitted =
                |path: &String| commit.is_none() || baselines.entry(path).is_some();
            self.start_checkpoints(
                dir,
                snapshot,
                snapshot.files(false).filter(is_uncommitted),
                commit.clone(),
            );
        }
        self.record(|recorder| recorder.clean_up(baselines.object_ids()));
    }

    fn save_found(
        &mut self,
        dir: &Dir,
        snapshot: &Snapshot,
        found: &BTreeMap<String, EntryChange>,
        authors: &dyn Authors,
        may_head_have_moved: bool,
        keeps_snapshot: bool,
    ) -> Recorded {
        let (paths, root) = (self.paths, self.root.clone());
        let changer = |path: &str| {
            authors.changer(&paths.classify(root.join(path).to_string_lossy().into_owned()))
        };
        let attribution = Attribution {
            changer: &changer,
            call: authors.agent_work(),
            may_head_have_moved,
            keeps_snapshot,
        };
        self.record(|recorder| recorder.record(dir, snapshot, found, &attribution))
            .unwrap_or_default()
    }

    /// Runs `work` if the checkpoints are running, and stops them if it fails.
    pub(super) fn record<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder) -> io::Result<T>,
    ) -> Option<T> {
        self.watch.checkpoints.settings.as_ref()?;
        work(&mut self.recorder()?).inspect_err(|error| self.stop_checkpoints(error)).ok()
    }

    fn stop_checkpoints(&mut self, error: &io::Error) {
        tracing::warn!("cannot save a checkpoint: {error}");
        let state = &mut self.watch.checkpoints;
        (state.settings, state.problem) = (None, Some(error.to_string()));
    }

    fn recorder(&mut self) -> Option<Recorder<'_>> {
        Some(Recorder {
            root: &self.root,
            store: &self.store,
            objects: self.objects.as_ref()?,
            settings: self.settings,
            state: &mut self.watch.checkpoints,
            now: Timestamp::now(),
        })
    }
}
