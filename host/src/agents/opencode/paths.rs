//! Where OpenCode keeps its plugins and sessions.

use std::fs;
use std::path::{Path, PathBuf};

use crate::agents::environment::directory;

pub(super) fn config_dir(home: &Path) -> PathBuf {
    directory("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opencode")
}

/// Returns the databases of sessions. Each release channel has its own.
pub(super) fn databases(home: &Path) -> Vec<PathBuf> {
    let dir = directory("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"));
    let entries = fs::read_dir(dir.join("opencode")).into_iter().flatten().flatten();
    let is_database = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "db");
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(is_database).collect();
    files.sort();
    files
}
