//! Getting policies from their authors to a project: building bundles, comparing them, pulling them.

pub(crate) mod diff;
pub(crate) mod pull;
pub(crate) mod signing;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::artifact::{Artifact, Bundle, Member, Reference, archive};
use crate::authoring::inspect::{self, Inspection};
use crate::config::{Home, Preset, Recipe, Source};
use crate::session::Guard;

/// Every policy is loaded with its settings first, so a bundle that builds also loads.
pub(crate) fn build(manifest: Source, home: &Home) -> anyhow::Result<Bundle> {
    let Recipe { name, version, halt_ends, config, mut tables } = Recipe::read(manifest)?;
    let guard = Guard::at_home(config, home)?;
    let halt_ends = halt_ends.map(serde_json::to_value).transpose()?;
    let mut bundle =
        Bundle { name, version, halt_ends, policies: [].into(), components: [].into() };
    for spec in &guard.config.policies {
        let description = Inspection::of(spec, home)?.description;
        let mut settings = tables.remove(&spec.name).unwrap_or_default();
        settings.sort_keys();
        let required =
            guard.config.origins.get(&spec.name).is_some_and(|origin| origin.is_required);
        let member = Member {
            digest: spec.wasm.to_string(),
            version: description.version,
            required,
            capabilities: description.capabilities,
            settings,
        };
        bundle.policies.insert(spec.name.clone(), member);
        bundle.components.insert(spec.name.clone(), spec.wasm.as_ref().clone());
    }
    Ok(bundle)
}

/// A component, a bundle's manifest, an archive, or the name of a preset.
pub(crate) fn open(path: &Path, home: &Home) -> anyhow::Result<Artifact> {
    let name = IntoDeserializer::<serde::de::value::Error>::into_deserializer(
        path.to_str().unwrap_or_default(),
    );
    match (Preset::deserialize(name), path.extension().and_then(|end| end.to_str())) {
        (Ok(preset), _) => build(preset.source(), home)?.to_artifact(),
        (_, Some("toml")) => build(Source::read(path)?, home)?.to_artifact(),
        (_, Some("wasm")) => {
            let spec = inspect::open(path)?;
            let Inspection { description, imports, .. } = Inspection::of(&spec, home)?;
            Artifact::of_component(
                spec.wasm.bytes()?.into_owned(),
                &description.name,
                &description.version,
                &imports.keys().collect::<Vec<_>>(),
            )
        }
        _ => archive::read(path),
    }
}

/// How to reach registries.
#[derive(Clone, Copy)]
pub(crate) struct Network {
    /// How long a registry may be silent.
    #[cfg_attr(
        not(feature = "registry"),
        expect(dead_code, reason = "there is nobody to wait for")
    )]
    pub(crate) patience: Duration,
}

#[cfg(feature = "registry")]
impl Network {
    /// Nothing is verified here but digests.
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
        crate::artifact::registry::Registry::of(reference, self.patience)
    }
}

#[cfg(not(feature = "registry"))]
#[expect(clippy::unused_self, reason = "it stands in for the real one")]
impl Network {
    pub(crate) fn fetch(self, reference: &Reference, _: Option<&str>) -> anyhow::Result<Artifact> {
        anyhow::bail!(
            "this Fusebox was built without the feature `registry`, so it can't reach {reference}"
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

/// Such as `acme 1.2.0`, if that is what the reference asks for.
pub(crate) fn title_under(artifact: &Artifact, reference: &Reference) -> anyhow::Result<String> {
    let (name, version) =
        artifact.identity().context("it states no name and version for a signature to cover")?;
    reference
        .admit(&name, &version)
        .with_context(|| format!("nobody could pull it as {reference}"))?;
    Ok(format!("{name} {version}"))
}
