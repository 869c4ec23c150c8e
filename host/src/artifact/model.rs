//! Stores, transfers and signs components, bundles and audit exports as OCI artifacts.

use fusebox_core::settings::Contents;
pub(crate) mod archive;
mod bundle;
mod component;
mod keys;
mod lock;
mod manifest;
mod reference;
#[cfg(feature = "registry")]
pub(crate) mod registry;
mod signature;
mod store;

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, bail};
pub(crate) use bundle::parse_bundle;
pub(crate) use component::Provenance;
use fusebox_core::engine::{Wasm, sha256};
pub(crate) use keys::{PrivateKey, PublicKey};
pub(crate) use lock::Lock;
pub(crate) use manifest::{Descriptor, Identity, Manifest};
pub(crate) use reference::Reference;
pub(crate) use signature::{Keyring, Signature};
pub(crate) use store::Store;

/// Limits the work that an untrusted registry or archive can cause.
const MAX_SIGNATURES: usize = 64;

/// An OCI manifest, with its blobs and its signatures.
pub(crate) struct Artifact {
    /// The exact bytes of the manifest, from which the artifact's digest is computed.
    raw: Vec<u8>,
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
    fn assemble(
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

    pub(crate) fn contents(&self) -> anyhow::Result<Contents> {
        let config = &self.manifest.config;
        if config.is(bundle::MEDIA_TYPE) {
            let json = self.blob(config.hex())?;
            return parse_bundle(&json, |digest| self.component(digest)).map(Contents::Bundle);
        }
        match self.component_layer() {
            Some(layer) => self.component(layer.hex()).map(Contents::Component),
            None => bail!(
                "expected a bundle or a WebAssembly component, but the artifact has the type {}; \
                 check that the path or reference is correct",
                config.media_type
            ),
        }
    }

    /// Returns the name and version that the artifact declares. Its signatures cover both.
    ///
    /// Other tools do not annotate the manifest of a component, so its metadata is the fallback.
    pub(crate) fn identity(&self) -> anyhow::Result<Option<Identity>> {
        match (self.manifest.identity(), self.component_layer()) {
            (None, Some(layer)) => {
                let Provenance { name, version, .. } = Provenance::of(&self.blob(layer.hex())?);
                Ok(name.zip(version).map(|(name, version)| Identity { name, version }))
            }
            (identity, _) => Ok(identity),
        }
    }

    /// Returns the only layer if the artifact is a single component.
    fn component_layer(&self) -> Option<&Descriptor> {
        let is_bundle = self.manifest.config.is(bundle::MEDIA_TYPE);
        match self.manifest.layers.as_slice() {
            [layer] if !is_bundle && layer.is(component::MEDIA_TYPE) => Some(layer),
            _ => None,
        }
    }

    fn component(&self, digest: &str) -> anyhow::Result<Wasm> {
        match &self.blobs {
            Blobs::Stored(store) if self.lists_blob(digest) => Ok(store.component(digest)),
            _ => Ok(Wasm::new(self.blob(digest)?.into_owned())),
        }
    }

    fn lists_blob(&self, digest: &str) -> bool {
        self.manifest.blobs().any(|blob| blob.hex() == digest)
    }

    fn descriptor(&self) -> Descriptor {
        Descriptor::of(manifest::MEDIA_TYPE, &self.raw)
    }
}
