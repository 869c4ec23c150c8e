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
    /// The value of `agent` for the sessions that a server decides.
    pub(crate) const SERVER_AGENT: &str = "api";
    /// The value of `agent` for the sessions that a machine has decided and uploaded.
    pub(crate) const COLLECTED_AGENT: &str = "collected";
    /// The value of `agent` for the uploaded copy of a journal's own chain.
    pub(crate) const MACHINE_AGENT: &str = "machine";
    /// The start of the name of each session with which `doctor` tests a hook.
    pub(crate) const PROBE_PREFIX: &str = "doctor-";

    /// Returns the key under which a server stores a chain of the journal `source`.
    ///
    /// A session's name comes first, so that its usual prefix finds it. Its name ends with the start
    /// of the hash that its chain begins with.
    #[cfg(feature = "server")]
    pub(crate) fn collected(source: &str, session: Option<&Self>) -> Self {
        let Some(session) = session else {
            return Self { agent: Self::MACHINE_AGENT.to_owned(), name: source.to_owned() };
        };
        let name = session.name.replace(char::is_control, "");
        let name = format!("{name:.80}@{source}/{:.16}", session.digest());
        Self { agent: Self::COLLECTED_AGENT.to_owned(), name }
    }

    /// Returns whether a server stores this session, whoever decided it.
    ///
    /// If hooks and their server share a journal, it contains each session twice. Lookups by name
    /// prefer the copy that the hooks wrote.
    pub(crate) fn is_server_session(&self) -> bool {
        self.agent == Self::SERVER_AGENT || self.is_collected()
    }

    pub(crate) fn is_collected(&self) -> bool {
        self.agent == Self::COLLECTED_AGENT || self.is_machine_chain()
    }

    pub(crate) fn is_machine_chain(&self) -> bool {
        self.agent == Self::MACHINE_AGENT
    }

    /// Returns the key whose lock covers every chain of an uploaded journal, if this is one of them.
    pub(super) fn shared_lock(&self) -> Option<Self> {
        let mut parts = self.is_collected().then(|| self.name.rsplit('/'))?;
        let journal = parts.nth(usize::from(!self.is_machine_chain()))?.trim_end_matches('+');
        Some(Self { agent: Self::MACHINE_AGENT.to_owned(), name: journal.to_owned() })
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
