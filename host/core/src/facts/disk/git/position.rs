//! Finds the branch and the remote of a directory.
//!
//! A failure of git leaves the fact unknown. The scan of the workspace reports that failure.

use std::path::Path;

use super::layout::read_head;
use super::process::GitProcess;

/// `HEAD` names this branch in a repository that keeps its references in tables.
const REFTABLE_PLACEHOLDER: &str = ".invalid";

/// Returns `None` outside a repository, and if `HEAD` is detached.
pub(crate) fn current_branch(directory: &Path) -> Option<String> {
    let head = read_head(directory)?;
    let branch = String::from_utf8_lossy(head.strip_prefix(b"ref: refs/heads/")?);
    match branch.trim_end() {
        REFTABLE_PLACEHOLDER => {
            let git = GitProcess::new(directory, "symbolic-ref").args(["--quiet", "HEAD"]);
            Some(answer(git)?.trim_end().strip_prefix("refs/heads/")?.to_owned())
        }
        branch => Some(branch.to_owned()),
    }
}

/// Returns the URL of `origin`, or else of the first remote.
pub(crate) fn remote_url(directory: &Path) -> Option<String> {
    read_head(directory)?;
    let git = GitProcess::new(directory, "config").args(["--get-regexp", r"^remote\..*\.url$"]);
    let lines = answer(git)?;
    let remotes = lines.lines().filter_map(|line| line.split_once(' '));
    remotes.min_by_key(|(key, _)| *key != "remote.origin.url").map(|(_, url)| url.to_owned())
}

fn answer(git: GitProcess) -> Option<String> {
    let output = git.query().inspect_err(|error| tracing::warn!("{error}")).ok()??;
    Some(String::from_utf8_lossy(&output).into_owned())
}
