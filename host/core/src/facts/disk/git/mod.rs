//! Queries git for the committed files and their content.
//!
//! Three outcomes are kept apart, without reading git's messages. Outside a repository,
//! [`Git::discover`] returns `None`. A path that is not in a commit is left out of the result.
//! Everything else is an error.
//!
//! Only two queries can run the repository's filters: [`Git::modified_since`], which starts a
//! baseline, and [`Git::read_blob`] for an undo. No query runs hooks.

mod blobs;
mod branches;
mod committed;
mod index;
mod layout;
mod position;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub(super) use committed::CommittedFiles;
use jiff::Timestamp;
pub(super) use layout::linked_git_dir;
pub use layout::{entered_worktree, in_other_worktrees};
pub(crate) use position::{current_branch, remote_url};
use process::GitProcess;
pub(super) use process::LOCATION_VARIABLES;

use super::names;
use crate::event::Fingerprint;

/// For more paths than this, git lists the whole commit, so that the command line stays short.
const MAX_PATH_ARGUMENTS: usize = 128;

/// The repository that contains the workspace. All paths are relative to the workspace.
pub(super) struct Git {
    root: PathBuf,
}

impl Git {
    /// Returns `None` if `root` is not in a repository.
    ///
    /// This searches the same directories as git does. It does not run git, because git exits
    /// with the same status for a damaged repository as for none, and may not be installed.
    pub(super) fn discover(root: &Path) -> Option<Self> {
        let ceilings = env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let device = |directory: &Path| fs::metadata(directory).map(|found| found.dev()).ok();
        let is_searched = |directory: &&Path| {
            *directory == root
                || (device(directory) == device(root)
                    && env::split_paths(&ceilings).all(|ceiling| ceiling != *directory))
        };
        let mut searched = root.ancestors().take_while(is_searched);
        let is_found = env::var_os("GIT_DIR").is_some() || searched.any(has_repository);
        is_found.then(|| Self { root: root.to_owned() })
    }

    /// Returns whether the workspace is in a working tree, and not in a bare repository or in
    /// `.git`.
    pub(super) fn has_working_tree(&self) -> io::Result<bool> {
        Ok(self.rev_parse(&["--is-inside-work-tree"])? == b"true")
    }

    pub(super) fn reflog_path(&self) -> io::Result<PathBuf> {
        Ok(self.root.join(OsStr::from_bytes(&self.rev_parse(&["--git-path", "logs/HEAD"])?)))
    }

    /// Returns the current commit, or `None` on a branch that has no commits yet.
    pub(super) fn head(&self) -> io::Result<Option<String>> {
        let id = self.git("rev-parse").args(["--verify", "--quiet", "HEAD"]).query()?;
        match id.as_deref().map(String::from_utf8_lossy) {
            Some(id) if is_object_id(id.trim_end()) => Ok(Some(id.trim_end().to_owned())),
            // A damaged branch does not resolve either, but `symbolic-ref` rejects it.
            None if self.git("symbolic-ref").args(["HEAD"]).query()?.is_some() => Ok(None),
            _ => Err(process::failure("rev-parse", "`HEAD` is not a commit", &[])),
        }
    }

    /// Returns the current commit, and the full name of the branch unless `HEAD` is detached.
    pub(super) fn head_and_branch(&self) -> io::Result<(Option<String>, Option<String>)> {
        let branch = self.git("symbolic-ref").args(["--quiet", "HEAD"]).query()?;
        Ok((self.head()?, branch.map(|name| names::encode(name.trim_ascii_end()))))
    }

    /// Returns the number of commits that `tip` has and `base` does not.
    pub(super) fn count_commits(&self, tip: &str, base: Option<&str>) -> io::Result<u64> {
        let list = self.git("rev-list").args(["--count", tip, "--not"]).args(base);
        let count = list.args(["--"]).output()?;
        String::from_utf8_lossy(&count).trim_end().parse().map_err(io::Error::other)
    }

    /// Returns whether the repository works but no longer has `commit`, for example after its
    /// history was rewritten and pruned. Returns `false` if git fails.
    pub(super) fn has_discarded(&self, commit: &str) -> bool {
        let has = |id: &str| Some(self.git("cat-file").args(["-e", id]).query().ok()?.is_some());
        has(commit) == Some(false)
            && self.head().is_ok_and(|head| head.is_none_or(|head| has(&head) == Some(true)))
    }

    /// Returns the tree of a revision, or `None` if there is no such revision.
    pub(super) fn tree_of(&self, revision: &str) -> io::Result<Option<String>> {
        let tree = format!("{revision}^{{tree}}");
        let id = self.git("rev-parse").args(["--verify", "--quiet", &tree]).query()?;
        Ok(id.map(|id| String::from_utf8_lossy(&id).trim_end().to_owned()))
    }

    /// Returns the commit and the action of each move of `HEAD`, newest first.
    pub(super) fn reflog(&self) -> io::Result<Vec<(String, String)>> {
        if self.head()?.is_none() {
            return Ok(Vec::new());
        }
        let show = ["show", "--no-show-signature", "-z", "--format=%H %gs", "HEAD", "--"];
        self.git("reflog").args(show).records(0, |entry| {
            let entry = String::from_utf8_lossy(entry);
            entry.split_once(' ').map(|(commit, action)| (commit.to_owned(), action.to_owned()))
        })
    }

