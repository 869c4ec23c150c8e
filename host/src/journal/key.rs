//! The key that identifies a session.

use std::fmt;
use std::path::{Path, PathBuf};

use fusebox_core::engine::sha256;
use serde::{Deserialize, Serialize};

/// Identifies a session.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SessionKey {
    pub(crate) agent: String,
    /// The client's id for the session. It may be any text.
    pub(crate) name: String,
}

impl SessionKey {
    /// The value of `agent` for the sessions that a server stores.
    pub(crate) const SERVER_AGENT: &str = "api";

    /// Returns whether a server stores this session.
    ///
    /// If hooks and their server share a journal, it contains each session twice. Lookups by name
    /// prefer the copy that the hooks wrote.
    pub(crate) fn is_server_session(&self) -> bool {
        self.agent == Self::SERVER_AGENT
    }

    pub(super) fn digest(&self) -> String {
        sha256(format!("{}\0{}", self.agent, self.name))
    }

    pub(super) fn directory(&self, state_dir: &Path) -> PathBuf {
        state_dir.join(format!("sessions/{:.32}", self.digest()))
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} session {}", self.agent, self.name)
    }
}
