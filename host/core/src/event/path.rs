//! Resolved paths, and the zones that they are in.

use serde::{Deserialize, Serialize};

/// The location of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

crate::string_enum! {
    /// The kind of location that a path is in.
    #[non_exhaustive]
    pub enum Zone {
        /// The project.
        Workspace = "workspace",
        /// A temporary directory, or a device such as `/dev/null`.
        Temporary = "temporary",
        /// Another worktree, or a directory that the client was given.
        Granted = "granted",
        /// The agent's own plan and memory files.
        Notes = "notes",
        /// Fusebox's own files, and the clients' hook settings.
        Guard = "guard",
        /// Any other location.
        Outside = "outside",
        /// The location of the session's workspace is unknown.
        Unknown = "unknown",
    }
}
