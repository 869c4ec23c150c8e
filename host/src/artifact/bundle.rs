//! Packs and unpacks a bundle. Its JSON is the artifact's config blob, and its components are layers.

use anyhow::{Context, ensure};
use fusebox_core::engine::Wasm;
use fusebox_core::settings::Bundle;

use super::component;
use super::manifest::{Descriptor, Manifest, parse_digest};
use super::model::Artifact;

pub(super) const MEDIA_TYPE: &str = "application/vnd.fusebox.bundle.v1+json";

/// Parses a config blob. `component` returns the component with a given digest.
pub(crate) fn parse_bundle(
    json: &[u8],
    component: impl Fn(&str) -> anyhow::Result<Wasm>,
) -> anyhow::Result<Bundle> {
    let mut bundle: Bundle =
        serde_json::from_slice(json).context("the bundle's list of policies is invalid")?;
    for (name, policy) in &bundle.policies {
        ensure!(
            !policy.settings.contains_key("source"),
            "the policy `{name}` has a `source` outside the bundle; \
             rebuild the bundle with `fusebox bundle build`"
        );
        bundle.components.insert(name.clone(), component(parse_digest(&policy.digest)?)?);
    }
    Ok(bundle)
}

impl Artifact {
    /// Packs a bundle. The output is reproducible.
    pub(crate) fn from_bundle(bundle: &Bundle) -> anyhow::Result<Self> {
        let (mut blobs, mut layers) = (vec![serde_json::to_vec(bundle)?], Vec::new());
        let config = Descriptor::new(MEDIA_TYPE, &blobs.concat());
        for (name, wasm) in &bundle.components {
            let bytes = wasm.bytes()?.into_owned();
            layers.push(
                Descriptor::new(component::MEDIA_TYPE, &bytes).with_title(format!("{name}.wasm")),
            );
            blobs.push(bytes);
        }
        Self::new(Manifest::new(config, layers).named(&bundle.name, &bundle.version), blobs)
    }
}
