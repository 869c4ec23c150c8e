//! The standard policies, which are compiled into the library.

use super::rego;
use crate::engine::Wasm;

/// The name, digest and bytes of each standard policy.
static COMPONENTS: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/components.rs"));

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    COMPONENTS.iter().map(|&(name, ..)| name)
}

/// Returns every standard policy.
pub fn components() -> impl Iterator<Item = Wasm> {
    COMPONENTS.iter().map(|&(_, digest, bytes)| Wasm::built_in(digest, bytes))
}

/// Returns the standard policies that most configurations use. That excludes the large `rego`.
pub fn common_components() -> impl Iterator<Item = Wasm> {
    names().filter(|name| *name != rego::NAME).filter_map(component)
}

/// Returns the standard policy with this name.
pub fn component(name: &str) -> Option<Wasm> {
    let &(_, digest, bytes) = COMPONENTS.iter().find(|&&(other, ..)| other == name)?;
    Some(Wasm::built_in(digest, bytes))
}

/// Replaces a copy of a standard policy with the built-in one, which a hook is allowed to compile.
pub fn prefer_built_in(wasm: Wasm) -> Wasm {
    components().find(|built_in| built_in.digest == wasm.digest).unwrap_or(wasm)
}
