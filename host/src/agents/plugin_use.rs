//! Records when a client last ran Fusebox's plugin, so that `doctor` can tell if it was skipped.
//!
//! The journal cannot tell, because it leaves out sessions in which the guard is off, and keeps
//! supervised runs under their own names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use jiff::Timestamp;

use super::agent::Agent;

pub(crate) fn record(state_dir: &Path, agent: Agent) -> anyhow::Result<()> {
    let path = marker(state_dir, agent);
    fs::write(&path, "\n").with_context(|| format!("cannot write {}", path.display()))
}

/// Returns the latest time at which the plugin ran, or at which one of its files was written.
pub(crate) fn last_run_or_install(
    state_dir: &Path,
    agent: Agent,
    files: &[PathBuf],
) -> Option<Timestamp> {
    let modified =
        |path: &PathBuf| Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
    files.iter().chain([&marker(state_dir, agent)]).filter_map(modified).max()
}

fn marker(state_dir: &Path, agent: Agent) -> PathBuf {
    state_dir.join(format!("{agent}-plugin-ran"))
}
