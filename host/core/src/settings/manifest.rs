//! The manifest from which a bundle is built.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::error::{ConfigError, KeyError};
use super::file::{self, BundleFile, ProjectFile};
use super::layers::Layers;
use super::resolved::Settings;
use super::resolver::ComponentResolver;
use super::source::Source;
use super::values::HaltEnds;

/// A bundle's manifest, merged over the preset that it names.
pub struct BundleManifest {
    pub name: String,
    pub version: String,
    pub halt_ends: Option<HaltEnds>,
    /// The bundle's policies and no others, so that they can be validated by loading them.
    pub settings: Settings,
    /// The table of each policy, without `source`.
    pub tables: BTreeMap<String, Map<String, Value>>,
}

impl BundleManifest {
    /// Parses a manifest, and resolves the components that it names.
    pub fn parse(source: Source, resolver: ComponentResolver) -> Result<Self, ConfigError> {
        let mut file: BundleFile = file::parse(&source)?;
        for (key, text) in [("name", &file.name), ("version", &file.version)] {
            if !is_reference_part(text) {
                let message = "it becomes part of a registry reference, so use only lowercase letters, digits, `.`, `_` and `-`";
                return Err(source.locate(KeyError::new([key], message)));
            }
        }
        let mut layers = file.preset.map(Layers::from_preset).transpose()?.unwrap_or_default();
        layers.add_manifest(&mut file, &source, &source.path.display().to_string(), resolver)?;
        let preset = file.preset.unwrap_or_default();
        let settings = Settings::from_layers(ProjectFile::default(), preset, &layers, source)?;
        Ok(Self {
            name: file.name,
            version: file.version,
            halt_ends: layers.halt_ends,
            settings,
            tables: layers.policies.into_iter().map(|(name, entry)| (name, entry.table)).collect(),
        })
    }
}

fn is_reference_part(text: &str) -> bool {
    let is_alphanumeric =
        |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.starts_with(is_alphanumeric)
        && text.chars().all(|character| is_alphanumeric(character) || "._-".contains(character))
}
