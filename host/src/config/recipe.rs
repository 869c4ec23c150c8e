//! A bundle's manifest, read as far as a configuration.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::error::Mistake;
use super::file::{self, BundleFile, File};
use super::layers::Layers;
use super::supply::{self, Asker, Trust};
use super::{Config, ConfigError, HaltEnds, Preset, Source};

pub(crate) struct Recipe {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) halt_ends: Option<HaltEnds>,
    /// Its policies and no others, so that they can be checked by loading them.
    pub(crate) config: Config,
    pub(crate) tables: BTreeMap<String, Map<String, Value>>,
}

impl Recipe {
    pub(crate) fn read(source: Source) -> Result<Self, ConfigError> {
        let mut file: BundleFile = file::parse(&source)?;
        for (key, text) in [("name", &file.name), ("version", &file.version)] {
            let is_fine = |letter: char| {
                letter.is_ascii_lowercase() || letter.is_ascii_digit() || "._-".contains(letter)
            };
            if !text.starts_with(|letter: char| letter.is_ascii_alphanumeric())
                || !text.chars().all(is_fine)
            {
                return Err(Mistake::new(
                    [key],
                    "it becomes part of an address, so use small letters, digits, `.`, `_` and `-`",
                )
                .place(&source));
            }
        }
        let mut layers = file.preset.map(Preset::layers).transpose()?.unwrap_or_default();
        lay_manifest(&mut layers, &mut file, &source, &source.path.display().to_string())?;
        let config = Config::of(File::default(), file.preset.unwrap_or_default(), &layers, source)?;
        let tables = layers.policies.into_iter().map(|(name, draft)| (name, draft.table)).collect();
        Ok(Self {
            name: file.name,
            version: file.version,
            halt_ends: layers.halt_ends,
            config,
            tables,
        })
    }
}

impl Preset {
    pub(super) fn layers(self) -> Result<Layers, ConfigError> {
        let (source, mut layers) = (self.source(), Layers::default());
        lay_manifest(&mut layers, &mut file::parse(&source)?, &source, &format!("preset {self}"))?;
        Ok(layers)
    }
}

/// A manifest trusts no key, so it takes nothing from a registry.
fn lay_manifest(
    layers: &mut Layers,
    file: &mut BundleFile,
    source: &Source,
    title: &str,
) -> Result<(), ConfigError> {
    let asker = Asker { path: &source.path, trust: &Trust::default(), is_machine: false };
    layers
        .lay(file.take_layer(), title, asker, &mut supply::at_hand)
        .map_err(|mistake| mistake.place(source))
}
