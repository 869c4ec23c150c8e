//! Scans the workspace, and turns the differences that it finds into changes with authors.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, Metadata};

use super::baselines::Baselines;
use super::content::{Content, metadata_fingerprint};
use super::from_git::record_commits;
use super::git::Git;
use super::ignored::IgnoreRules;
use super::reflog::Reflog;
use super::repositories::Repository;
use super::snapshot::{CLOCK_TICK_MS, Difference, Differences, Snapshot};
use super::tracked::TrackedFiles;
use super::{Disk, WatchGap, names};
use crate::event::{Author, Change, Path};

/// A directory with more files is unlikely to be a project, and scanning it would delay every call.
const MAX_FILES_IN_REPOSITORY: usize = 500_000;
const MAX_FILES_ELSEWHERE: usize = 50_000;

/// The working state of one scan.
struct Scan {
    dir: Dir,
    baselines: Baselines,
    found: Differences,
    /// The files that differ from the starting commit, and whose changes may have been reported
    /// before the baselines were lost.
    recovered: BTreeSet<String>,
    repositories: Vec<Repository>,
    /// Whether the stored snapshot could be loaded.
    has_snapshot: bool,
}

impl Disk<'_> {
    /// Returns the changes since the last scan. After an error, the [`Watch`](super::Watch) is
    /// unchanged, so the next scan finds them again.
    ///
    /// `is_agent_working` says whether the agent made the commits since the last scan. `author_of`
    /// says who changed a path, and is not called for changes that git made.
    pub(crate) fn scan(
        &mut self,
        is_agent_working: bool,
        author_of: &mut dyn FnMut(&Path) -> Author,
    ) -> io::Result<Vec<Change>> {
        if self.watch.is_too_large {
            self.watch.record_gap(WatchGap::TooLarge);
            return Ok(Vec::new());
        }
        let before = self.watch.clone();
        let changes = match self.open_workspace()? {
            None => Ok(Vec::new()),
            Some(dir) if self.watch.snapshot.is_saved() => {
                self.later_scan(dir, is_agent_working, author_of)
            }
            Some(dir) => self.first_scan(&dir).map(|()| Vec::new()),
        };
        changes.inspect_err(|_| *self.watch = before)
    }

    /// Records the files that exist, and copies those that git could not restore.
    fn first_scan(&mut self, dir: &Dir) -> io::Result<()> {
        self.watch.started = Some(SystemTime::now());
        let (mut limit, mut tracked) = (MAX_FILES_ELSEWHERE, BTreeSet::new());
        let (mut committed, mut uncommitted) = (BTreeSet::new(), BTreeSet::new());
        let mut filtered = Vec::new();
        if let Some(git) = Git::discover(&self.root)
            && git.has_working_tree()?
        {
            limit = MAX_FILES_IN_REPOSITORY;
            self.watch.reflog = Some(Reflog::at_end(git.reflog_path()?, &self.root)?);
            self.watch.commit = git.head()?;
            tracked = git.indexed_files_with_submodules()?;
            if let Some(commit) = &self.watch.commit {
                committed = git.indexed_files()?;
                uncommitted = git.modified_since(commit)?;
                tracked.extend(uncommitted.iter().cloned());
                filtered = git.filtered_files(&committed)?;
            }
        }
        self.set_tracked(tracked.into())?;

        let mut snapshot = Snapshot::default();
        let Some(found) = self.refresh(dir, &mut snapshot, &Baselines::default(), limit)? else {
            return Ok(());
        };
        filtered.retain(|path| found.files.contains_key(path) && !uncommitted.contains(path));
        uncommitted.extend(found.files.into_keys().filter(|path| !committed.contains(path)));
        self.follow_submodules(uncommitted.iter())?;
        let to_copy = uncommitted.into_iter().chain(filtered);
        let baselines = Baselines::capture(dir, to_copy, &self.store.contents())?;
        self.store.save(&mut self.watch.snapshot, &snapshot)?;
        self.store.save(&mut self.watch.baselines, &baselines)
    }

    fn later_scan(
        &mut self,
        dir: Dir,
        is_agent_working: bool,
        author_of: &mut dyn FnMut(&Path) -> Author,
    ) -> io::Result<Vec<Change>> {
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
        let Some(found) = self.refresh(&dir, &mut snapshot, &baselines, MAX_FILES_IN_REPOSITORY)?
        else {
            return Ok(Vec::new());
        };
        let known = repositories.len();
        self.add_new_submodules(found.files.keys(), &mut repositories)?;
        if repositories.len() > known {
            self.update_tracked(&mut snapshot)?;
        }
        let has_own_commits =
            is_agent_working && repositories.iter().any(|one| !one.new_commits.is_empty());
        let mut scan =
            Scan { dir, baselines, found, recovered: BTreeSet::new(), repositories, has_snapshot };
        if !has_snapshot || !has_baselines {
            self.recover(&mut scan, &snapshot, has_baselines)?;
        }
        for path in std::mem::take(&mut scan.found.unreadable) {
            self.watch.record_gap(WatchGap::Unreadable(path));
        }

        let mut changes = Vec::new();
        let has_news = has_own_commits || !has_baselines || self.has_removed_worktree();
        if has_news || !scan.found.files.is_empty() {
            if has_own_commits {
                record_commits(&scan.repositories, &scan.found.files, &mut scan.baselines)?;
            }
            self.load_committed_baselines(&mut scan)?;
            changes = self.record_changes(&mut scan, author_of)?;
            changes.append(&mut self.forget_removed_worktrees(&mut scan.baselines)?);
            self.store.save(&mut self.watch.baselines, &scan.baselines)?;
        }
        if scan.found.is_stale {
            self.store.save(&mut self.watch.snapshot, &snapshot)?;
        }
        Ok(changes)
    }

    /// Updates the snapshot. If there are more than `limit` files, stops watching and returns
    /// `None`.
    fn refresh(
        &mut self,
        dir: &Dir,
        snapshot: &mut Snapshot,
        baselines: &Baselines,
        limit: usize,
    ) -> io::Result<Option<Differences>> {
        let mut rules = IgnoreRules::new(&self.root);
        let mut is_ignored =
            |path: &str, is_directory| self.is_ignored(&mut rules, baselines, path, is_directory);
        let found = snapshot.refresh(dir, &mut is_ignored, limit)?;
        if found.is_none() {
            self.watch.is_too_large = true;
            self.watch.record_gap(WatchGap::TooLarge);
        }
        Ok(found)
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

    fn set_tracked(&mut self, tracked: TrackedFiles) -> io::Result<()> {
        self.store.save(&mut self.watch.tracked, &tracked)?;
        self.tracked = OnceCell::from(tracked);
        Ok(())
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

        let files = &mut scan.found.files;
        if !scan.has_snapshot {
            // An empty snapshot shows every file as added, and every unreadable directory as new.
            files.retain(|path, _| has_baselines && !committed.contains(path));
            let known = scan.baselines.entries_under("");
            files.extend(known.map(|(path, _)| (path.clone(), Difference::Touched)));
            scan.found.unreadable.clear();
        }
        if !has_baselines {
            let is_lost = |path: &String| !committed.contains(path) && !files.contains_key(path);
            let lost = snapshot.files().filter(is_lost);
            scan.baselines = Baselines::capture(&scan.dir, lost, &self.store.contents())?;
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
        let (contents, baselines) = (self.store.contents(), &mut scan.baselines);
        let mut wanted = Vec::new();
        for (path, &difference) in &scan.found.files {
            if baselines.entry(path).is_none()
                && (difference != Difference::Added || self.tracked()?.contains(path))
            {
                wanted.push(path);
            }
        }
        if !wanted.is_empty() {
            self.query_start_commit(|git, commit| {
                git.read(commit, wanted, |path, content| {
                    baselines.set_baseline(path, Some(&content), &contents)
                })
            })?;
        }
        for (path, &difference) in &scan.found.files {
            if baselines.entry(path).is_none() {
                // A file that was in the snapshot is not new, even if the commit does not have it.
                let existed = (difference != Difference::Added).then_some(Content::UNKNOWN);
                baselines.set_baseline(path, existed.as_ref(), &contents)?;
            }
        }
        Ok(())
    }

    fn record_changes(
        &mut self,
        scan: &mut Scan,
        author_of: &mut dyn FnMut(&Path) -> Author,
    ) -> io::Result<Vec<Change>> {
        let Scan { dir, baselines, found, recovered, repositories, has_snapshot } = scan;
        let git_writes = self.find_git_writes(repositories, &found.files, baselines)?;
        let (contents, mut changes) = (self.store.contents(), Vec::new());
        for (relative, &difference) in &found.files {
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
            let author = if is_from_git { Author::Git } else { author_of(&path) };
            // If the snapshot was intact, it showed that this change is not new. Otherwise,
            // reporting it with another author could hide an earlier change by the agent.
            if recovered.contains(relative) && (*has_snapshot || author != Author::Agent) {
                baselines.set_current(relative, after);
                continue;
            }
            changes.push(baselines.record(relative, path, content.as_ref(), author, &contents)?);
            if difference == Difference::Added && self.predates_session(dir, relative) {
                baselines.disown(relative);
            }
        }
        baselines.disown_renamed(&changes);
        Ok(changes)
    }

    /// Returns whether a file that has just appeared is older than the session. It was then
    /// ignored, unreadable or elsewhere until now, and the agent did not create it.
    fn predates_session(&self, dir: &Dir, path: &str) -> bool {
        let created = dir.symlink_metadata(names::decode(path)).and_then(|file| file.created());
        created.ok().zip(self.watch.started).is_some_and(|(created, started)| {
            let age = started.duration_since(created.into_std());
            age.is_ok_and(|age| age > Duration::from_millis(CLOCK_TICK_MS.into()))
        })
    }
}
