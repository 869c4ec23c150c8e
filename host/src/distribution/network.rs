//! Connects to registries, or explains that this build cannot.

use std::time::Duration;

use jiff::Timestamp;

use crate::artifact::{Artifact, Manifest, Reference};
#[cfg(feature = "registry")]
use crate::artifact::{Registry, RetryLater};
#[cfg(feature = "registry")]
use crate::progress::Progress;

/// The options for connecting to registries.
#[derive(Clone, Copy)]
pub(crate) struct Network {
    /// How long to wait when a registry sends no data.
    #[cfg_attr(
        not(feature = "registry"),
        expect(dead_code, reason = "this build cannot connect to a registry")
    )]
    pub(crate) timeout: Duration,
}

impl Default for Network {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30) }
    }
}

#[cfg(feature = "registry")]
impl Network {
    /// A registry cannot keep a machine from refreshing for longer than this.
    const MAX_PAUSE: Duration = Duration::from_hours(1);

    /// Returns the manifest that the reference's tag points to, and its digest.
    pub(crate) fn tagged_manifest(
        self,
        reference: &Reference,
    ) -> anyhow::Result<Option<(Manifest, String)>> {
        let parse = |raw: Vec<u8>| Ok((Manifest::parse(&raw)?, fusebox_core::engine::sha256(raw)));
        self.registry(reference)?.tagged_manifest()?.map(parse).transpose()
    }

    /// Returns when to try again, if the cause of an error is that the registry asked for a pause.
    pub(crate) fn end_of_pause(error: &anyhow::Error) -> Option<Timestamp> {
        let RetryLater(delay) = error.downcast_ref()?;
        Timestamp::now().checked_add(Self::MAX_PAUSE.min(*delay)).ok()
    }

    /// Downloads an artifact and verifies its digests. The caller must verify its signatures.
    pub(crate) fn fetch(
        self,
        reference: &Reference,
        pinned: Option<&str>,
    ) -> anyhow::Result<Artifact> {
        let _progress = Progress::spinner(&format!("Pulling {reference}"));
        self.registry(reference)?.pull(pinned)
    }

    pub(crate) fn push(self, artifact: &Artifact, reference: &Reference) -> anyhow::Result<()> {
        let _progress = Progress::spinner(&format!("Pushing {reference}"));
        self.registry(reference)?.push(artifact)
    }

    pub(crate) fn push_signatures(
        self,
        artifact: &Artifact,
        reference: &Reference,
    ) -> anyhow::Result<()> {
        self.registry(reference)?.push_signatures(artifact)
    }

    fn registry(self, reference: &Reference) -> anyhow::Result<Registry<'_>> {
        Registry::new(reference, self.timeout)
    }
}

#[cfg(not(feature = "registry"))]
#[expect(
    clippy::unused_self,
    reason = "the methods match those of a build with the `registry` feature"
)]
impl Network {
    pub(crate) fn fetch(self, reference: &Reference, _: Option<&str>) -> anyhow::Result<Artifact> {
        anyhow::bail!(
            "cannot connect to {reference}, because this build of Fusebox does not \
             support registries; reinstall Fusebox with the `registry` feature"
        )
    }

    pub(crate) fn tagged_manifest(
        self,
        reference: &Reference,
    ) -> anyhow::Result<Option<(Manifest, String)>> {
        self.fetch(reference, None).map(|_| None)
    }

    pub(crate) fn end_of_pause(_: &anyhow::Error) -> Option<Timestamp> {
        None
    }

    pub(crate) fn push(self, _: &Artifact, reference: &Reference) -> anyhow::Result<()> {
        self.fetch(reference, None).map(drop)
    }

    pub(crate) fn push_signatures(
        self,
        artifact: &Artifact,
        reference: &Reference,
    ) -> anyhow::Result<()> {
        self.push(artifact, reference)
    }
}
