//! Finds the project that a directory belongs to.

use std::env;
use std::path::{Path, PathBuf};

use fusebox_core::settings::FILE_NAME;

/// Returns the configuration file in `directory`, or the nearest one above it.
pub(crate) fn find(directory: &Path) -> Option<PathBuf> {
    directory.ancestors().map(|parent| parent.join(FILE_NAME)).find(|path| path.is_file())
}

/// Returns the nearest directory with a configuration file or a repository.
///
/// If there is none, returns `directory`.
pub(crate) fn project_root(directory: &Path) -> PathBuf {
    let is_root = |path: &&Path| path.join(FILE_NAME).is_file() || path.join(".git").exists();
    // A home directory can be a repository of dotfiles, but it is not a project.
    let home = env::home_dir();
    let mut below_home = directory.ancestors().take_while(|path| Some(*path) != home.as_deref());
    below_home.find(is_root).unwrap_or(directory).to_owned()
}
