//! Compiles components to native code.

use wasmtime::{Config, Engine, OutOfMemory};

use super::error::LoadProblem;
use super::limits::Limits;

/// Compiles a component under these limits.
type CompileFn = fn(&[u8], &Limits) -> Result<Vec<u8>, LoadProblem>;

/// How a sandbox compiles a component that is neither cached nor a standard policy.
#[derive(Clone, Copy)]
pub enum Compiler {
    /// It compiles in this process, where nothing limits the compiler's time or memory.
    InProcess,
    /// It does not compile the component, because the process has a deadline.
    Disabled,
    /// It calls this function. The output runs as native code, so it must come from [`precompile`].
    External(CompileFn),
}

/// Compiles a component to code that a sandbox on this machine can load.
pub fn precompile(component: &[u8]) -> Result<Vec<u8>, LoadProblem> {
    let engine = Engine::new(&deterministic_config())
        .map_err(|error| LoadProblem::Compiler(format!("{error:#}")))?;
    engine.precompile_component(component).map_err(|error| {
        let message = format!("{error:#}");
        if error.is::<OutOfMemory>() {
            LoadProblem::Compiler(message)
        } else {
            LoadProblem::Invalid(message)
        }
    })
}

/// Returns a configuration under which a component gives the same result, and uses the same fuel,
/// on every machine.
pub(super) fn deterministic_config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .cranelift_nan_canonicalization(true)
        .wasm_relaxed_simd(false)
        .wasm_memory64(false)
        // These tables are unused, and loading them would slow down every hook.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    config
}
