//! Scans the workspace, and turns the differences that it finds into changes with authors.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use cap_std::fs::{Dir, Metadata};
use jiff::Timestamp;

use super::baselines::Baselines;
use super::checkpoints::Recorded;
use super::classify::MAX_FILES_IN_REPOSITORY;
use super::content::{Content, metadata_fingerprint};
use super::from_git::record_commits;
use super::repositories::Repository;
use super::snapshot::{Difference, Snapshot, was_created_before};
use super::tracked::TrackedFiles;
use super::{Authors, Disk, WatchGap};
use crate::event::{Author, Change};

/// The working state of one scan.
struct Scan {
    dir: Dir,
    baselines: Baselines,
    /// The watched files that may have changed.
    files: BTreeMap<String, Difference>,
    saved: Recorded,
    /// The files that differ from the starting commit, and whose changes may have been reported
    /// before the baselines were lost.
    recovered: BTreeSet<String>,
    repositories: Vec<Repository>,
    /// Whether the stored snapshot could be loaded.
    has_snapshot: bool,
}

impl Disk<'_> {
    /// Saves and returns the changes since the last scan. After an error, the
    /// [`Watch`](super::Watch) is unchanged, so the next scan finds them again.
    pub(crate) fn scan(&mut self, authors: &dyn Authors) -> io::Result<Vec<Change>> {
        if self.watch.is_too_large {
            self.watch.record_gap(WatchGap::TooLarge);
            return Ok(Vec::new());
        }
        let before = self.watch.clone();
        let changes = match self.open_workspace()? {
            None => Ok(Vec::new()),
            Some(dir) if self.watch.snapshot.is_saved() => self.later_scan(dir, authors),
            Some(dir) => self.first_scan(&dir).map(|()| Vec::new()),
        };
        changes.inspect_err(|_| *self.watch = before)
    }

    fn later_scan(&mut self, dir: Dir, authors: &dyn Authors) -> io::Result<Vec<Change>> {
        let snapshot: Option<Snapshot> = self.store.load(self.watch.snapshot)?;
        let baselines: Option<Baselines> = self.store.load(self.watch.baselines)?;
        let (has_snapshot, has_baselines) = (snapshot.is_some(), baselines.is_some());
        let (mut snapshot, baselines) =
            (snapshot.unwrap_or_default(), baselines.unwrap_or_default());

        let mut repositories = self.read_repositories()?;
        let has_git_run = repositories.iter().any(|one| one.has_head_moved || one.is_merging);
        if has_git_run || !has_snapshot || !self.watch.tracked.is_saved() {
            self.update_tracked(&mut snapshot)?;
        }
        self.prepare_checkpoints(&mut snapshot, has_snapshot);
        let Some(mut found) = self.refresh(
            &dir,
            &mut snapshot,
            &baselines,
            MAX_FILES_IN_REPOSITORY,
            Timestamp::now(),
        )?
        else {
            self.watch.stop_as_too_large();
            return Ok(Vec::new());
        };
        let entries = found.take_entries();
        let saved = self.save_changes(&dir, &snapshot, &entries, authors, &repositories);
        let files: BTreeMap<_, _> = entries
            .into_iter()
            .filter_map(|(path, entry)| Some((path, entry.difference()?)))
            .collect();

        let known = repositories.len();
        self.add_new_submodules(files.keys(), &mut repositories)?;
        if repositories.len() > known {
            self.update_tracked(&mut snapshot)?;
        }
        let has_own_commits = repositories.iter().any(|one| !one.new_commits.is_empty())
            && authors.agent_work().is_some();
        let recovered = BTreeSet::new();
        let mut scan = Scan { dir, baselines, files, saved, recovered, repositories, has_snapshot };
        if !has_snapshot || !has_baselines {
            self.recover(&mut scan, &snapshot, has_baselines)?;
        }
        // An empty snapshot shows every unreadable directory as new.
        for path in found.unreadable.into_iter().filter(|_| has_snapshot) {
            self.watch.record_gap(WatchGap::Unreadable(path));
        }

        let mut changes = Vec::new();
        let has_news = has_own_commits || !has_baselines || self.has_removed_worktree();
        if has_news || !scan.files.is_empty() {
            if has_own_commits {
                record_commits(&scan.repositories, &scan.files, &mut scan.baselines)?;
            }
            self.load_committed_baselines(&mut scan)?;
            changes = self.record_changes(&mut scan, authors)?;
            self.record_git_writes(&changes, &scan.saved, &scan.repositories);
            changes.append(&mut self.forget_removed_worktrees(&mut scan.baselines)?);
            self.store.save(&mut self.watch.baselines, &scan.baselines)?;
        }
        self.finish_checkpoints(&scan.dir, &snapshot, &scan.baselines);
        if found.is_stale {
            self.store.save(&mut self.watch.snapshot, &snapshot)?;
        }
        self.snapshot = Some(snapshot);
        Ok(changes)
    }

    /// Adds the files that git has begun to track, for example after a switch to another branch.
    fn update_tracked(&mut self, snapshot: &mut Snapshot) -> io::Result<()> {
        let stored: Option<TrackedFiles> = self.store.load(self.watch.tracked)?;
        let commit = self.watch.commit.as_deref().filter(|_| stored.is_none());
        let current = TrackedFiles::list(&self.root, commit)?;
        let is_new = |path: &&String| !stored.as_ref().is_some_and(|old| old.contains(path));
        let new: Vec<_> = current.iter().filter(is_new).collect();
        if stored.is_some() && new.is_empty() {
            return Ok(());
        }
        for path in &new {
            snapshot.expect_file(path);
        }
        let all = stored.iter().flat_map(TrackedFiles::iter).chain(new);
        self.set_tracked(all.cloned().collect::<BTreeSet<_>>().into())
    }

    /// Replaces a lost snapshot or lost baselines, using the starting commit and whichever of the
    /// two is left. Only changes to uncommitted files can be missed.
    fn recover(
        &mut self,
        scan: &mut Scan,
        snapshot: &Snapshot,
        has_baselines: bool,
    ) -> io::Result<()> {
        // Each loss is a new gap.
        self.watch.close_gap(&WatchGap::BaselineLost);
        self.watch.record_gap(WatchGap::BaselineLost);
        let (committed, modified) = self
            .query_start_commit(|git, id| Ok((git.files_in(id)?, git.modified_since(id)?)))?
            .unwrap_or_default();

        let files = &mut scan.files;
        if !scan.has_snapshot {
            // An empty snapshot shows every file as added.
            files.retain(|path, _| has_baselines && !committed.contains(path));
            let known = scan.baselines.entries_under("");
            files.extend(known.map(|(path, _)| (path.clone(), Difference::Touched)));
        }
        if !has_baselines {
            let is_lost = |path: &String| !committed.contains(path) && !files.contains_key(path);
            let lost = snapshot.files(false).filter(is_lost);
            scan.baselines = Baselines::capture(&scan.dir, lost, &self.copies())?;
            scan.baselines.is_rebuilt = true;
        }
        for path in modified.intersection(&committed) {
            if !files.contains_key(path) {
                files.insert(path.clone(), Difference::Touched);
                scan.recovered.extend((!has_baselines).then(|| path.clone()));
            }
        }
        Ok(())
    }

    /// Reads from the starting commit the baselines of the files that changed for the first time.
    fn load_committed_baselines(&mut self, scan: &mut Scan) -> io::Result<()> {
        let (copies, baselines) = (self.copies(), &mut scan.baselines);
        let mut wanted = Vec::new();
        for (path, &difference) in &scan.files {
            if baselines.entry(path).is_none()
                && (difference != Difference::Added || self.tracked()?.contains(path))
            {
                match scan.saved.committed.get(path).and_then(|id| copies.read(id)) {
                    Some(bytes) => {
                        baselines.set_baseline(path, Some(&Content::new(&bytes)), &copies)
                    }
                    None => wanted.push(path),
                }
            }
        }
        if !wanted.is_empty() {
            self.query_start_commit(|git, commit| {
                git.read(commit, wanted, |path, content| {
                    baselines.set_baseline(path, Some(&content), &copies);
                    Ok(())
                })
            })?;
        }
        for (path, &difference) in &scan.files {
            if baselines.entry(path).is_none() {
                // A file that was in the snapshot is not new, even if the commit does not have it.
                let existed = (difference != Difference::Added).then_some(Content::UNKNOWN);
                baselines.set_baseline(path, existed.as_ref(), &copies);
            }
        }
        Ok(())
    }

    fn record_changes(
        &mut self,
        scan: &mut Scan,
        authors: &dyn Authors,
    ) -> io::Result<Vec<Change>> {
        let Scan { dir, baselines, files, saved, recovered, repositories, has_snapshot } = scan;
        let git_writes = self.find_git_writes(repositories, files, baselines)?;
        let (copies, mut changes) = (self.copies(), Vec::new());
        for (relative, &difference) in &*files {
            let before = baselines.entry(relative).and_then(|entry| entry.current);
            // A file that is known only by its metadata is unchanged if its metadata is.
            let may_differ = |metadata: &Metadata| Some(metadata_fingerprint(metadata)) != before;
            let content = match difference {
                Difference::Removed => None,
                _ => Content::read_if(dir, relative, may_differ)?,
            };
            let after = content.as_ref().map(|content| content.fingerprint);
            if after == before {
                continue;
            }
            if content.as_ref().is_some_and(|content| content.is_unreadable) {
                self.watch.record_gap(WatchGap::Unreadable(relative.clone()));
            }
            let is_from_git =
                git_writes.includes(relative, after) && self.tracked()?.contains(relative);
            let path = self.classify(relative);
            let author = if saved.undone.contains(relative) {
                Author::Person
            } else if is_from_git {
                Author::Git
            } else {
                authors.author(&path)
            };
            // If the snapshot was intact, it showed that this change is not new. Otherwise,
            // reporting it with another author could hide an earlier change by the agent.
            if recovered.contains(relative) && (*has_snapshot || author != Author::Agent) {
                baselines.set_current(relative, after);
                continue;
            }
            changes.push(baselines.record(relative, path, content.as_ref(), author, &copies)?);
            // Such a file was ignored, unreadable or elsewhere until now.
            let is_older = |started| was_created_before(dir, relative, started);
            if difference == Difference::Added && self.watch.started.is_some_and(is_older) {
                baselines.disown(relative);
            }
        }
        baselines.disown_renamed(&changes);
        Ok(changes)
    }
}
