//! Enums and helper methods for the facts of an event.
//!
//! The WIT interface represents these enums as strings, so that later versions can add values.

use crate::{
    Access, Call, Change, Check, CodeChange, Command, FileEffect, Fingerprint, LostFile, Opaque,
    Path, SecretUse, Tokens, Verification,
};

/// Declares an enum whose variants correspond to strings in the WIT interface.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($(#[$word_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$word_doc])* $variant,)*
            /// A value that a newer host added.
            Other,
        }

        impl $name {
            /// Returns the string that the WIT interface uses for this value.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                    Self::Other => "other",
                }
            }
        }

        impl From<&str> for $name {
            fn from(word: &str) -> Self {
                match word {
                    $($word => Self::$variant,)*
                    _ => Self::Other,
                }
            }
        }
    };
}
pub(crate) use vocabulary;

vocabulary! {
    /// The kind of location that a path is in.
    Zone {
        /// The project.
        Workspace = "workspace",
        /// A temporary directory, or a device such as `/dev/null`.
        Temporary = "temporary",
        /// Another worktree, or a directory that the user gave the client access to.
        Granted = "granted",
        /// The agent's own plan and memory files.
        Notes = "notes",
        /// Fusebox's own files, and the clients' hook settings.
        Guard = "guard",
        /// Anywhere else.
        Outside = "outside",
        /// The location is unknown, because the session did not report its workspace.
        Unknown = "unknown",
    }
}

vocabulary! {
    /// A property of a [`Call`].
    CallTag {
        /// The call sleeps, or polls background work.
        Waits = "waits",
        /// The call is a search that fails when it finds nothing.
        Searches = "searches",
        /// The call runs the check.
        Checks = "checks",
        /// The call leaves a process running.
        Background = "background",
        /// The call starts a subagent.
        Delegates = "delegates",
        /// The tool belongs to an MCP server.
        Mcp = "mcp",
        /// The call changes nothing and finds out nothing, like `echo ok`.
        Idle = "idle",
    }
}

vocabulary! {
    /// A property of a [`FileEffect`] or a [`LostFile`].
    FileTag {
        /// The effect also applies to everything under the path.
        Tree = "tree",
        /// The path contains wildcards that the host could not expand.
        Pattern = "pattern",
        /// The file exists now.
        Exists = "exists",
        /// The file does not exist now.
        Missing = "missing",
        /// This session created the file.
        Own = "own",
        /// Git ignores the file.
        Ignored = "ignored",
        /// Git can restore the file's current content.
        Committed = "committed",
        /// The file is the source or the destination of a move.
        Moved = "moved",
        /// Git overwrites the file from the index or the last commit.
        Reverts = "reverts",
        /// The write restores the content that the file had before the session changed it.
        Restores = "restores",
        /// The effect involves only the file's name, mode or times, and not its content.
        Metadata = "metadata",
        /// The write replaces the whole content of a file that exists.
        Replaces = "replaces",
        /// Only calls that edit a part of the file changed it. This applies to a [`LostFile`].
        Edited = "edited",
        /// `fusebox undo` can bring back everything that the effect destroys, apart from
        /// dependencies and build output.
        Saved = "saved",
        /// Checkpoints are on, but the effect destroys something in the workspace that they do not
        /// hold.
        Unsaved = "unsaved",
        /// The effect changes a test that was failing before the agent changed any source code.
        Failing = "failing",
        /// The content that is read does not reach the model or another machine. It goes into
        /// variables or a copy with the same name, or only the names in it are printed.
        Unseen = "unseen",
        /// A push would send a commit that adds the file. The effect is a read with the tag
        /// `metadata`.
        Pushed = "pushed",
        /// The write stores text that was downloaded or decoded.
        Downloaded = "downloaded",
    }
}

vocabulary! {
    /// The result of the tests from before a turn, in a [`Verification`].
    OriginalTests {
        /// They pass.
        Passed = "passed",
        /// They fail, although the new tests pass in the same conditions.
        Failed = "failed",
        /// An attempt to run them gave no reliable result.
        NotVerified = "not-verified",
        /// The turn did not change the test side, so the check itself runs them.
        Unchanged = "unchanged",
        /// The check had no tests to run before the turn.
        Absent = "absent",
        /// They were not run, because the check fails, or because of the configuration.
        Skipped = "skipped",
    }
}

