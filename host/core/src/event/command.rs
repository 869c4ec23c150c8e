//! The programs that a tool call would run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A program that a call runs, either directly or through a wrapper such as `sudo` or `sh -c`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Command {
    /// The program's name, without its directory.
    pub program: String,
    /// The arguments after expansion. An argument with an unknown value keeps its source text.
    pub arguments: Vec<String>,
    /// What the command does.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<CommandTag>,
    /// What else selects the command's target, such as `in envs/prod, with AWS_PROFILE=prod`.
    ///
    /// It covers the directory, variables, wrappers, standard input, and earlier commands of the
    /// call that switch the target. It is equal for commands that run in the same way, and `None`
    /// for a plain command in the workspace's root. It is meant for display and comparison, so
    /// do not parse it. Policies cannot see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// What a command with [`CommandTag::DiscardsWork`] discards, if that is known. It is not
    /// masked, and is never stored or shown.
    #[serde(skip)]
    pub(crate) discarded: Option<Discarded>,
}

/// What a git command discards. All paths are resolved.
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
    /// The branches that lose their commits. `HEAD` stands for the current one.
    pub(crate) branches: Vec<String>,
    /// The revision that the current branch is moved to.
    pub(crate) new_head: Option<String>,
}

impl Command {
    /// Returns the program and its arguments, separated by spaces.
    pub fn line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

crate::string_enum! {
    /// What a [`Command`] does.
    #[non_exhaustive]
    pub enum CommandTag {
        /// The command only prints its help, or only shows what it would do.
        DryRun = "dry-run",
        /// The command runs tests, a build or a linter.
        Checks = "checks",
        /// The command uploads something to another machine, or changes something there.
        Sends = "sends",
        /// The command discards uncommitted work or history.
        DiscardsWork = "discards-work",
        /// Everything that the command discards is in a checkpoint, or on another branch.
        Saved = "saved",
        /// The command pushes commits.
        Pushes = "pushes",
        /// The command overwrites or deletes remote history.
        ForcePushes = "force-pushes",
        /// The command releases a package, an image or a site.
        Publishes = "publishes",
        /// The command moves money.
        Spends = "spends",
        /// The command changes infrastructure.
        ChangesInfrastructure = "changes-infrastructure",
        /// The command changes a database on another machine.
        ChangesDatabase = "changes-database",
    }
}
