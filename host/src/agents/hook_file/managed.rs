//! The file in which an administrator installs hooks for every user of a machine.

use std::path::{Path, PathBuf};

use super::format::HookFormat;

pub(crate) struct ManagedFile {
    pub(crate) path: PathBuf,
    pub(crate) format: HookFormat,
    /// How a user without root can still start the client without these hooks.
    pub(crate) limitation: Option<&'static str>,
}

/// Returns the place of an absolute path in a directory that stands for `/`.
pub(crate) fn under_root(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}
