use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Fingerprint, is_default, vocabulary};

/// What a call would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Effects {
    /// The files that it reads, writes or deletes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileEffect>,
    /// The programs that it runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// What it does over the network.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub connections: Vec<Connection>,
    /// What can't be told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<Opaque>,
}

impl Effects {
    /// Whether files could change, by what is known or by what isn't.
    pub(crate) fn could_write(&self) -> bool {
        !self.opaque.is_empty()
            || self
                .files
                .iter()
                .any(|file| file.access != Access::Read && file.path.relative.is_some())
    }
}

/// Where a file is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Path {
    /// With `..`, `~` and, if the disk is at hand, symlinks resolved.
    pub resolved: String,
    /// From the workspace's root, if it is inside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relative: Option<String>,
    /// Whose territory it lies in.
    pub zone: Zone,
}

impl Path {
    /// The path as a person would write it: from the workspace's root if it is inside.
    pub fn short(&self) -> &str {
        match self.relative.as_deref() {
            Some("") => ".",
            Some(relative) => relative,
            None => &self.resolved,
        }
    }
}

vocabulary! {
    /// Whose territory a path lies in.
    #[non_exhaustive]
    pub enum Zone {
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
    /// What a call does to a file.
    pub enum Access {
        /// It looks at it.
        Read = "read",
        /// It creates or changes it.
        Write = "write",
        /// It removes it.
        Delete = "delete",
    }
}

/// A file that a call touches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileEffect {
    /// What it does to it.
    pub access: Access,
    /// Which file.
    pub path: Path,
    /// What else is known.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<FileTag>,
    /// The text that changes, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<Vec<Edit>>,
    /// The file whose content it gets, from which the disk can tell the edits.
    #[serde(skip)]
    pub(crate) copy_of: Option<String>,
}

impl FileEffect {
    pub(crate) fn new(access: Access, path: Path) -> Self {
        Self { access, path, tags: BTreeSet::new(), edits: None, copy_of: None }
    }

    pub(crate) fn tagged(mut self, tag: FileTag) -> Self {
        self.tags.insert(tag);
        self
    }

    pub(crate) fn with_edits(self, edits: Vec<Edit>) -> Self {
        Self { edits: Some(edits), ..self }
    }

    pub(crate) fn has(&self, tag: FileTag) -> bool {
        self.tags.contains(&tag)
    }
}

vocabulary! {
    /// Something that is known of a [`FileEffect`].
    #[non_exhaustive]
    pub enum FileTag {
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

/// One replacement of text in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    /// What goes away. `None` if the whole file is replaced and its content is unknown.
    pub before: Option<String>,
    /// What comes in its place.
    pub after: String,
}

impl Edit {
    /// `before` gives way to `after`.
    pub fn replace(before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { before: Some(before.into()), after: after.into() }
    }

    /// The whole file gets this content, whatever it held.
    pub fn overwrite(content: impl Into<String>) -> Self {
        Self { before: None, after: content.into() }
    }

    pub(crate) fn size(&self) -> usize {
        self.before.as_ref().map_or(0, String::len) + self.after.len()
    }
}

/// A program that a call runs, seen through wrappers such as `sudo` and `sh -c`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Command {
    /// Its name without its folder.
    pub program: String,
    /// An argument that can't be told stays as it was written.
    pub arguments: Vec<String>,
    /// What running it means.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<CommandTag>,
}

vocabulary! {
    /// What running a [`Command`] means.
    #[non_exhaustive]
    pub enum CommandTag {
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

/// A use of the network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Connection {
    /// `None` if it can't be told.
    pub host: Option<String>,
    /// It stays on this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub loopback: bool,
    /// It uploads or changes something, rather than only fetching.
    #[serde(skip_serializing_if = "is_default")]
    pub sends: bool,
}

impl Connection {
    /// `address` is a URL, or a host with perhaps a user and a port. `*` stands for an unknown part.
    pub(crate) fn to(address: Option<&str>, sends: bool) -> Self {
        let host = address.and_then(|address| {
            let authority = address
                .split_once("://")
                .map_or(address, |(_, rest)| rest)
                .split(['/', '?', '#'])
                .next()?;
            let server = authority.rsplit('@').next()?;
            let host = server
                .strip_prefix('[')
                .map_or(server.split(':').next(), |bracketed| bracketed.split(']').next())?;
            Some(if host.is_empty() { "localhost".to_owned() } else { host.to_ascii_lowercase() })
        });
        let host = host.filter(|host| !host.contains('*'));
        let is_loopback = |host: &String| {
            host.rsplit('.').next() == Some("localhost")
                || host.parse().is_ok_and(|address: std::net::IpAddr| {
                    address.is_loopback() || address.is_unspecified()
                })
        };
        Self { loopback: host.as_ref().is_some_and(is_loopback), host, sends }
    }
}

/// Something about a call that can't be told. It never means "no effect".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Opaque {
    /// What is done to files whose names are unknown, if that much is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// The program or construct responsible.
    pub cause: String,
}

/// A file that changed on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// Which file.
    pub path: Path,
    /// How it stands against its baseline: what it held before the session changed it.
    pub kind: ChangeKind,
    /// Who changed it.
    pub author: Author,
    /// Of the content at the previous look, if known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Fingerprint>,
    /// Of the content now, unless the file is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Fingerprint>,
    /// The whole change since the baseline, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<Vec<Edit>>,
}

vocabulary! {
    /// How a file stands against its baseline.
    pub enum ChangeKind {
        /// It wasn't there.
        Added = "added",
        /// It differs.
        Modified = "modified",
        /// It is gone.
        Deleted = "deleted",
        /// It is as it was again.
        Restored = "restored",
    }
}

vocabulary! {
    /// Who made a [`Change`].
    #[non_exhaustive]
    pub enum Author {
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
