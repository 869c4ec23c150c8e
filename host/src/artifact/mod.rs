//! Components, bundles and audit exports as OCI artifacts: stored, shipped and signed.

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

pub(crate) use bundle::{Bundle, Member};
pub(crate) use component::Provenance;
pub(crate) use keys::{PrivateKey, PublicKey};
pub(crate) use lock::Lock;
pub(crate) use manifest::{Descriptor, Manifest};
pub(crate) use reference::Reference;
pub(crate) use signature::{Keyring, Signature};
pub(crate) use store::Store;

use crate::engine::{Wasm, sha256};

const MAX_SIGNATURES: usize = 64;

/// A manifest, the blobs that it names, and the signatures of it.
pub(crate) struct Artifact {
    /// The bytes that the digest is of.
    raw: Vec<u8>,
    pub(crate) manifest: Manifest,
    blobs: Blobs,
    pub(crate) signatures: Vec<Signature>,
}

enum Blobs {
    /// Just those that the manifest lists.
    Held(BTreeMap<String, Vec<u8>>),
    Stored(Store),
}

/// What a configuration can name.
pub(crate) enum Contents {
    Component(Wasm),
    Bundle(Bundle),
}

impl Artifact {
    pub(crate) fn new(
        manifest: Manifest,
        blobs: impl IntoIterator<Item = Vec<u8>>,
    ) -> anyhow::Result<Self> {
        let blobs = Blobs::Held(blobs.into_iter().map(|blob| (sha256(&blob), blob)).collect());
        Ok(Self { raw: serde_json::to_vec(&manifest)?, manifest, blobs, signatures: Vec::new() })
    }

    /// Gathers the blobs that a manifest names, and checks each against its digest.
    fn gather(
        raw: Vec<u8>,
        mut fetch: impl FnMut(&Descriptor) -> anyhow::Result<Vec<u8>>,
    ) -> anyhow::Result<Self> {
        let (manifest, mut blobs) = (Manifest::parse(&raw)?, BTreeMap::new());
        for descriptor in manifest.blobs() {
            if !blobs.contains_key(descriptor.hex()) {
                blobs.insert(descriptor.hex().to_owned(), descriptor.check(fetch(descriptor)?)?);
            }
        }
        Ok(Self { raw, manifest, blobs: Blobs::Held(blobs), signatures: Vec::new() })
    }

    /// In hexadecimal.
    pub(crate) fn digest(&self) -> String {
        sha256(&self.raw)
    }

    /// Only what the manifest names counts, since only that is signed.
    pub(crate) fn blob(&self, digest: &str) -> anyhow::Result<Cow<'_, [u8]>> {
        let blob = match &self.blobs {
            Blobs::Held(blobs) => blobs.get(digest).map(Cow::from),
            Blobs::Stored(store) if self.lists(digest) => Some(store.get(digest)?.into()),
            Blobs::Stored(_) => None,
        };
        blob.with_context(|| format!("its manifest doesn't list sha256:{digest}"))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.manifest.blobs().all(|blob| self.blob(blob.hex()).is_ok())
    }

    pub(crate) fn contents(&self) -> anyhow::Result<Contents> {
        match (self.manifest.config.media_type.as_str(), self.manifest.layers.as_slice()) {
            (bundle::MEDIA_TYPE, _) => {
                Bundle::parse(&self.blob(self.manifest.config.hex())?, |digest| {
                    self.component(digest)
                })
                .map(Contents::Bundle)
            }
            (_, [layer]) if layer.media_type == component::MEDIA_TYPE => {
                self.component(layer.hex()).map(Contents::Component)
            }
            (other, _) => bail!("it is neither a bundle nor a WebAssembly component, but {other}"),
        }
    }

    /// The name and version that it states of itself, which its signatures cover.
    pub(crate) fn identity(&self) -> Option<(String, String)> {
        self.manifest.identity().or_else(|| {
            let Contents::Component(wasm) = self.contents().ok()? else { return None };
            let Provenance { name, version, .. } = Provenance::of(&wasm.bytes().ok()?);
            name.zip(version)
        })
    }

    fn component(&self, digest: &str) -> anyhow::Result<Wasm> {
        match &self.blobs {
            Blobs::Stored(store) if self.lists(digest) => Ok(store.component(digest)),
            _ => Ok(Wasm::new(self.blob(digest)?.into_owned())),
        }
    }

    fn lists(&self, digest: &str) -> bool {
        self.manifest.blobs().any(|blob| blob.hex() == digest)
    }

    fn descriptor(&self) -> Descriptor {
        Descriptor::of(manifest::MEDIA_TYPE, &self.raw)
    }
}
