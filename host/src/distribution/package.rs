//! Packages a bundle manifest, a preset or a component as an artifact.

use std::path::Path;

use fusebox_core::settings::{Bundle, BundleManifest, BundledPolicy, Preset, Source};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::artifact::{Artifact, archive};
use crate::authoring::inspect::{self, Inspection};
use crate::config::{self, Home};
use crate::loader::{self, Workload};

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
        let description = Inspection::new(spec, home)?.description;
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
        (Ok(preset), _) => Artifact::from_bundle(&build(Source::preset_manifest(preset), home)?),
        (_, Some("toml")) => Artifact::from_bundle(&build(Source::read(path)?, home)?),
        (_, Some("wasm")) => {
            let spec = inspect::open(path)?;
            let Inspection { description, imports, .. } = Inspection::new(&spec, home)?;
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
