//! Packs a single policy as an artifact, in the CNCF layout for WebAssembly.

use serde::Serialize;
use wasm_metadata::Payload;

use super::manifest::{Descriptor, Manifest};
use super::model::Artifact;

pub(super) const MEDIA_TYPE: &str = "application/wasm";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";

/// The metadata in a component's custom sections that identifies its origin.
#[derive(Default, Serialize)]
pub(crate) struct Provenance {
    #[serde(skip)]
    pub(super) name: Option<String>,
    #[serde(skip)]
    pub(super) version: Option<String>,
    #[serde(rename = "license")]
    pub(crate) licence: Option<String>,
    pub(crate) revision: Option<String>,
}

impl Provenance {
    /// Every field is optional, so metadata that cannot be parsed is treated as absent.
    pub(crate) fn from_component(component: &[u8]) -> Self {
        let Ok(payload) = Payload::from_binary(component) else { return Self::default() };
        let metadata = payload.metadata();
        Self {
            name: metadata.name.clone(),
            version: metadata.version.as_ref().map(ToString::to_string),
            licence: metadata.licenses.as_ref().map(ToString::to_string),
            revision: metadata.revision.as_ref().map(ToString::to_string),
        }
    }
}

impl Artifact {
    pub(crate) fn from_component(
        bytes: Vec<u8>,
        name: &str,
        version: &str,
        imports: &[&String],
    ) -> anyhow::Result<Self> {
        let layer = Descriptor::new(MEDIA_TYPE, &bytes).with_title(format!("{name}.wasm"));
        // A component exports the same version of the package as it imports.
        let wit_version = imports
            .iter()
            .find_map(|import| import.strip_prefix("fusebox:policy/events@"))
            .unwrap_or("1.0.0");
        let export = format!("fusebox:policy/detector@{wit_version}");
        let config = serde_json::to_vec(&serde_json::json!({
            // The current time would change the digest of the same component at every push.
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer.digest],
            "component": { "exports": [export], "imports": imports },
        }))?;
        Self::new(
            Manifest::new(Descriptor::new(CONFIG_TYPE, &config), vec![layer]).named(name, version),
            [config, bytes],
        )
    }
}
