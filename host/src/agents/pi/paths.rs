//! Where pi keeps its extensions and transcripts.

use std::path::{Path, PathBuf};

use crate::agents::environment::directory;

pub(super) fn config_dir(home: &Path) -> PathBuf {
    directory("PI_CODING_AGENT_DIR").unwrap_or_else(|| home.join(".pi/agent"))
}

pub(super) fn sessions_dir(home: &Path) -> PathBuf {
    directory("PI_CODING_AGENT_SESSION_DIR").unwrap_or_else(|| config_dir(home).join("sessions"))
}
