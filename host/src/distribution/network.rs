//! Connects to registries, or explains that this build cannot.

use std::time::Duration;

#[cfg(feature = "registry")]
use crate::artifact::Registry;
use crate::artifact::{Artifact, Reference};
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

#[cfg(feature = "registry")]
impl Network {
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
