//! Where Codex keeps its settings and rollouts.

use std::env;
use std::path::{Path, PathBuf};

use crate::agents::decode::SearchDir;

pub(super) fn config_dir(home: &Path) -> PathBuf {
    env::var_os("CODEX_HOME").map_or_else(|| home.join(".codex"), PathBuf::from)
}

pub(super) fn sessions_dir(home: &Path) -> PathBuf {
    config_dir(home).join("sessions")
}

/// Returns the directory that may contain the subagents of a rollout in `parent`.
///
/// This is the root of `sessions/YEAR/MONTH/DAY` if there is one, because a subagent may start on a
/// later day than its session.
pub(super) fn subagent_dir(parent: &Path) -> SearchDir {
    match parent.ancestors().nth(3).filter(|root| root.ends_with("sessions")) {
        Some(root) => SearchDir::Shared(root.to_owned()),
        None => SearchDir::Flat(parent.to_owned()),
    }
}
