//! Queries what deleting or pushing a branch would lose or send.

use std::collections::BTreeSet;
use std::io;

use super::{Git, paths};
use crate::event::Staging;

/// The history that is searched for a squashed copy of a branch, and for the files of a push.
const MAX_COMMITS: &str = "--max-count=1000";

impl Git {
    /// Returns whether the work on `branches` is also in `kept`, or on another branch or a tag.
    /// `HEAD` stands for the current branch.
    pub(in crate::facts::disk) fn are_merged(
        &self,
        branches: &[String],
        kept: Option<&str>,
    ) -> io::Result<bool> {
        let current = if branches.iter().any(|name| name == "HEAD") {
            self.head_and_branch()?.1
        } else {
            None
        };
        let full_name = |name: &String| {
            if name == "HEAD" || name.starts_with("refs/") {
                name.clone()
            } else {
                format!("refs/heads/{name}")
            }
        };
        let tips: Vec<_> = branches.iter().map(full_name).collect();
        let mut others = Vec::new();
        for (option, prefix) in [("--branches", "refs/heads/"), ("--remotes", "refs/remotes/")] {
            let excluded = tips.iter().chain(&current).filter_map(|name| name.strip_prefix(prefix));
            others.extend(
                excluded.map(|name| format!("--exclude={name}")).chain([option.to_owned()]),
            );
        }
        others.extend(["--tags", "--end-of-options"].into_iter().chain(kept).map(str::to_owned));
        for tip in &tips {
            let list = self.git("rev-list").args(["--boundary", MAX_COMMITS, tip, "--not"]);
            let commits =
                String::from_utf8_lossy(&list.args(&others).args(["--"]).output()?).into_owned();
            let base = commits.lines().find_map(|line| line.strip_prefix('-'));
            if !commits.is_empty()
                && !base.map_or(Ok(false), |base| self.is_squashed(base, tip, &others))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether other history has the final version of every file that a branch changes.
    fn is_squashed(&self, base: &str, tip: &str, others: &[String]) -> io::Result<bool> {
        let raw = ["--raw", "--no-abbrev", "--no-renames"];
        let wanted =
            versions(&self.git("diff-tree").args(["-r"]).args(raw).args([base, tip]).output()?);
        let log = self.git("log").args(raw).args([
            "--format=",
            "--no-show-signature",
            MAX_COMMITS,
            &format!("^{base}"),
        ]);
        Ok(!wanted.is_empty()
            && wanted.is_subset(&versions(&log.args(others).args(["--"]).output()?)))
    }

    /// Returns whether the working tree has no changes and no untracked files.
    pub(in crate::facts::disk) fn is_clean(&self) -> io::Result<bool> {
        Ok(self
            .git("status")
            .args(["--porcelain", "--untracked-files=normal"])
            .output()?
            .is_empty())
    }

    /// Returns the branch that a push without a name changes.
    pub(in crate::facts::disk) fn push_destination(&self) -> Option<String> {
        let upstream = self.rev_parse(&["--abbrev-ref", "@{push}"]).ok();
        let on_remote = upstream
            .and_then(|name| Some(str::from_utf8(&name).ok()?.split_once('/')?.1.to_owned()));
        on_remote.or_else(|| {
            Some(self.head_and_branch().ok()?.1?.strip_prefix("refs/heads/")?.to_owned())
        })
    }

    pub(in crate::facts::disk) fn default_branch(&self, remote: &str) -> Option<String> {
        let prefix = format!("refs/remotes/{remote}/");
        let name =
            self.git("symbolic-ref").args(["--quiet", &format!("{prefix}HEAD")]).query().ok()??;
        Some(str::from_utf8(&name).ok()?.trim_end().strip_prefix(&prefix)?.to_owned())
    }

    /// Returns the files that are added by the commits of `revisions` that no remote has.
    pub(in crate::facts::disk) fn unpushed_files(
        &self,
        revisions: &[String],
    ) -> io::Result<BTreeSet<String>> {
        let log = self.git("log").args([
            "-z",
            "--name-only",
            "--format=",
            "--diff-filter=A",
            "--no-renames",
        ]);
        let log = log.args([
            "--no-show-signature",
            "--ignore-missing",
            MAX_COMMITS,
            "--not",
            "--remotes",
            "--not",
        ]);
        paths(log.args(["--end-of-options"]).args(revisions).args(["--"]))
    }

    /// Returns the new files that a commit would have after these uses of `git add`.
    pub(in crate::facts::disk) fn files_to_commit(
        &self,
        stagings: &[Staging],
    ) -> io::Result<BTreeSet<String>> {
        let staged = self.git("diff").args([
            "--cached",
            "-z",
            "--name-only",
            "--diff-filter=A",
            "--no-renames",
        ]);
        let mut files = paths(staged)?;
        for staging in stagings {
            let list = self.git("ls-files").args(["-z", "--others"]);
            let list = list.args((!staging.includes_ignored).then_some("--exclude-standard"));
            // Git fails for a path outside the repository, and then adds nothing either.
            files.extend(paths(list.args(["--"]).args(&staging.paths)).unwrap_or_default());
        }
        Ok(files)
    }
}

/// Returns the new blob and the path of each line such as `:100644 100644 OLD NEW M<tab>PATH`.
fn versions(raw: &[u8]) -> BTreeSet<(String, String)> {
    let version = |line: &str| {
        let (fields, path) = line.split_once('\t')?;
        Some((fields.split(' ').nth(3)?.to_owned(), path.to_owned()))
    };
    String::from_utf8_lossy(raw).lines().filter_map(version).collect()
}
