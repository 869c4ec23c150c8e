//! A named, versioned set of policies with their settings.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::manifest::parse_digest;
use super::{Artifact, Descriptor, Manifest, component};
use crate::engine::Wasm;

pub(super) const MEDIA_TYPE: &str = "application/vnd.fusebox.bundle.v1+json";

/// A bundle. Its JSON form is the config blob of the artifact, and its components are the layers.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bundle {
    pub(crate) name: String,
    pub(crate) version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) halt_ends: Option<Value>,
    pub(crate) policies: BTreeMap<String, BundledPolicy>,
    /// The component of each policy, by policy name.
    #[serde(skip)]
    pub(crate) components: BTreeMap<String, Wasm>,
}

/// One policy in a bundle.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct BundledPolicy {
    pub(crate) digest: String,
    pub(crate) version: String,
    pub(crate) required: bool,
    pub(crate) capabilities: Vec<String>,
    /// The policy's configuration table, without the `source` key.
    pub(crate) settings: Map<String, Value>,
}

impl Bundle {
    /// Parses the config blob. `component` returns the component with a given digest.
    pub(crate) fn parse(
        json: &[u8],
        component: impl Fn(&str) -> anyhow::Result<Wasm>,
    ) -> anyhow::Result<Self> {
        let mut bundle: Self =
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

    /// Packs the bundle as an artifact. The output is reproducible.
    pub(crate) fn to_artifact(&self) -> anyhow::Result<Artifact> {
        let (mut blobs, mut layers) = (vec![serde_json::to_vec(self)?], Vec::new());
        let config = Descriptor::of(MEDIA_TYPE, &blobs.concat());
        for (name, wasm) in &self.components {
            let bytes = wasm.bytes()?.into_owned();
            layers.push(
                Descriptor::of(component::MEDIA_TYPE, &bytes).with_title(format!("{name}.wasm")),
            );
            blobs.push(bytes);
        }
        Artifact::new(Manifest::new(config, layers).named(&self.name, &self.version), blobs)
    }
}
