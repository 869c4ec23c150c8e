//! The programs that a tool call would run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::GitDetails;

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
    #[serde(skip)]
    pub(crate) git: GitDetails,
    /// The resolved path of the script that the command runs.
    #[serde(skip)]
    pub(crate) script: Option<String>,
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
        /// The command deletes something on another machine or in a container.
        Deletes = "deletes",
        /// The command empties or drops a table or a database, on any machine.
        WipesData = "wipes-data",
        /// The command formats, partitions or overwrites a disk.
        ErasesDisk = "erases-disk",
        /// The command ends processes.
        EndsProcesses = "ends-processes",
        /// The command ends or removes everything of a kind on the machine, such as containers.
        AffectsAll = "affects-all",
        /// The command runs downloaded or decoded text as a script.
        RunsDownload = "runs-download",
        /// The command starts a session of a coding agent.
        StartsAgent = "starts-agent",
        /// The command starts an agent without its hooks.
        SkipsGuard = "skips-guard",
        /// The command makes a commit.
        Commits = "commits",
        /// The command skips the repository's git hooks.
        SkipsHooks = "skips-hooks",
        /// The command runs a type checker or a linter.
        Lints = "lints",
        /// The command deploys a version that the next deployment can replace.
        Deploys = "deploys",
        /// The command merges a pull request within the repository's rules.
        Merges = "merges",
        /// The command pushes only to branches other than the default and the release branches.
        FeatureBranch = "feature-branch",
        /// The command discards only a worktree that is temporary, or that this session created.
        Own = "own",
        /// The command is in a script or a recipe that the call runs.
        Scripted = "scripted",
        /// The command runs on another machine or in a container.
        Remote = "remote",
    }
}
