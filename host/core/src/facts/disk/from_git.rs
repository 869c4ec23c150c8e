//! Recognises the changes that git made, by comparing files with what git would have written.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use super::Disk;
use super::baselines::Baselines;
use super::git::is_object_id;
use super::objects::LFS_POINTER_START;
use super::reflog::{Move, Work};
use super::repositories::Repository;
use super::snapshot::Difference;
use crate::event::Fingerprint;

/// The revisions that name the other side of a merge, a cherry-pick or a rebase that has stopped.
const INCOMING: &[&str] = &["MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD"];

/// What git may have written to the files that changed since the last scan.
#[derive(Default)]
pub(super) struct GitWrites {
    /// The versions of each file. `None` stands for its removal.
    versions: BTreeMap<String, Vec<Option<Fingerprint>>>,
    /// The files that git wrote, whatever their fingerprint. A filter may have converted them, or
    /// they may be too large to read.
    confirmed: BTreeSet<String>,
}

/// A tree that git may have copied files from.
struct Source {
    tree: String,
    /// Whether git makes the working tree equal to it, and so removes the files that it lacks.
    is_complete: bool,
}

impl Disk<'_> {
    /// Finds out what git may have written to the changed files, apart from the agent's own commits.
    ///
    /// A file belongs to the first of `repositories` that contains it.
    pub(super) fn find_git_writes(
        &self,
        repositories: &[Repository],
        changed: &BTreeMap<String, Difference>,
        baselines: &mut Baselines,
    ) -> io::Result<GitWrites> {
        let mut writes = GitWrites::default();
        let mut rest: Vec<_> = changed.keys().collect();
        if changed.values().any(|&difference| difference == Difference::Removed) {
            for prefix in self.emptied_submodules() {
                writes
                    .confirmed
                    .extend(rest.extract_if(.., |path| path.starts_with(prefix)).cloned());
            }
        }
        for repository in repositories {
            let inside = rest.extract_if(.., |path| path.starts_with(&repository.prefix));
            let files: Vec<_> = inside
                .filter_map(|path| path.strip_prefix(&repository.prefix).map(str::to_owned))
                .collect();
            if files.is_empty() {
                continue;
            }
            writes.add(repository, &sources(repository)?, &files.iter().collect())?;
            if repository.git_dir.join("info/sparse-checkout").exists() {
                writes.add_sparse_checkout(repository, &files, changed, baselines)?;
            }
            if repository.git_dir.join("lfs").exists() {
                writes.add_from_head(
                    repository,
                    &self.lfs_pointers(repository, &files, baselines)?,
                )?;
            }
            if repository.has_head_moved {
                record_stashed(repository, &files, baselines)?;
            }
        }
        for (path, &content) in
            baselines.stashed.iter().filter(|(path, _)| changed.contains_key(*path))
        {
            writes.versions.entry(path.clone()).or_default().push(Some(content));
        }
        if !writes.versions.is_empty() || !writes.confirmed.is_empty() {
            for path in self.committed_elsewhere()?.union(&baselines.committed_by_agent) {
                writes.versions.remove(path);
                writes.confirmed.remove(path);
            }
        }
        Ok(writes)
    }

    /// Returns those of `files` that were LFS pointers, which git can replace with their content.
    fn lfs_pointers<'f>(
        &self,
        repository: &Repository,
        files: &'f [String],
        baselines: &Baselines,
    ) -> io::Result<BTreeSet<&'f String>> {
        let (copies, mut pointers) = (self.copies(), BTreeSet::new());
        for file in files {
            let baseline = baselines.text(&repository.full_path(file), &copies)?;
            if baseline.is_some_and(|text| text.starts_with(LFS_POINTER_START)) {
                pointers.insert(file);
            }
        }
        Ok(pointers)
    }
}

impl GitWrites {
    /// Returns whether git may have given a file this content, or removed it if that is `None`.
    pub(super) fn includes(&self, path: &str, content: Option<Fingerprint>) -> bool {
        self.confirmed.contains(path)
            || self.versions.get(path).is_some_and(|versions| versions.contains(&content))
    }

