//! Builds, compares, signs, publishes and pulls bundles and policies.

use fusebox_core::settings::{Bundle, BundledPolicy};

use crate::config;
pub(crate) mod diff;
pub(crate) mod pull;
pub(crate) mod signing;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use fusebox_core::settings::{BundleManifest, Preset, Source};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::artifact::{Artifact, Identity, Reference, archive};
use crate::authoring::inspect::{self, Inspection};
use crate::config::Home;
use crate::loader;
use crate::loader::Workload;

/// Builds a bundle from its manifest.
///
/// Every policy is loaded with its settings first, so a bundle that builds can also be loaded.
pub(crate) fn build(manifest: Source, home: &Home) -> anyhow::Result<Bundle> {
    let BundleManifest { name, version, halt_ends, settings, mut tables } =
        BundleManifest::parse(manifest, &mut config::resolve_local)?;
    let pipeline = loader::local(settings, home, Workload::Light)?;
    let halt_ends = halt_ends.map(serde_json::to_value).transpose()?;
    let mut bundle =
        Bundle { name, version, halt_ends, policies: [].into(), components: [].into() };
    for spec in &pipeline.settings().policies {
        let description = Inspection::of(spec, home)?.description;
        let mut settings = tables.remove(&spec.name).unwrap_or_default();
        settings.sort_keys();
        let required =
            pipeline.settings().origins.get(&spec.name).is_some_and(|origin| origin.is_required);
        let policy = BundledPolicy {
            digest: spec.wasm.to_string(),
            version: description.version,
            required,
            capabilities: description.capabilities,
            settings,
        };
        bundle.policies.insert(spec.name.clone(), policy);
        bundle.components.insert(spec.name.clone(), spec.wasm.as_ref().clone());
    }
    Ok(bundle)
}

/// Reads an artifact from a component, a bundle manifest, an archive, or the name of a preset.
pub(crate) fn open(path: &Path, home: &Home) -> anyhow::Result<Artifact> {
    let name = IntoDeserializer::<serde::de::value::Error>::into_deserializer(
        path.to_str().unwrap_or_default(),
    );
    match (Preset::deserialize(name), path.extension().and_then(|extension| extension.to_str())) {
        (Ok(preset), _) => Artifact::from_bundle(&build(Source::defining(preset), home)?),
        (_, Some("toml")) => Artifact::from_bundle(&build(Source::read(path)?, home)?),
        (_, Some("wasm")) => {
            let spec = inspect::open(path)?;
            let Inspection { description, imports, .. } = Inspection::of(&spec, home)?;
            Artifact::from_component(
                spec.wasm.bytes()?.into_owned(),
                &description.name,
                &description.version,
                &imports.keys().collect::<Vec<_>>(),
            )
        }
        _ => archive::read(path),
    }
}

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
        self.registry(reference)?.pull(pinned)
    }

    pub(crate) fn push(self, artifact: &Artifact, reference: &Reference) -> anyhow::Result<()> {
        self.registry(reference)?.push(artifact)
    }

    pub(crate) fn push_signatures(
        self,
        artifact: &Artifact,
        reference: &Reference,
    ) -> anyhow::Result<()> {
        self.registry(reference)?.push_signatures(artifact)
    }

    fn registry(
        self,
        reference: &Reference,
    ) -> anyhow::Result<crate::artifact::registry::Registry<'_>> {
        crate::artifact::registry::Registry::new(reference, self.timeout)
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

/// Returns the artifact's identity if clients would accept it under `reference`.
pub(crate) fn checked_identity(
    artifact: &Artifact,
    reference: &Reference,
) -> anyhow::Result<Identity> {
    let identity = artifact.identity()?.context(
        "the artifact declares no name and version for a signature to cover; \
         build it with `fusebox bundle build` or `fusebox policy build`",
    )?;
    reference
        .check_identity(&identity)
        .with_context(|| format!("clients would refuse to pull this artifact as {reference}"))?;
    Ok(identity)
}
