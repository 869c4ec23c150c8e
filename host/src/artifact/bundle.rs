//! A named, versioned set of policies with their settings.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::manifest::hex_of;
use super::{Artifact, Descriptor, Manifest, component};
use crate::engine::Wasm;

pub(super) const MEDIA_TYPE: &str = "application/vnd.fusebox.bundle.v1+json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Bundle {
    pub(crate) name: String,
    pub(crate) version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) halt_ends: Option<Value>,
    pub(crate) policies: BTreeMap<String, Member>,
    /// By policy.
    #[serde(skip)]
    pub(crate) components: BTreeMap<String, Wasm>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) digest: String,
    pub(crate) version: String,
    pub(crate) required: bool,
    pub(crate) capabilities: Vec<String>,
    /// Its table in a configuration, without `source`.
    pub(crate) settings: Map<String, Value>,
}

impl Bundle {
    pub(crate) fn parse(
        json: &[u8],
        component: impl Fn(&str) -> anyhow::Result<Wasm>,
    ) -> anyhow::Result<Self> {
        let mut bundle: Self =
            serde_json::from_slice(json).context("its list of policies can't be read")?;
        for (name, member) in &bundle.policies {
            ensure!(
                !member.settings.contains_key("source"),
                "its policy `{name}` points outside the bundle"
            );
            bundle.components.insert(name.clone(), component(hex_of(&member.digest)?)?);
        }
        Ok(bundle)
    }

    /// The same bundle always gives the same bytes.
    pub(crate) fn to_artifact(&self) -> anyhow::Result<Artifact> {
        let (mut blobs, mut layers) = (vec![serde_json::to_vec(self)?], Vec::new());
        let config = Descriptor::of(MEDIA_TYPE, &blobs.concat());
        for (name, wasm) in &self.components {
            let bytes = wasm.bytes()?.into_owned();
            layers
                .push(Descriptor::of(component::MEDIA_TYPE, &bytes).titled(format!("{name}.wasm")));
            blobs.push(bytes);
        }
        Artifact::new(Manifest::new(config, layers).named(&self.name, &self.version), blobs)
    }
}
