//! The standard policies and the presets, which are built into the binary.

use super::Source;
use crate::engine::Wasm;
use crate::event::vocabulary;

/// Each standard policy's name, digest and bytes.
static COMPONENTS: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/components.rs"));

vocabulary! {
    /// A ready set of policies and settings.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Preset {
        /// For when a person is near: almost never stop good work.
        #[default]
        Standard = "standard",
        /// For unattended runs: stop early and keep the scene.
        Strict = "strict",
    }
}

impl Preset {
    pub(crate) fn source(self) -> Source {
        let text = match self {
            Self::Standard => include_str!("../../embedded/presets/standard.toml"),
            Self::Strict => include_str!("../../embedded/presets/strict.toml"),
        };
        Source::new(format!("{self}.toml"), text)
    }
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    COMPONENTS.iter().map(|&(name, ..)| name)
}

pub(crate) fn components() -> impl Iterator<Item = Wasm> {
    COMPONENTS.iter().map(|&(_, digest, bytes)| Wasm::built_in(digest, bytes))
}

pub(crate) fn component(wanted: &str) -> Option<Wasm> {
    let &(_, digest, bytes) = COMPONENTS.iter().find(|&&(name, ..)| name == wanted)?;
    Some(Wasm::built_in(digest, bytes))
}

/// A standard policy that comes in a bundle is still ours, so a hook may compile it.
pub(crate) fn recognise(wasm: Wasm) -> Wasm {
    components().find(|ours| ours.digest == wasm.digest).unwrap_or(wasm)
}
