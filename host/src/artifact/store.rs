//! The local content-addressed store. Each file is named after its SHA-256, so it never changes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use fusebox_core::engine::{Wasm, sha256};
use fusebox_core::files::{create_private_dir, replace_file};

use super::signature::Signature;

#[derive(Clone)]
pub(crate) struct Store {
    directory: PathBuf,
}

impl Store {
    /// Returns the store in a state directory.
    pub(crate) fn new(state_dir: &Path) -> Self {
        Self { directory: state_dir.join("store") }
    }

    /// Stores `bytes` atomically, and returns their digest.
    pub(crate) fn put(&self, bytes: &[u8]) -> anyhow::Result<String> {
        let digest = sha256(bytes);
        self.write(&digest, bytes).map(|()| digest)
    }

    /// Reads a file and verifies its digest.
    pub(crate) fn get(&self, digest: &str) -> anyhow::Result<Vec<u8>> {
        Ok(self.component(digest).bytes()?.into_owned())
    }

    /// Stores the signatures of the artifact with this digest, replacing any earlier ones.
    pub(super) fn put_signatures(
        &self,
        digest: &str,
        signatures: &[Signature],
    ) -> anyhow::Result<()> {
        self.write(&signatures_file(digest), &serde_json::to_vec(signatures)?)
    }

    pub(super) fn signatures(&self, digest: &str) -> anyhow::Result<Vec<Signature>> {
        Ok(serde_json::from_slice(&fs::read(self.directory.join(signatures_file(digest)))?)?)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let path = self.directory.join(name);
        if fs::read(&path).is_ok_and(|stored| stored == bytes) {
            return Ok(());
        }
        create_private_dir(&self.directory)
            .with_context(|| format!("cannot create the directory {}", self.directory.display()))?;
        replace_file(&path, bytes)
    }

    /// Returns a component that is read and verified only when its bytes are needed.
    pub(crate) fn component(&self, digest: &str) -> Wasm {
        Wasm::stored(digest, self.directory.join(digest))
    }
}

fn signatures_file(digest: &str) -> String {
    format!("{digest}.signatures")
}
