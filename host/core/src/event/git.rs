//! What the analysis finds out about a git command, so that the repository can be asked about it.
//!
//! None of this is masked, and it is never stored or shown. All paths are resolved.

use super::Path;

/// These names, alone or as the start of a name such as `release/1.2`, mark a shared branch.
const SHARED_BRANCHES: &[&str] = &[
    "beta",
    "canary",
    "dev",
    "develop",
    "development",
    "gh-pages",
    "live",
    "main",
    "master",
    "next",
    "prod",
    "production",
    "release",
    "releases",
    "stable",
    "staging",
    "trunk",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct GitDetails {
    pub(crate) discarded: Option<Discarded>,
    pub(crate) push: Option<Push>,
    pub(crate) new_worktree: Option<String>,
    /// A worktree that is removed with its uncommitted changes.
    pub(crate) removed_worktree: Option<Path>,
}

/// What a git command discards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "a command can discard any combination")]
pub(crate) struct Discarded {
    /// The directory that git runs in.
    pub(crate) directory: String,
    /// The paths that the command is limited to. Without any, it affects the whole working tree.
    pub(crate) paths: Vec<String>,
    pub(crate) tracked_files: bool,
    pub(crate) untracked_files: bool,
    pub(crate) ignored_files: bool,
    pub(crate) nested_repositories: bool,
    /// The branches that lose their commits. `HEAD` stands for the current one, and a name that
    /// starts with `refs/` is complete.
    pub(crate) branches: Vec<String>,
    /// The revision that the current branch is moved to.
    pub(crate) new_head: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Push {
    pub(crate) directory: String,
    pub(crate) remote: String,
    /// The local revisions whose commits are sent.
    pub(crate) sources: Vec<String>,
    /// The remote branches that change, or none if they are unknown. `HEAD` is the current one.
    pub(crate) branches: Vec<String>,
    /// What the same call adds to the index, if it commits before it pushes.
    pub(crate) staged: Option<Vec<Staging>>,
}

/// One `git add`. Without paths, it adds the whole working tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Staging {
    pub(crate) paths: Vec<String>,
    pub(crate) includes_ignored: bool,
}

impl Push {
    /// `current` is the branch that `HEAD` pushes to, and `default` is the remote's default branch.
    pub(crate) fn is_to_feature_branches(
        &self,
        current: Option<&str>,
        default: Option<&str>,
    ) -> bool {
        let is_feature = |name: &str| {
            let series = name
                .split_once('/')
                .map(|(series, _)| series)
                .filter(|series| series.starts_with("release"));
            let is_shared = |shared: &&str| {
                name.strip_prefix(shared).is_some_and(|rest| {
                    rest.trim_start_matches(['-', '_'])
                        .chars()
                        .all(|letter| letter.is_ascii_digit() || ".x".contains(letter))
                })
            };
            let is_unknown = name == "-" || name == "HEAD" || name.contains(['$', '`', '*']);
            !is_unknown
                && series.is_none()
                && Some(name) != default
                && !SHARED_BRANCHES.iter().any(is_shared)
        };
        let mut names = self
            .branches
            .iter()
            .map(|name| if name == "HEAD" { current } else { Some(name.as_str()) });
        !self.branches.is_empty() && names.all(|name| name.is_some_and(is_feature))
    }
}
