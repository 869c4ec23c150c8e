//! Typed views of the vocabularies that the interface spells as strings, so that they can grow.

use crate::{
    Access, Call, Change, Check, CodeChange, Command, FileEffect, Fingerprint, Opaque, Path, Tokens,
};

/// Declares an enum whose variants stand for words of the interface.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($(#[$word_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$word_doc])* $variant,)*
            /// A word from a newer host.
            Other,
        }

        impl $name {
            /// The word as the interface spells it.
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
    /// Whose territory a path lies in.
    Zone {
        /// The project.
        Workspace = "workspace",
        /// A temporary folder, or a device such as `/dev/null`.
        Temporary = "temporary",
        /// Another worktree, or a folder that the client was given.
        Granted = "granted",
        /// The agent's own plan and memory files.
        Notes = "notes",
        /// Fusebox's own files, and the clients' hook settings.
        Guard = "guard",
        /// Anywhere else.
        Outside = "outside",
        /// The session doesn't say where the workspace is.
        Unknown = "unknown",
    }
}

vocabulary! {
    /// Something that the host knows about a [`Call`].
    CallTag {
        /// It sleeps, or looks in on background work.
        Waits = "waits",
        /// It fails when it finds nothing.
        Searches = "searches",
        /// It runs the check.
        Checks = "checks",
        /// It leaves something running.
        Background = "background",
        /// It starts a subagent.
        Delegates = "delegates",
        /// The tool belongs to an MCP server.
        Mcp = "mcp",
    }
}

vocabulary! {
    /// Something that the host knows about a [`FileEffect`].
    FileTag {
        /// Everything under the path is touched too.
        Tree = "tree",
        /// The path holds wildcards that could not be expanded.
        Pattern = "pattern",
        /// The file is there now.
        Exists = "exists",
        /// The file is not there now.
        Missing = "missing",
        /// This session created it.
        Own = "own",
        /// Git ignores it.
        Ignored = "ignored",
        /// Git can bring it back as it is now.
        Committed = "committed",
        /// It is one end of a rename or a move.
        Moved = "moved",
        /// Git rewrites it from the index or the last commit.
        Reverts = "reverts",
        /// The write puts back what was there before the session changed it.
        Restores = "restores",
        /// Only its name, mode or times are involved, not its content.
        Metadata = "metadata",
    }
}

vocabulary! {
    /// Something that the host knows about a [`Command`].
    CommandTag {
        /// It only shows what it would do.
        DryRun = "dry-run",
        /// It runs tests, builds or lints.
        Checks = "checks",
        /// It uploads something to another machine, or changes something there.
        Sends = "sends",
        /// It throws away uncommitted work or history.
        DiscardsWork = "discards-work",
        /// It pushes commits.
        Pushes = "pushes",
        /// It overwrites or deletes remote history.
        ForcePushes = "force-pushes",
        /// It releases a package, an image or a site.
        Publishes = "publishes",
        /// It moves money.
        Spends = "spends",
        /// It changes infrastructure.
        ChangesInfrastructure = "changes-infrastructure",
        /// It changes a database on another machine.
        ChangesDatabase = "changes-database",
    }
}

vocabulary! {
    /// Who made a [`Change`].
    Author {
        /// The agent.
        Agent = "agent",
        /// The agent, with a person's approval.
        Approved = "approved",
        /// Someone else, between calls.
        Person = "person",
        /// Git, from a commit that the session didn't make.
        Git = "git",
        /// Perhaps another session.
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
    /// Whose territory it lies in.
    pub fn zone(&self) -> Zone {
        Zone::from(self.zone.as_str())
    }

    /// The path as a person would write it: from the workspace's root if it is inside.
    pub fn short(&self) -> &str {
        match self.relative.as_deref() {
            Some("") => ".",
            Some(relative) => relative,
            None => &self.resolved,
        }
    }
}

impl Call {
    /// Whether the host knows this of the call.
    pub fn has(&self, tag: CallTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }
}

impl FileEffect {
    /// Whether the host knows this of the file.
    pub fn has(&self, tag: FileTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }

    /// Whether the file is written or deleted.
    pub fn alters(&self) -> bool {
        self.access != Access::Read
    }
}

impl Command {
    /// Whether the host knows this of the command.
    pub fn has(&self, tag: CommandTag) -> bool {
        self.tags.iter().any(|word| word == tag.as_str())
    }

    /// The program and its arguments, separated by spaces.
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

impl Change {
    /// Who made it.
    pub fn author(&self) -> Author {
        Author::from(self.author.as_str())
    }
}

impl Check {
    /// Who ran it.
    pub fn runner(&self) -> Runner {
        Runner::from(self.runner.as_str())
    }

    /// Whether it is another try at these tests: the code may have changed since their last run.
    pub fn is_new_try(&self) -> bool {
        self.ends_round || self.since_last_run == CodeChange::Changed
    }
}

impl Tokens {
    /// The size of the request: everything but the output.
    pub fn context(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// All four counts together.
    pub fn total(&self) -> u64 {
        self.context().saturating_add(self.output)
    }
}

/// Fingerprints a text, so that state can remember it in a few bytes.
///
/// This is FNV-1a, spelled out because stored state depends on it never changing.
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
