//! The parts of the OCI image format that artifacts use.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::engine::sha256;

pub(super) const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";
const TITLE: &str = "org.opencontainers.image.title";
const VERSION: &str = "org.opencontainers.image.version";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub(super) media_type: String,
    pub(super) digest: String,
    pub(super) size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) artifact_type: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) annotations: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    schema_version: u32,
    #[serde(default)]
    media_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) artifact_type: Option<String>,
    pub(crate) config: Descriptor,
    pub(super) layers: Vec<Descriptor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) subject: Option<Descriptor>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) annotations: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Index {
    schema_version: u32,
    #[serde(default)]
    media_type: String,
    pub(super) manifests: Vec<Descriptor>,
}

impl Descriptor {
    pub(crate) fn of(media_type: &str, content: &[u8]) -> Self {
        Self {
            media_type: media_type.to_owned(),
            digest: format!("sha256:{}", sha256(content)),
            size: content.len() as u64,
            ..Self::default()
        }
    }

    /// The name that `oras pull` gives the file.
    pub(crate) fn titled(mut self, title: String) -> Self {
        self.annotations.insert(TITLE.to_owned(), title);
        self
    }

    pub(crate) fn is(&self, media_type: &str) -> bool {
        self.media_type == media_type
    }

    pub(crate) fn hex(&self) -> &str {
        self.digest.trim_start_matches("sha256:")
    }

    pub(super) fn check(&self, content: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        ensure!(
            sha256(&content) == self.hex(),
            "it has been altered: the content of {} has another digest",
            self.digest
        );
        Ok(content)
    }
}

impl Manifest {
    pub(crate) fn new(config: Descriptor, layers: Vec<Descriptor>) -> Self {
        Self {
            schema_version: 2,
            media_type: MEDIA_TYPE.to_owned(),
            artifact_type: None,
            config,
            layers,
            subject: None,
            annotations: BTreeMap::new(),
        }
    }

    pub(crate) fn named(mut self, name: &str, version: &str) -> Self {
        self.annotations.extend(
            [(TITLE, name), (VERSION, version)]
                .map(|(key, value)| (key.to_owned(), value.to_owned())),
        );
        self
    }

    pub(super) fn parse(json: &[u8]) -> anyhow::Result<Self> {
        let manifest: Self = serde_json::from_slice(json).context("it is no OCI artifact")?;
        manifest.blobs().try_for_each(|blob| hex_of(&blob.digest).map(drop))?;
        Ok(manifest)
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        std::iter::once(&self.config).chain(&self.layers)
    }

    pub(super) fn identity(&self) -> Option<(String, String)> {
        self.annotations.get(TITLE).cloned().zip(self.annotations.get(VERSION).cloned())
    }
}

impl Index {
    pub(super) fn of(manifests: Vec<Descriptor>) -> Self {
        Self { schema_version: 2, media_type: INDEX_TYPE.to_owned(), manifests }
    }
}

/// Digests become parts of paths and addresses, so nothing else may pass for one.
pub(super) fn hex_of(digest: &str) -> anyhow::Result<&str> {
    let is_hex = |hex: &&str| {
        hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    };
    digest
        .strip_prefix("sha256:")
        .filter(is_hex)
        .with_context(|| format!("`{digest:.80}` is no SHA-256 digest"))
}