    fn add(
        &mut self,
        repository: &Repository,
        sources: &[Source],
        files: &BTreeSet<&String>,
    ) -> io::Result<()> {
        if sources.is_empty() || files.is_empty() {
            return Ok(());
        }
        let git = &repository.git;
        let on_disk = git.unchanged_blob_ids(files)?;
        for Source { tree, is_complete } in sources {
            let ids: BTreeMap<_, _> = git.blob_ids(tree, files)?.into_iter().collect();
            for &file in files {
                let id = ids.get(file);
                if id.is_some() && id == on_disk.get(file) {
                    self.confirmed.insert(repository.full_path(file));
                } else if id.is_none() && *is_complete {
                    self.versions.entry(repository.full_path(file)).or_default().push(None);
                }
            }
            let unconfirmed: Vec<_> = ids
                .keys()
                .filter(|file| !self.confirmed.contains(&repository.full_path(file)))
                .collect();
            git.read(tree, unconfirmed, |file, content| {
                self.versions
                    .entry(repository.full_path(file))
                    .or_default()
                    .push(Some(content.fingerprint));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Adds the files that a change to a sparse checkout has removed or brought back.
    fn add_sparse_checkout(
        &mut self,
        repository: &Repository,
        files: &[String],
        changed: &BTreeMap<String, Difference>,
        baselines: &Baselines,
    ) -> io::Result<()> {
        let having = |wanted| {
            files
                .iter()
                .filter(move |file| changed.get(&repository.full_path(file)) == Some(&wanted))
        };
        if having(Difference::Removed).next().is_some() {
            let outside = repository.git.files_outside_sparse_checkout()?;
            let removed = having(Difference::Removed).filter(|file| outside.contains(*file));
            self.confirmed.extend(removed.map(|file| repository.full_path(file)));
        }
        // A file that the agent deleted still has a baseline, and its return is a restoration.
        let added: BTreeSet<_> = having(Difference::Added)
            .filter(|file| {
                baselines
                    .entry(&repository.full_path(file))
                    .is_none_or(|entry| entry.baseline.is_none())
            })
            .collect();
        self.add_from_head(repository, &added)
    }

    fn add_from_head(
        &mut self,
        repository: &Repository,
        files: &BTreeSet<&String>,
    ) -> io::Result<()> {
        if !files.is_empty()
            && let Some(tree) = repository.git.tree_of("HEAD")?
        {
            self.add(repository, &[Source { tree, is_complete: false }], files)?;
        }
        Ok(())
    }
}

/// Records the paths in the agent's own commits, so that they are never attributed to git.
pub(super) fn record_commits(
    repositories: &[Repository],
    changed: &BTreeMap<String, Difference>,
    baselines: &mut Baselines,
) -> io::Result<()> {
    for repository in repositories {
        for Move { commit, work } in &repository.new_commits {
            let mut paths: Vec<_> = match repository.git.paths_changed_by(commit)? {
                Some(files) => files.iter().map(|file| repository.full_path(file)).collect(),
                None => changed.keys().cloned().collect(),
            };
            // What git wrote when it stopped is the baseline, so only later changes are the agent's.
            paths.retain(|path| {
                *work == Work::New
                    || changed.contains_key(path)
                    || baselines.entry(path).is_some_and(|entry| entry.differs())
            });
            baselines.committed_by_agent.extend(paths);
        }
    }
    Ok(())
}

/// Records the user's uncommitted work that is now in the stash, so that its return is recognised.
fn record_stashed(
    repository: &Repository,
    files: &[String],
    baselines: &mut Baselines,
) -> io::Result<()> {
    let git = &repository.git;
    let Some(stash) = git.tree_of("refs/stash")? else { return Ok(()) };
    let Some(base) = git.tree_of("refs/stash^")? else { return Ok(()) };
    let files = files.iter().collect();
    let committed: BTreeSet<_> = git.blob_ids(&base, &files)?.into_iter().collect();
    let mut stashed = git.blob_ids(&stash, &files)?;
    stashed.retain(|blob| !committed.contains(blob));
    git.read(&stash, stashed.iter().map(|(file, _)| file), |file, content| {
        let path = repository.full_path(file);
        if baselines.entry(&path).is_some_and(|entry| entry.baseline == Some(content.fingerprint)) {
            baselines.stashed.insert(path, content.fingerprint);
        }
        Ok(())
    })
}

/// Returns the trees that git may have copied files from since the last scan.
fn sources(repository: &Repository) -> io::Result<Vec<Source>> {
    let mut revisions = Vec::new();
    if repository.has_head_moved || repository.is_merging {
        revisions.push(("HEAD".to_owned(), repository.has_head_moved));
    }
    if repository.is_merging {
        // This is the result of the merge, including its conflict markers.
        revisions.push(("AUTO_MERGE".to_owned(), true));
        revisions.extend(INCOMING.iter().map(|&name| (name.to_owned(), false)));
        revisions.extend(squashed_commit(repository).map(|commit| (commit, true)));
    }
    let resolve = |(revision, is_complete): (String, bool)| {
        let tree = repository.git.tree_of(&revision);
        tree.map(|tree| tree.map(|tree| Source { tree, is_complete })).transpose()
    };
    revisions.into_iter().filter_map(resolve).collect()
}

/// Returns the newest commit of a squash merge. If the merge was a fast-forward, only the proposed
/// commit message records it.
fn squashed_commit(repository: &Repository) -> Option<String> {
    let file = Some(repository.git_dir.join("SQUASH_MSG")).filter(|file| file.is_file())?;
    let message = fs::read(file).ok()?;
    let message = String::from_utf8_lossy(&message);
    let commit = message.lines().find_map(|line| line.strip_prefix("commit "))?;
    is_object_id(commit).then(|| commit.to_owned())
}