    pub(super) fn files_in(&self, commit: &str) -> io::Result<BTreeSet<String>> {
        paths(self.git("ls-tree").args(["-r", "-z", "--name-only", commit]))
    }

    /// Returns the tracked files whose content on disk differs from `commit`.
    pub(super) fn modified_since(&self, commit: &str) -> io::Result<BTreeSet<String>> {
        let diff = self.git("diff").args(["--name-only", "-z", "--relative", "--no-renames"]);
        paths(diff.args(["--no-ext-diff", "--ignore-submodules", commit, "--"]))
    }

    /// Returns the paths that differ from every parent of a commit, or `None` if a partial clone has
    /// not fetched the objects that are needed.
    pub(super) fn paths_changed_by(&self, commit: &str) -> io::Result<Option<BTreeSet<String>>> {
        let diff = self.git("diff-tree").args(["-r", "-z", "-c", "--root", "--name-only"]);
        match paths(diff.args(["--no-commit-id", "--relative", commit])) {
            Err(_) if self.is_partial_clone()? => Ok(None),
            changed => changed.map(Some),
        }
    }

    /// Returns the paths in the commits that were made after `time`, and that no remote has.
    pub(super) fn paths_in_local_commits(&self, time: Timestamp) -> io::Result<BTreeSet<String>> {
        let log =
            self.git("log").args(["-z", "--name-only", "--format=", "--relative", "--no-merges"]);
        let log = log.args([
            "--no-renames",
            "--no-show-signature",
            &format!("--max-age={}", time.as_second() + 1),
        ]);
        paths(log.args(["--ignore-missing", "HEAD", "--not", "--remotes", "--"]))
    }

    /// Creates a repository in `destination` that borrows this one's objects, and has no files.
    pub(super) fn clone_without_files(&self, destination: &Path) -> io::Result<()> {
        let clone = self.git("clone").without_location_variables().args([
            "--quiet",
            "--shared",
            "--no-checkout",
            "--template=",
            ".",
        ]);
        clone.args([destination]).output()?;
        let fill = GitProcess::new(destination, "read-tree").without_location_variables();
        fill.args(["HEAD"]).output().map(drop)
    }

    fn is_partial_clone(&self) -> io::Result<bool> {
        let keys = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        Ok(self.git("config").args(["--get-regexp", keys]).query()?.is_some())
    }

    fn rev_parse(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        let lines: Vec<_> =
            self.git("rev-parse").args(arguments).records(b'\n', |line| Some(line.to_vec()))?;
        if lines.is_empty() {
            return Err(process::failure("rev-parse", "it printed nothing", &[]));
        }
        Ok(lines.join(&b'\n'))
    }

    fn git(&self, subcommand: &'static str) -> GitProcess {
        GitProcess::new(&self.root, subcommand)
    }
}

/// Returns the fingerprint of each of `paths` that is a file in the current commit.
pub(super) fn fingerprints_at_head<'p>(
    root: &Path,
    paths: impl IntoIterator<Item = &'p String>,
) -> io::Result<BTreeMap<String, Fingerprint>> {
    let (mut paths, mut fingerprints) = (paths.into_iter().peekable(), BTreeMap::new());
    if paths.peek().is_some()
        && let Some(git) = Git::discover(root)
        && let Some(head) = git.head()?
    {
        git.read(&head, paths, |path, content| {
            fingerprints.insert(path.to_owned(), content.fingerprint);
            Ok(())
        })?;
    }
    Ok(fingerprints)
}

/// Returns the working trees of the repository that contains `directory`, including its own.
///
/// The result grants access, so it is empty if git fails.
pub fn worktrees(directory: &Path) -> Vec<String> {
    let list = GitProcess::new(directory, "worktree").args(["list", "--porcelain"]);
    let lines: Vec<_> = list
        .records(b'\n', |line| Some(names::encode(line)))
        .inspect_err(|error| tracing::debug!("no other worktrees are granted: {error}"))
        .unwrap_or_default();
    let trees = lines.iter().filter_map(|line| line.strip_prefix("worktree "));
    // If the workspace is a part of a larger tree, the rest of that tree is not granted.
    trees
        .filter(|tree| !directory.starts_with(tree) || directory.join(".git").is_file())
        .map(str::to_owned)
        .collect()
}

/// Returns whether `text` is a full SHA-1 or SHA-256 object id.
pub(super) fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Returns whether `directory` has a repository, even a damaged one. An empty `.git`, which some
/// sandboxes create, does not count.
fn has_repository(directory: &Path) -> bool {
    let git = directory.join(".git");
    let may_have = |name| {
        !fs::symlink_metadata(git.join(name))
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    fs::metadata(&git).is_ok_and(|metadata| {
        if metadata.is_dir() {
            ["HEAD", "objects", "refs"].into_iter().any(may_have)
        } else {
            metadata.len() > 0
        }
    })
}

fn paths(process: GitProcess) -> io::Result<BTreeSet<String>> {
    process.records(0, |path| Some(names::encode(path)))
}
