//! Native code for the standard policies, which a packaged build includes so that it starts quickly.

use wasmtime::Engine;

use super::compiler::deterministic_config;
use super::wasm::Wasm;

const COMPRESSION_LEVEL: i32 = 19;

/// The digest of each component, and its compressed code.
static CODE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/precompiled.rs"));

/// Returns the code that this build includes for a component.
pub(super) fn find(wasm: &Wasm) -> Option<Vec<u8>> {
    let &(_, code) = CODE.iter().find(|(digest, _)| *digest == wasm.digest)?;
    zstd::decode_all(code).ok()
}

/// Compiles a component for every processor of a target, in the form that a packaged build includes.
///
/// A target with another architecture needs the feature `cross-compile`.
pub fn precompile_for_package(wasm: &Wasm, target: &str) -> anyhow::Result<Vec<u8>> {
    let engine = Engine::new(deterministic_config().target(target)?)?;
    let code = engine.precompile_component(&wasm.bytes()?)?;
    Ok(zstd::encode_all(code.as_slice(), COMPRESSION_LEVEL)?)
}
