//! A release: the signed statement, at a channel's tag, of which bundles its machines use.

use std::fmt;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::keyring::Revocations;
use super::manifest::{Descriptor, Manifest, parse_digest};
use super::model::Artifact;

const MEDIA_TYPE: &str = "application/vnd.fusebox.release.v1+json";

/// Its JSON is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct Release {
    /// `REPOSITORY:TAG`, so that a release cannot be copied to another channel.
    pub(crate) channel: String,
    /// Machines accept only a release that is later than the one that they have.
    pub(crate) published: Timestamp,
    pub(crate) bundle: BundleVersion,
    pub(crate) trial: Option<Trial>,
    /// Machines that have this version, or an earlier one, may go back to an older version.
    pub(crate) rollback_from: Option<Version>,
    /// The public keys, as PEM text, that may sign the next release besides the configured ones.
    pub(crate) keys: Vec<String>,
    pub(crate) revoked: Revocations,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BundleVersion {
    pub(crate) version: Version,
    /// The digest of the bundle's manifest, with its `sha256:` prefix.
    pub(crate) digest: String,
}

/// A version that goes out before it replaces the release's own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) bundle: BundleVersion,
    /// Whether it runs in shadow mode beside the release's version, and not in its place.
    pub(crate) shadow: bool,
    /// The share of machines that get it.
    pub(crate) percent: u8,
}

impl BundleVersion {
    /// Returns the digest in hexadecimal.
    pub(crate) fn hex(&self) -> anyhow::Result<&str> {
        parse_digest(&self.digest)
    }
}

impl Release {
    pub(crate) fn bundles(&self) -> impl Iterator<Item = &BundleVersion> {
        [&self.bundle].into_iter().chain(self.trial.iter().map(|trial| &trial.bundle))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "version {}", self.bundle.version)?;
        self.trial.iter().try_for_each(|Trial { bundle, shadow, percent }| {
            let mode = if *shadow { " in shadow mode" } else { "" };
            write!(formatter, ", and {}{mode} on {percent}% of machines", bundle.version)
        })
    }
}

impl Artifact {
    pub(crate) fn from_release(release: &Release, name: &str) -> anyhow::Result<Self> {
        let json = serde_json::to_vec(release)?;
        let blob = Descriptor::new(MEDIA_TYPE, &json);
        // Some registries refuse a manifest without layers.
        let manifest = Manifest::new(blob.clone(), vec![blob]);
        Self::new(manifest.named(name, &release.bundle.version.to_string()), [json])
    }

    pub(crate) fn release(&self) -> anyhow::Result<Release> {
        ensure!(
            self.manifest.is_release(),
            "the tag does not hold a channel's release; publish one with `fusebox channel publish`"
        );
        serde_json::from_slice(&self.blob(self.manifest.config.hex())?)
            .context("the channel's release is invalid; publish it again")
    }
}

impl Manifest {
    pub(crate) fn is_release(&self) -> bool {
        self.config.is(MEDIA_TYPE)
    }
}
