//! The parts of the OCI image format that artifacts use.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, ensure};
use fusebox_core::engine::sha256;
use serde::{Deserialize, Serialize};

pub(super) const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";
const TITLE: &str = "org.opencontainers.image.title";
const VERSION: &str = "org.opencontainers.image.version";

/// Refers to a blob or a manifest by its digest.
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

/// Lists the blobs of one artifact.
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

/// Lists several manifests.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Index {
    schema_version: u32,
    #[serde(default)]
    media_type: String,
    pub(super) manifests: Vec<Descriptor>,
}

/// The name and version that an artifact declares.
pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) version: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.name, self.version)
    }
}

impl Descriptor {
    pub(crate) fn new(media_type: &str, content: &[u8]) -> Self {
        Self {
            media_type: media_type.to_owned(),
            digest: format!("sha256:{}", sha256(content)),
            size: content.len() as u64,
            ..Self::default()
        }
    }

    /// Sets the file name that `oras pull` uses for the blob.
    pub(crate) fn with_title(mut self, title: String) -> Self {
        self.annotations.insert(TITLE.to_owned(), title);
        self
    }

    pub(crate) fn is(&self, media_type: &str) -> bool {
        self.media_type == media_type
    }

    /// Returns the digest without its `sha256:` prefix.
    pub(crate) fn hex(&self) -> &str {
        self.digest.trim_start_matches("sha256:")
    }

    /// Returns `content` if it matches the digest.
    pub(super) fn verify(&self, content: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        verify_digest(&self.digest, &content).map(|()| content)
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

    pub(crate) fn parse(json: &[u8]) -> anyhow::Result<Self> {
        let manifest: Self = serde_json::from_slice(json)
            .context("the manifest is not a valid OCI image manifest")?;
        manifest.blobs().try_for_each(|blob| parse_digest(&blob.digest).map(drop))?;
        Ok(manifest)
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        std::iter::once(&self.config).chain(&self.layers)
    }

    pub(super) fn identity(&self) -> Option<Identity> {
        let annotation = |key| self.annotations.get(key).cloned();
        Some(Identity { name: annotation(TITLE)?, version: annotation(VERSION)? })
    }
}

impl Index {
    pub(super) fn new(manifests: Vec<Descriptor>) -> Self {
        Self { schema_version: 2, media_type: INDEX_TYPE.to_owned(), manifests }
    }
}

/// Returns an error unless `digest`, which includes its `sha256:` prefix, matches `content`.
pub(super) fn verify_digest(digest: &str, content: &[u8]) -> anyhow::Result<()> {
    ensure!(
        digest.strip_prefix("sha256:") == Some(&sha256(content)),
        "the content of {digest} does not match its digest, so it has been altered or damaged; \
         get a new copy from its publisher"
    );
    Ok(())
}

/// Validates a `sha256:` digest and returns its hexadecimal part.
///
/// The check is strict because digests become parts of file paths and URLs.
pub(super) fn parse_digest(digest: &str) -> anyhow::Result<&str> {
    let is_hex = |hex: &&str| {
        hex.len() == 64 && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    };
    digest.strip_prefix("sha256:").filter(is_hex).with_context(|| {
        format!(
            "`{digest:.80}` is not a SHA-256 digest; \
             expected `sha256:` and 64 lowercase hexadecimal digits"
        )
    })
}
