//! The values in a configuration file that are not policies.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What ends a [`Halt`](crate::Halt).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HaltEnds {
    /// The halt ends at the user's next prompt, or when the user resumes the session.
    Prompt,
    /// The halt ends only when the user resumes the session.
    Resume,
}

/// The server that decides for hooks and supervised runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub url: String,
    /// If this is not set, the token comes from `FUSEBOX_TOKEN`.
    pub token_file: Option<PathBuf>,
}

impl Server {
    /// Resolves the token file against the directory of the file that names it.
    pub(super) fn relative_to(self, directory: &Path) -> Self {
        Self { token_file: self.token_file.map(|file| directory.join(file)), ..self }
    }
}

/// The signatures that a configuration accepts on artifacts from a registry.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trust {
    /// Public keys, or the paths of files that hold them.
    pub keys: Vec<String>,
    /// Whether artifacts without a signature are accepted.
    pub allow_unsigned: bool,
    pub limited_keys: Vec<LimitedKey>,
    /// Fingerprints of keys, or keys in the forms of `keys`.
    pub revoked_keys: Vec<String>,
    /// The digests of artifacts that are refused, whoever signed them.
    pub revoked_digests: Vec<String>,
}

/// A key that is trusted only for some repositories.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LimitedKey {
    pub key: String,
    /// Each is `HOST/REPOSITORY`, or ends in `/*` to cover everything below it.
    pub repositories: Vec<String>,
}
