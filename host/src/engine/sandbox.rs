//! Turns a component's bytes into code that is ready to run and can reach nothing but our imports.

use std::path::Path;
use std::sync::Arc;

use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use super::bindings::{PolicyPre, events, log};
use super::cache::Cache;
use super::imports::Host;
use super::limits::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use super::{LoadProblem, Wasm};

/// Any 1.x of these. Whether each function exists is checked by linking.
const ALLOWED_IMPORTS: [&str; 2] = ["fusebox:policy/events@1.", "fusebox:policy/log@1."];
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// How much a process is going to evaluate. It changes the speed, never an answer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Workload {
    /// Each instance maps memory of its own, so there is nothing to set up.
    Light,
    /// Instances come from a pool, for at most this many evaluations at a time.
    Heavy { threads: u32 },
}

pub(crate) struct Sandbox {
    engine: Engine,
    linker: Linker<Host>,
    pub(super) cache: Cache,
}

impl Sandbox {
    pub(crate) fn new(cache_folder: &Path, workload: Workload) -> anyhow::Result<Arc<Self>> {
        let mut config = deterministic_config();
        let engine = match workload {
            Workload::Light => Engine::new(&config)?,
            // A pool takes much address space, which a `ulimit` may refuse.
            Workload::Heavy { threads } => Engine::new(config.allocation_strategy(pool(threads)))
                .or_else(|_| Engine::new(&deterministic_config()))?,
        };
        let mut linker = Linker::new(&engine);
        events::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        log::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(Arc::new(Self { cache: Cache::new(cache_folder, &engine), engine, linker }))
    }

    /// Compiles a component unless the cache has it, checks its imports, and links it.
    pub(super) fn prepare(&self, wasm: &Wasm) -> Result<PolicyPre<Host>, LoadProblem> {
        let component = match self.cache.component(&self.engine, wasm) {
            Some(component) => component,
            None => self.compile(wasm)?,
        };
        let shape = component.component_type();
        let is_allowed =
            |name: &str| ALLOWED_IMPORTS.iter().any(|allowed| name.starts_with(allowed));
        if let Some((name, _)) = shape.imports(&self.engine).find(|(name, _)| !is_allowed(name)) {
            return Err(LoadProblem::Import(name.to_owned()));
        }
        let linked = self.linker.instantiate_pre(&component).and_then(PolicyPre::new);
        linked.map_err(|error| LoadProblem::Interface(format!("{error:#}")))
    }

    fn compile(&self, wasm: &Wasm) -> Result<Component, LoadProblem> {
        if wasm.bytes.starts_with(MODULE_HEADER) {
            return Err(LoadProblem::CoreModule);
        }
        if !wasm.bytes.starts_with(COMPONENT_HEADER) {
            return Err(LoadProblem::NotWasm);
        }
        let _turn = self.cache.take_turn(wasm);
        if let Some(component) = self.cache.component(&self.engine, wasm) {
            return Ok(component);
        }
        let component = Component::from_binary(&self.engine, &wasm.bytes)
            .map_err(|error| LoadProblem::Invalid(format!("{error:#}")))?;
        self.cache.store_component(wasm, &component);
        Ok(component)
    }
}

/// The same component must give the same answer for the same fuel on every machine.
fn deterministic_config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .cranelift_nan_canonicalization(true)
        .wasm_relaxed_simd(false)
        .wasm_memory64(false)
        // Nothing reads these, and a hook pays for loading them.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    config
}

/// The pool's limits are the meter's, so that a policy fails alike with and without it.
fn pool(threads: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(threads)
        .total_core_instances(threads * MAX_INSTANCES)
        // Spare slots let each policy keep one that already holds its memory image.
        .total_memories(threads * (MAX_MEMORIES + 16))
        .total_tables(threads * MAX_TABLES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(256 << 10)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}
