//! Finds a repository's directories and worktrees without starting git, which would slow every
//! hook.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// One of the working trees of a repository.
struct WorkingTree<'a> {
    top: &'a Path,
    /// The git directory that all of the repository's working trees share.
    common: PathBuf,
}

impl<'a> WorkingTree<'a> {
    /// Returns the working tree whose top directory is `top`, if there is one.
    fn at(top: &'a Path) -> Option<Self> {
        let link = top.join(".git");
        let Some(own) = linked_git_dir(top) else {
            return link.is_dir().then_some(Self { top, common: link });
        };
        let Some(common) = read_path(&own, "commondir", "") else {
            // This is a submodule. Its git directory is shared only if it has worktrees of its own.
            return Some(Self { top, common: own });
        };
        // Any directory can claim to be a worktree, so the repository has to confirm it.
        (read_path(&own, "gitdir", "")? == link).then_some(Self { top, common })
    }

    fn containing(directory: &'a Path) -> Option<Self> {
        directory.ancestors().find_map(Self::at)
    }

    /// Returns the top directories of the repository's other working trees.
    fn others(&self) -> Vec<PathBuf> {
        let linked = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let links = linked.filter_map(|entry| read_path(&entry.path(), "gitdir", ""));
        let links = [self.common.clone()].into_iter().chain(links);
        let mut tops: Vec<_> = links
            .filter(|link| link.ends_with(".git"))
            .filter_map(|link| link.parent().map(Path::to_owned))
            .collect();
        // The list contains this tree only if the repository knows it.
        if !tops.iter().any(|top| top == self.top) {
            return Vec::new();
        }
        tops.retain(|top| top != self.top);
        tops.sort();
        tops
    }
}

/// Returns the directories that correspond to `directory` in its repository's other worktrees.
///
/// For `/project/api`, with a worktree at `/second`, that is `/second/api`.
pub fn in_other_worktrees(directory: &Path) -> Vec<PathBuf> {
    let Some(tree) = WorkingTree::containing(directory) else { return Vec::new() };
    let below_top = directory.strip_prefix(tree.top).unwrap_or(directory);
    let others = tree.others().into_iter();
    others.map(|top| top.components().chain(below_top.components()).collect()).collect()
}

/// If `current` is in another worktree of the repository that contains `workspace`, returns the
/// directory there that corresponds to `workspace`.
pub fn entered_worktree(workspace: &Path, current: &Path) -> Option<PathBuf> {
    if current == workspace {
        return None;
    }
    let own = WorkingTree::containing(workspace)?;
    let mut trees = current.ancestors().filter_map(WorkingTree::at);
    let top = trees.find(|tree| tree.common == own.common)?.top;
    let below_top = workspace.strip_prefix(own.top).ok()?;
    let entered: PathBuf = top.components().chain(below_top.components()).collect();
    (own.others().iter().any(|other| other == top) && entered.is_dir()).then_some(entered)
}

/// Returns the content of `HEAD` in the working tree that contains `directory`.
pub(super) fn read_head(directory: &Path) -> Option<Vec<u8>> {
    let top = WorkingTree::containing(directory)?.top;
    let head = linked_git_dir(top).unwrap_or_else(|| top.join(".git")).join("HEAD");
    // Opening a pipe would block.
    fs::read(Some(head).filter(|head| head.is_file())?).ok()
}

/// Returns the git directory that the file `.git` points to, in a submodule or a linked worktree.
pub(in crate::facts::disk) fn linked_git_dir(top: &Path) -> Option<PathBuf> {
    read_path(top, ".git", "gitdir: ")
}

/// Reads a file in `directory` that holds `prefix` and a path, and resolves that path.
fn read_path(directory: &Path, name: &str, prefix: &str) -> Option<PathBuf> {
    // Opening a pipe would block.
    let file = Some(directory.join(name)).filter(|file| file.is_file())?;
    let text = fs::read(file).ok()?;
    let path = text.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    directory.join(OsStr::from_bytes(path)).canonicalize().ok()
}
