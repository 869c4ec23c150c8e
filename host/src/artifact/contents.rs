//! Determines whether an artifact is a bundle or a component, and which name it declares.

use anyhow::bail;
use fusebox_core::settings::Contents;

use super::bundle::{self, parse_bundle};
use super::component::{self, Provenance};
use super::manifest::{Descriptor, Identity};
use super::model::Artifact;

impl Artifact {
    /// Returns the bundle or the component that the artifact contains.
    pub(crate) fn contents(&self) -> anyhow::Result<Contents> {
        let config = &self.manifest.config;
        if config.is(bundle::MEDIA_TYPE) {
            let json = self.blob(config.hex())?;
            return parse_bundle(&json, |digest| self.component(digest)).map(Contents::Bundle);
        }
        match self.component_layer() {
            Some(layer) => self.component(layer.hex()).map(Contents::Component),
            None => bail!(
                "expected a bundle or a WebAssembly component, but the artifact has the type {}; \
                 check that the path or reference is correct",
                config.media_type
            ),
        }
    }

    /// Returns the name and version that the artifact declares. Its signatures cover both.
    ///
    /// Other tools do not annotate the manifest of a component, so its metadata is the fallback.
    pub(crate) fn identity(&self) -> anyhow::Result<Option<Identity>> {
        match (self.manifest.identity(), self.component_layer()) {
            (None, Some(layer)) => {
                let Provenance { name, version, .. } =
                    Provenance::from_component(&self.blob(layer.hex())?);
                Ok(name.zip(version).map(|(name, version)| Identity { name, version }))
            }
            (identity, _) => Ok(identity),
        }
    }

    /// Returns the only layer if the artifact is a single component.
    fn component_layer(&self) -> Option<&Descriptor> {
        let is_bundle = self.manifest.config.is(bundle::MEDIA_TYPE);
        match self.manifest.layers.as_slice() {
            [layer] if !is_bundle && layer.is(component::MEDIA_TYPE) => Some(layer),
            _ => None,
        }
    }
}
