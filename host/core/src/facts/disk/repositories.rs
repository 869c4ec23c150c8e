//! Finds out what has happened since the last scan in the workspace's repository and its
//! submodules.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::git::{Git, linked_git_dir};
use super::reflog::{Move, Reflog, Work};
use super::{Disk, names};

/// The files in a git directory that show a merge, a rebase or a cherry-pick that has stopped.
const STOPPED_MERGE_FILES: &[&str] = &["MERGE_MSG", "SQUASH_MSG", "rebase-merge", "rebase-apply"];

/// A repository in the workspace, and what has happened in it since the last scan.
pub(super) struct Repository {
    /// The start of its files' paths: a submodule's directory and a slash, or nothing.
    pub(super) prefix: String,
    pub(super) git: Git,
    pub(super) git_dir: PathBuf,
    pub(super) has_head_moved: bool,
    /// Whether the reflog has shrunk, as it does when the repository is replaced.
    pub(super) was_log_cut: bool,
    /// Whether git has combined commits in the working tree without committing the result.
    pub(super) is_merging: bool,
    /// The commits that contain new work.
    pub(super) new_commits: Vec<Move>,
}

impl Repository {
    /// Converts a path in this repository to a path in the workspace.
    pub(super) fn full_path(&self, file: &str) -> String {
        format!("{}{file}", self.prefix)
    }
}

impl Disk<'_> {
    /// Returns the known repositories, with each submodule before the repository that contains it.
    pub(super) fn read_repositories(&mut self) -> io::Result<Vec<Repository>> {
        let submodules = self.watch.submodules.iter_mut().rev();
        let submodules = submodules.map(|(prefix, reflog)| (prefix.as_str(), reflog));
        let all = submodules.chain(self.watch.reflog.iter_mut().map(|reflog| ("", reflog)));
        all.filter_map(|(prefix, reflog)| read(&self.root, prefix, reflog).transpose()).collect()
    }

    /// Returns the prefixes of the submodules that git has emptied, as `git submodule deinit` does.
    /// Deleting a submodule removes its directory too.
    pub(super) fn emptied_submodules(&self) -> impl Iterator<Item = &String> {
        self.watch.submodules.keys().filter(|prefix| {
            let entries = self.root.join(names::decode(prefix)).read_dir();
            entries.is_ok_and(|mut entries| entries.next().is_none())
        })
    }

    /// Starts to follow the submodules that contain any of `files`, from their current state.
    pub(super) fn follow_submodules<'p>(
        &mut self,
        files: impl Iterator<Item = &'p String>,
    ) -> io::Result<()> {
        for (prefix, log) in self.unknown_submodules(files) {
            let reflog = Reflog::at_end(log, &self.root.join(names::decode(&prefix)))?;
            self.watch.submodules.insert(prefix, reflog);
        }
        Ok(())
    }

    /// Adds the submodules that contain any of `files` and have appeared since the last scan.
    pub(super) fn add_new_submodules<'p>(
        &mut self,
        files: impl Iterator<Item = &'p String>,
        repositories: &mut Vec<Repository>,
    ) -> io::Result<()> {
        for (prefix, log) in self.unknown_submodules(files) {
            let mut reflog = Reflog::at_start(log);
            repositories.extend(read(&self.root, &prefix, &mut reflog)?);
            self.watch.submodules.insert(prefix, reflog);
        }
        repositories.sort_by(|one, other| other.prefix.cmp(&one.prefix));
        Ok(())
    }

    /// Returns the prefix and the reflog of each submodule above `files` that is not followed yet.
    fn unknown_submodules<'p>(
        &self,
        files: impl Iterator<Item = &'p String>,
    ) -> Vec<(String, PathBuf)> {
        let prefixes: BTreeSet<_> = files
            .flat_map(|file| file.match_indices('/').filter_map(|(end, _)| file.get(..=end)))
            .collect();
        let unknown =
            prefixes.into_iter().filter(|prefix| !self.watch.submodules.contains_key(*prefix));
        unknown
            .filter_map(|prefix| {
                let git_dir = linked_git_dir(&self.root.join(names::decode(prefix)))?;
                Some((prefix.to_owned(), git_dir.join("logs/HEAD")))
            })
            .collect()
    }
}

/// Returns `None` if the repository has been removed.
fn read(workspace: &Path, prefix: &str, reflog: &mut Reflog) -> io::Result<Option<Repository>> {
    let root = workspace.join(names::decode(prefix));
    let is_present = prefix.is_empty() || linked_git_dir(&root).is_some();
    let Some(git) = is_present.then(|| Git::discover(&root)).flatten() else { return Ok(None) };
    let position = reflog.position();
    let moves = reflog.read_moves(&root)?;
    // A revert is the agent's own change, although git makes it with a merge.
    let is_merging = STOPPED_MERGE_FILES.iter().any(|name| reflog.git_dir().join(name).exists())
        && git.tree_of("REVERT_HEAD")?.is_none();
    Ok(Some(Repository {
        is_merging,
        prefix: prefix.to_owned(),
        git,
        git_dir: reflog.git_dir().to_owned(),
        has_head_moved: !moves.is_empty(),
        was_log_cut: reflog.position() < position,
        new_commits: moves.into_iter().filter(|step| step.work != Work::Existing).collect(),
    }))
}
