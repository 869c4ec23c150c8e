//! Files that are named by their SHA-256, and so never change.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::engine::{Wasm, sha256};
use crate::journal::private_folder;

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
        let path = self.folder.join(&digest);
        let keep = || {
            private_folder(&self.folder)?;
            let draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            fs::write(&draft, bytes)?;
            draft.as_file().sync_data()?;
            anyhow::Ok(draft.persist(&path).map(drop)?)
        };
        if fs::read(&path).ok().as_deref() != Some(bytes) {
            keep().with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(digest)
    }

    /// It is read, and checked, only if it has to be compiled.
    pub(crate) fn component(&self, digest: &str) -> Wasm {
        Wasm::stored(digest, self.folder.join(digest))
    }
}
