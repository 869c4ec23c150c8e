use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Limits;
use crate::event::Action;

/// Everything that decides how one policy judges.
#[derive(Clone, Debug)]
pub(crate) struct PolicySpec {
    pub(crate) name: String,
    pub(crate) wasm: Arc<Wasm>,
    /// A JSON object.
    pub(crate) settings: String,
    pub(crate) mode: Mode,
    pub(crate) on_fault: Action,
    pub(crate) limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[default]
    Enforce,
    /// Its findings are recorded, and change nothing.
    Shadow,
    Off,
}

/// A component's bytes, and their SHA-256 in hexadecimal.
pub(crate) struct Wasm {
    pub(crate) bytes: Cow<'static, [u8]>,
    pub(crate) digest: String,
}

impl Wasm {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { digest: hex::encode(Sha256::digest(&bytes)), bytes: bytes.into() }
    }
}

impl std::fmt::Debug for Wasm {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "sha256:{}", self.digest)
    }
}