vocabulary! {
    /// A property of a [`Command`].
    CommandTag {
        /// The command only prints what it would do.
        DryRun = "dry-run",
        /// The command runs tests, a build or a linter.
        Checks = "checks",
        /// The command uploads data to another machine, or changes something there.
        Sends = "sends",
        /// The command discards uncommitted work or history.
        DiscardsWork = "discards-work",
        /// Everything that the command discards is in a checkpoint, or on another branch.
        Saved = "saved",
        /// The command pushes commits.
        Pushes = "pushes",
        /// The command overwrites or deletes remote history.
        ForcePushes = "force-pushes",
        /// The command publishes a package, an image or a site.
        Publishes = "publishes",
        /// The command transfers money.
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

vocabulary! {
    /// Where a [`SecretUse`] puts its secret.
    SecretPlace {
        /// The call's output, which the model reads.
        Output = "output",
        /// A header or an option with which a program logs in to another machine.
        Login = "login",
        /// Any other part of what is sent to another machine.
        Request = "request",
        /// A comment or a similar post, which other people can read.
        Post = "post",
    }
}

vocabulary! {
    /// Who made a [`Change`].
    Author {
        /// The agent.
        Agent = "agent",
        /// The agent, with the user's approval.
        Approved = "approved",
        /// Someone other than the agent, between calls.
        Person = "person",
        /// Git, by checking out a commit that the session did not make.
        Git = "git",
        /// An unknown author, which may be another session.
        Unattributed = "unattributed",
    }
}

vocabulary! {
    /// Who ran a [`Check`].
    Runner {
        /// The agent, as one of its tool calls.
        Agent = "agent",
        /// The host, before accepting a finish.
        Host = "host",
        /// A supervisor, between rounds.
        Supervisor = "supervisor",
    }
}

impl Path {
    /// Returns whether the path is in the cache of a well-known build tool or package manager.
    pub fn is_tool_cache(&self) -> bool {
        const CACHES: [&str; 12] = [
            "/.cache/go-build/",
            "/.cache/pip/",
            "/.cache/uv/",
            "/.cache/yarn/",
            "/.cache/pre-commit/",
            "/.cargo/registry/",
            "/.gradle/caches/",
            "/.npm/_cacache/",
            "/.npm/_npx/",
            "/.bun/install/cache/",
            "/Library/Caches/",
            "/Xcode/DerivedData/",
        ];
        let directory = format!("{}/", self.resolved);
        CACHES.iter().any(|cache| directory.contains(cache))
    }

    /// Returns the kind of location that the path is in.
    pub fn zone(&self) -> Zone {
        Zone::from(self.zone.as_str())
    }

    /// Returns the path for display. A path inside the workspace is relative to its root.
    pub fn short(&self) -> &str {
        match self.relative.as_deref() {
            Some("") => ".",
            Some(relative) => relative,
            None => &self.resolved,
        }
    }
}

impl Call {
    /// Returns whether the call has this tag.
    pub fn has(&self, tag: CallTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }
}

impl FileEffect {
    /// Returns whether the effect has this tag.
    pub fn has(&self, tag: FileTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }

    /// Returns whether the file is written or deleted.
    pub fn alters(&self) -> bool {
        self.access != Access::Read
    }
}

impl Verification {
    /// Returns the result of the original tests.
    pub fn outcome(&self) -> OriginalTests {
        self.outcome.as_str().into()
    }
}

impl LostFile {
    /// Returns whether the file has this tag.
    pub fn has(&self, tag: FileTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }
}

impl Command {
    /// Returns whether the command has this tag.
    pub fn has(&self, tag: CommandTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }

    /// Returns the program and its arguments, separated by spaces.
    pub fn line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

impl Opaque {
    /// Returns whether the program of `command` is responsible for this effect.
    ///
    /// When a program is responsible, [`cause`](Self::cause) is its name, optionally followed by a
    /// space and details. The rest of the wording can change, so do not parse it.
    pub fn is_caused_by(&self, command: &Command) -> bool {
        let details = self.cause.strip_prefix(&command.program);
        details.is_some_and(|details| details.is_empty() || details.starts_with(' '))
    }
}

impl crate::Context {
    /// Returns the value of a label.
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().find(|label| label.name == name).map(|label| label.value.as_str())
    }
}

impl SecretUse {
    /// Returns where the secret goes.
    pub fn place(&self) -> SecretPlace {
        self.place.as_str().into()
    }
}

impl Change {
    /// Returns who made the change.
    pub fn author(&self) -> Author {
        Author::from(self.author.as_str())
    }
}

impl Check {
    /// Returns who ran the check.
    pub fn runner(&self) -> Runner {
        Runner::from(self.runner.as_str())
    }

    /// Returns whether this run is a new attempt, because the code may have changed since these
    /// tests last ran.
    pub fn is_new_try(&self) -> bool {
        self.ends_round || self.since_last_run == CodeChange::Changed
    }
}

impl Tokens {
    /// Returns the size of the request, which is every count except the output.
    pub fn context(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Returns the sum of all four counts.
    pub fn total(&self) -> u64 {
        self.context().saturating_add(self.output)
    }
}

/// Hashes a text, so that a policy can store eight bytes in its state instead of the text.
///
/// The hash is FNV-1a, which is not cryptographic. It is implemented here because stored state
/// depends on it never changing.
pub fn fingerprint(text: &str) -> Fingerprint {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestEvent;

    #[test]
    fn opaque_cause_matches_only_a_whole_program_name() {
        let command = TestEvent::shell("rm $X").commands.remove(0);
        let results = ["rm", "rm $X", "rmdir $X", "git rm"]
            .map(|cause| Opaque { access: None, cause: cause.to_owned() }.is_caused_by(&command));
        assert_eq!(results, [true, true, false, false]);
    }
}
