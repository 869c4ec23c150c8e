//! Where Copilot CLI keeps its settings and transcripts.

use std::path::{Path, PathBuf};

use crate::agents::environment::directory;

pub(super) fn config_dir(home: &Path) -> PathBuf {
    directory("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot"))
}

pub(super) fn sessions_dir(home: &Path) -> PathBuf {
    config_dir(home).join("session-state")
}

/// Returns the transcript of a session, which its subagents share.
pub(super) fn transcript(home: &Path, session: &str) -> Option<PathBuf> {
    Some(sessions_dir(home).join(Path::new(session).file_name()?).join("events.jsonl"))
}
