//! An OCI artifact, either in memory or backed by the local store.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Context;
use fusebox_core::engine::{Wasm, sha256};

use super::keys::{PrivateKey, PublicKey};
use super::manifest::{self, Descriptor, Manifest};
use super::signature::Signature;
use super::store::Store;

/// An OCI manifest, with its blobs and its signatures.
pub(crate) struct Artifact {
    /// The exact bytes of the manifest, from which the artifact's digest is computed.
    pub(super) raw: Vec<u8>,
    pub(crate) manifest: Manifest,
    blobs: Blobs,
    pub(crate) signatures: Vec<Signature>,
}

enum Blobs {
    /// The blobs that the manifest lists, by digest.
    InMemory(BTreeMap<String, Vec<u8>>),
    /// The blobs are read from the store on demand.
    Stored(Store),
}

impl Artifact {
    pub(crate) fn new(
        manifest: Manifest,
        blobs: impl IntoIterator<Item = Vec<u8>>,
    ) -> anyhow::Result<Self> {
        let blobs = Blobs::InMemory(blobs.into_iter().map(|blob| (sha256(&blob), blob)).collect());
        Ok(Self { raw: serde_json::to_vec(&manifest)?, manifest, blobs, signatures: Vec::new() })
    }

    /// Fetches the blobs that a manifest lists, and verifies the digest of each.
    pub(super) fn assemble(
        raw: Vec<u8>,
        mut fetch: impl FnMut(&Descriptor) -> anyhow::Result<Vec<u8>>,
    ) -> anyhow::Result<Self> {
        let (manifest, mut blobs) = (Manifest::parse(&raw)?, BTreeMap::new());
        for descriptor in manifest.blobs() {
            if !blobs.contains_key(descriptor.hex()) {
                blobs.insert(descriptor.hex().to_owned(), descriptor.verify(fetch(descriptor)?)?);
            }
        }
        Ok(Self { raw, manifest, blobs: Blobs::InMemory(blobs), signatures: Vec::new() })
    }

    /// Returns the SHA-256 of the manifest in hexadecimal.
    pub(crate) fn digest(&self) -> String {
        sha256(&self.raw)
    }

    /// Returns a blob that the manifest lists. A signature does not cover any other blob.
    pub(crate) fn blob(&self, digest: &str) -> anyhow::Result<Cow<'_, [u8]>> {
        let blob = match &self.blobs {
            Blobs::InMemory(blobs) => blobs.get(digest).map(Cow::from),
            Blobs::Stored(store) if self.lists_blob(digest) => Some(store.get(digest)?.into()),
            Blobs::Stored(_) => None,
        };
        blob.with_context(|| {
            format!(
                "the artifact needs sha256:{digest}, which its manifest does not list; \
                 ask its publisher to rebuild it"
            )
        })
    }

    /// Returns whether every blob can be read and matches its digest.
    pub(crate) fn is_complete(&self) -> bool {
        self.manifest.blobs().all(|blob| self.blob(blob.hex()).is_ok())
    }

    /// Adds a signature, and returns the public key that verifies it.
    pub(crate) fn sign(&mut self, key: &PrivateKey) -> anyhow::Result<PublicKey> {
        let signature = Signature::new(&self.digest(), key)?;
        self.signatures.retain(|other| *other != signature);
        self.signatures.push(signature);
        key.public()
    }

    /// Returns the public keys that are embedded in the signatures. Anyone can embed a key.
    pub(crate) fn embedded_keys(&self) -> Vec<PublicKey> {
        self.signatures
            .iter()
            .filter_map(|signature| PublicKey::from_pem(signature.embedded_key.as_ref()?).ok())
            .collect()
    }

    pub(super) fn component(&self, digest: &str) -> anyhow::Result<Wasm> {
        match &self.blobs {
            Blobs::Stored(store) if self.lists_blob(digest) => Ok(store.component(digest)),
            _ => Ok(Wasm::new(self.blob(digest)?.into_owned())),
        }
    }

    fn lists_blob(&self, digest: &str) -> bool {
        self.manifest.blobs().any(|blob| blob.hex() == digest)
    }

    pub(super) fn descriptor(&self) -> Descriptor {
        Descriptor::new(manifest::MEDIA_TYPE, &self.raw)
    }
}

impl Store {
    /// Stores an artifact. The manifest is written last, so a partial artifact is never found.
    pub(crate) fn put_artifact(&self, artifact: &Artifact) -> anyhow::Result<()> {
        for blob in artifact.manifest.blobs() {
            self.put(&artifact.blob(blob.hex())?)?;
        }
        self.put_signatures(&artifact.digest(), &artifact.signatures)?;
        self.put(&artifact.raw).map(drop)
    }

    /// Reads the manifest and signatures of an artifact. Its blobs are read on demand.
    pub(crate) fn artifact(&self, digest: &str) -> anyhow::Result<Artifact> {
        let raw = self.get(digest)?;
        let signatures = self.signatures(digest)?;
        let manifest = Manifest::parse(&raw)?;
        Ok(Artifact { raw, manifest, blobs: Blobs::Stored(self.clone()), signatures })
    }
}
