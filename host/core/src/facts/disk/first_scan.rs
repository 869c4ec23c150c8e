//! The first scan of a session, which records the state that later scans compare with.

use std::collections::BTreeSet;
use std::time::SystemTime;
use std::{io, panic, thread};

use cap_std::fs::Dir;
use jiff::Timestamp;

use super::Disk;
use super::baselines::Baselines;
use super::classify::{MAX_FILES_ELSEWHERE, MAX_FILES_IN_REPOSITORY};
use super::git::{CommittedFiles, Git};
use super::reflog::Reflog;
use super::snapshot::{Refreshed, Snapshot};

impl Disk<'_> {
    /// Records the files that exist, and saves those that git could not restore.
    pub(super) fn first_scan(&mut self, dir: &Dir) -> io::Result<()> {
        let now = Timestamp::now();
        self.watch.started = Some(SystemTime::now());
        let mut git = Git::discover(&self.root);
        if let Some(found) = git.take()
            && found.has_working_tree()?
        {
            self.watch.reflog = Some(Reflog::at_end(found.reflog_path()?, &self.root)?);
            self.watch.commit = found.head()?;
            git = Some(found);
        }
        let commit = self.watch.commit.clone();
        let (committed, listed) = thread::scope(|scope| {
            // Git and the listing each examine every file, so they run side by side.
            let source = git.as_ref().zip(commit.as_ref());
            let query =
                source.map(|(git, commit)| scope.spawn(|| CommittedFiles::read(git, commit)));
            let listed = self.list_all(dir, git.as_ref(), now);
            let committed =
                query.map(|query| query.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            io::Result::Ok((committed.transpose()?.unwrap_or_default(), listed?))
        })?;
        let Some((mut snapshot, found)) = listed else {
            self.watch.stop_as_too_large();
            return Ok(());
        };

        let mut files: Vec<_> = found.into_new_files().collect();
        // A file whose removal is staged is in the commit, but not in the index.
        let tracked = self.tracked()?;
        let unlisted: Vec<_> =
            committed.modified.iter().filter(|path| !tracked.contains(path)).collect();
        if !unlisted.is_empty() {
            let all: BTreeSet<_> =
                tracked.iter().chain(unlisted.iter().copied()).cloned().collect();
            self.set_tracked(all.into())?;
            for path in unlisted {
                snapshot.expect_file(path);
            }
            let found = self.refresh(dir, &mut snapshot, &Baselines::default(), usize::MAX, now)?;
            files.extend(found.into_iter().flat_map(Refreshed::into_new_files));
        }

        files.retain(|(path, size)| !committed.has_exact_blob(path, *size));
        self.follow_submodules(files.iter().map(|(path, _)| path))?;
        let to_copy: BTreeSet<_> =
            files.iter().map(|(path, _)| path).chain(&committed.modified).cloned().collect();
        files.retain(|(path, size)| !committed.is_in_lfs(path, *size));
        self.start_checkpoints(dir, &snapshot, files.into_iter().map(|(path, _)| path), commit);
        let baselines = Baselines::capture(dir, to_copy, &self.copies())?;
        self.store.save(&mut self.watch.snapshot, &snapshot)?;
        self.snapshot = Some(snapshot);
        self.store.save(&mut self.watch.baselines, &baselines)
    }

    /// Returns a new snapshot, and its entries. Returns `None` if there are too many files.
    fn list_all(
        &mut self,
        dir: &Dir,
        git: Option<&Git>,
        now: Timestamp,
    ) -> io::Result<Option<(Snapshot, Refreshed)>> {
        let tracked = git.map(Git::indexed_files_with_submodules).transpose()?;
        self.set_tracked(tracked.unwrap_or_default().into())?;
        let limit = if git.is_some() { MAX_FILES_IN_REPOSITORY } else { MAX_FILES_ELSEWHERE };
        let mut snapshot = Snapshot::default();
        let found = self.refresh(dir, &mut snapshot, &Baselines::default(), limit, now)?;
        Ok(found.map(|found| (snapshot, found)))
    }
}
