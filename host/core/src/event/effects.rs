use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Fingerprint, is_default};

/// What a call would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Effects {
    /// The files that the call reads, writes or deletes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileEffect>,
    /// The programs that the call runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// The network connections that the call makes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub connections: Vec<Connection>,
    /// The parts of the call whose effects are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<Opaque>,
}

impl Effects {
    /// Returns whether a known or an opaque effect could change files.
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
    /// The path with `..` and `~` resolved. With disk access, symlinks are resolved too.
    pub resolved: String,
    /// The path relative to the workspace's root, if it is inside the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relative: Option<String>,
    /// The kind of location that the path is in.
    pub zone: Zone,
}

impl Path {
    /// Creates a path. `relative` is the path from the workspace root, if it is inside.
    pub fn new(resolved: impl Into<String>, relative: Option<String>, zone: Zone) -> Self {
        Self { resolved: resolved.into(), relative, zone }
    }

    /// Returns the relative path inside the workspace, and the resolved path outside it.
    pub fn short(&self) -> &str {
        match self.relative.as_deref() {
            Some("") => ".",
            Some(relative) => relative,
            None => &self.resolved,
        }
    }
}

crate::vocabulary! {
    /// The kind of location that a path is in.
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
        /// The location of the session's workspace is unknown.
        Unknown = "unknown",
    }
}

crate::vocabulary! {
    /// What a call does to a file.
    pub enum Access {
        /// The call reads the file.
        Read = "read",
        /// The call creates or changes the file.
        Write = "write",
        /// The call removes the file.
        Delete = "delete",
    }
}

/// A file that a call touches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileEffect {
    /// What the call does to the file.
    pub access: Access,
    /// The file's path. Credentials in it are replaced with `*`, and it then has
    /// [`FileTag::Pattern`].
    pub path: Path,
    /// Other facts about the file and the access.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<FileTag>,
    /// The text that changes, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<Vec<Edit>>,
    /// The source of a copy, from which the edits can be computed. It is not masked, and is never
    /// stored or shown.
    #[serde(skip)]
    pub(crate) copy_of: Option<String>,
}

impl FileEffect {
    /// Creates an effect with no tags and unknown edits.
    pub fn new(access: Access, path: Path) -> Self {
        Self { access, path, tags: BTreeSet::new(), edits: None, copy_of: None }
    }

    pub(crate) fn tagged(mut self, tag: FileTag) -> Self {
        self.tags.insert(tag);
        self
    }

    /// Sets the text that the write changes.
    pub fn with_edits(self, edits: Vec<Edit>) -> Self {
        Self { edits: Some(edits), ..self }
    }

    pub(crate) fn has(&self, tag: FileTag) -> bool {
        self.tags.contains(&tag)
    }
}

crate::vocabulary! {
    /// A fact about a [`FileEffect`].
    #[non_exhaustive]
    pub enum FileTag {
        /// Everything under the path is touched too.
        Tree = "tree",
        /// The path holds wildcards that could not be expanded.
        Pattern = "pattern",
        /// The file exists.
        Exists = "exists",
        /// The file does not exist.
        Missing = "missing",
        /// This session created the file.
        Own = "own",
        /// Git ignores the file.
        Ignored = "ignored",
        /// Git can restore the file's current content.
        Committed = "committed",
        /// The file is the source or the destination of a move.
        Moved = "moved",
        /// Git rewrites the file from the index or the last commit.
        Reverts = "reverts",
        /// The write restores the content from before the session changed it.
        Restores = "restores",
        /// The access involves only the file's name, mode or times, and not its content.
        Metadata = "metadata",
    }
}

/// One replacement of text in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    /// The text that is removed. `None` if the whole file is replaced and its content is unknown.
    pub before: Option<String>,
    /// The text that is inserted.
    pub after: String,
}

impl Edit {
    /// Creates an edit that replaces `before` with `after`.
    pub fn replace(before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { before: Some(before.into()), after: after.into() }
    }

    /// Creates an edit that replaces the whole content of the file.
    pub fn overwrite(content: impl Into<String>) -> Self {
        Self { before: None, after: content.into() }
    }

    pub(crate) fn size(&self) -> usize {
        self.before.as_ref().map_or(0, String::len) + self.after.len()
    }
}

/// A program that a call runs, either directly or through a wrapper such as `sudo` or `sh -c`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Command {
    /// The program's name, without its folder.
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
    /// for a plain command in the workspace's root. It is meant for people and for comparison, so
    /// do not parse it. Policies cannot see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
}

impl Command {
    /// Returns the program and its arguments, separated by spaces.
    pub fn line(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.arguments);
        words.map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

crate::vocabulary! {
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

/// A network connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Connection {
    /// The host's name, or `None` if it is unknown.
    pub host: Option<String>,
    /// Whether the connection is to this machine.
    #[serde(skip_serializing_if = "is_default")]
    pub loopback: bool,
    /// Whether the connection uploads or changes something, instead of only fetching.
    #[serde(skip_serializing_if = "is_default")]
    pub sends: bool,
}

impl Connection {
    /// `address` is a URL, or a host with an optional user and port. `*` marks an unknown part.
    pub fn to(address: Option<&str>, sends: bool) -> Self {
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

/// A part of a call whose effects are unknown. It never means "no effect".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Opaque {
    /// The access to files whose names are unknown, if the kind of access is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// The program or construct that is responsible.
    ///
    /// If a program or a tool is responsible, the first word is its name, as in `rm $FILE`.
    /// Otherwise the cause starts with a shell operator, which is never read as a program's name:
    /// `>` for a redirection, or `(` for an explanation. Policies can rely on this.
    pub cause: String,
}

impl Opaque {
    /// Creates an effect for which no program is responsible.
    pub(crate) fn explained(access: Option<Access>, explanation: &str) -> Self {
        Self { access, cause: format!("({explanation})") }
    }

    /// Creates the effect of a part of a call that was not analysed. That part could do anything,
    /// so it counts as a delete of unknown files, which the standard policies ask about.
    pub(crate) fn unanalysed(reason: &str) -> Self {
        Self::explained(Some(Access::Delete), reason)
    }
}

/// A file that changed on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The file's path.
    pub path: Path,
    /// How the file compares with its baseline, which is its content before the session changed it.
    pub kind: ChangeKind,
    /// Who changed the file.
    pub author: Author,
    /// The fingerprint of the content at the previous scan, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Fingerprint>,
    /// The fingerprint of the current content, unless the file was deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Fingerprint>,
    /// The whole change since the baseline, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<Vec<Edit>>,
}

impl Change {
    /// Creates a change whose content is unknown.
    pub fn new(path: Path, kind: ChangeKind, author: Author) -> Self {
        Self { path, kind, author, before: None, after: None, edits: None }
    }
}

crate::vocabulary! {
    /// How a file compares with its baseline.
    pub enum ChangeKind {
        /// The file did not exist.
        Added = "added",
        /// The file's content differs.
        Modified = "modified",
        /// The file no longer exists.
        Deleted = "deleted",
        /// The file matches its baseline again.
        Restored = "restored",
    }
}

crate::vocabulary! {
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
        /// An unknown author, possibly another session.
        Unattributed = "unattributed",
    }
}
