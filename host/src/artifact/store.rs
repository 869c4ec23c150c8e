//! Files that are named by their SHA-256, and so never change.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Artifact, Blobs, Manifest};
use crate::engine::{Wasm, sha256};
use crate::files::{private_folder, replace_file};

#[derive(Clone)]
pub(crate) struct Store {
    folder: PathBuf,
}

impl Store {
    pub(crate) fn under(state: &Path) -> Self {
        Self { folder: state.join("store") }
    }

    /// Returns the digest. A process that dies half way leaves nothing under that name.
    pub(crate) fn put(&self, bytes: &[u8]) -> anyhow::Result<String> {
        let digest = sha256(bytes);
        self.write(&digest, bytes).map(|()| digest)
    }

    pub(crate) fn get(&self, digest: &str) -> anyhow::Result<Vec<u8>> {
        Ok(self.component(digest).bytes()?.into_owned())
    }

    /// The manifest goes in last, so an artifact is either whole or not there.
    pub(crate) fn put_artifact(&self, artifact: &Artifact) -> anyhow::Result<()> {
        artifact
            .manifest
            .blobs()
            .try_for_each(|blob| self.put(&artifact.blob(blob.hex())?).map(drop))?;
        self.write(
            &format!("{}.signatures", artifact.digest()),
            &serde_json::to_vec(&artifact.signatures)?,
        )?;
        self.put(&artifact.raw).map(drop)
    }

    /// Its blobs are read when they are asked for.
    pub(crate) fn artifact(&self, digest: &str) -> anyhow::Result<Artifact> {
        let raw = self.get(digest)?;
        let signatures =
            serde_json::from_slice(&fs::read(self.folder.join(format!("{digest}.signatures")))?)?;
        Ok(Artifact {
            manifest: Manifest::parse(&raw)?,
            raw,
            blobs: Blobs::Stored(self.clone()),
            signatures,
        })
    }

    fn write(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let path = self.folder.join(name);
        if fs::read(&path).is_ok_and(|stored| stored == bytes) {
            return Ok(());
        }
        private_folder(&self.folder)
            .with_context(|| format!("cannot make {}", self.folder.display()))?;
        replace_file(&path, bytes)
    }

    /// It is read, and checked, only if it has to be compiled.
    pub(crate) fn component(&self, digest: &str) -> Wasm {
        Wasm::stored(digest, self.folder.join(digest))
    }
}
