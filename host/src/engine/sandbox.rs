//! Turns a component's bytes into code that is ready to run and can reach nothing but our imports.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use super::bindings::{PolicyPre, events, log, workspace};
use super::cache::Cache;
use super::imports::Host;
use super::pool::Pool;
use super::{Description, LoadProblem, PolicySpec, Wasm, compiler, wasi};

/// Any 1.x of these. Whether each function exists is checked by linking.
const ALLOWED_IMPORTS: [&str; 3] =
    ["fusebox:policy/events@1.", "fusebox:policy/log@1.", "fusebox:policy/workspace@1."];
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// What sort of process evaluates. It changes the speed and who compiles, never an answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Workload {
    /// Another program, which has no child to compile in.
    Embedded,
    /// It has a deadline, so it compiles only the standard policies.
    Hook,
    /// Each instance maps memory of its own, so there is nothing to set up.
    Light,
    /// Instances come from a pool, for at most this many evaluations at a time.
    Heavy { threads: u32 },
}

pub(crate) struct Sandbox {
    engine: Engine,
    linker: Linker<Host>,
    workload: Workload,
    pub(super) pool: Option<Arc<Pool>>,
    pub(super) cache: Cache,
    /// By digest.
    recalled: Mutex<HashMap<String, Arc<Recalled>>>,
}

/// What the cache had of one component. Whichever thread asks first reads it for all.
#[derive(Default)]
struct Recalled {
    description: OnceLock<Option<Arc<Description>>>,
    code: OnceLock<Option<PolicyPre<Host>>>,
}

impl Sandbox {
    pub(crate) fn new(cache_folder: &Path, workload: Workload) -> anyhow::Result<Arc<Self>> {
        let pool = match workload {
            Workload::Hook | Workload::Light => None,
            Workload::Embedded => Pool::shared(),
            Workload::Heavy { threads } => Pool::with_seats(threads),
        };
        let engine = match &pool {
            Some(pool) => pool.engine.clone(),
            None => Engine::new(&deterministic_config())?,
        };
        let mut linker = Linker::new(&engine);
        events::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        workspace::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        log::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(Arc::new(Self {
            cache: Cache::new(cache_folder, &engine),
            engine,
            linker,
            workload,
            pool,
            recalled: Mutex::default(),
        }))
    }

    /// Reads from the cache the code of those components that want these kinds of event.
    pub(crate) fn preload(&self, components: &[Wasm], kinds: &[&str]) {
        for kind in kinds {
            for wasm in components {
                if self.cached_description(wasm).is_some_and(|said| said.wants(kind)) {
                    self.cached_code(wasm);
                }
            }
        }
    }

    pub(super) fn cached_description(&self, wasm: &Wasm) -> Option<Arc<Description>> {
        let read = || self.cache.description(wasm).map(Arc::new);
        self.recalled(wasm).description.get_or_init(read).clone()
    }

    fn cached_code(&self, wasm: &Wasm) -> Option<PolicyPre<Host>> {
        let read = || self.link(&self.cache.component(&self.engine, wasm)?).ok();
        self.recalled(wasm).code.get_or_init(read).clone()
    }

    fn recalled(&self, wasm: &Wasm) -> Arc<Recalled> {
        let mut all = self.recalled.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(all.entry(wasm.digest.clone()).or_default())
    }

    /// Whether this process would have to refuse the component for not being compiled.
    pub(super) fn lacks(&self, wasm: &Wasm) -> bool {
        self.workload == Workload::Hook && !wasm.is_built_in() && !self.cache.has_component(wasm)
    }

    /// Compiles a component unless the cache has it, and links it.
    pub(super) fn prepare(&self, spec: &PolicySpec) -> Result<PolicyPre<Host>, LoadProblem> {
        self.cached_code(&spec.wasm).map_or_else(|| self.link(&self.component(spec)?), Ok)
    }

    fn link(&self, component: &Component) -> Result<PolicyPre<Host>, LoadProblem> {
        let misfit = |error| LoadProblem::Interface(format!("{error:#}"));
        let mut linker = Cow::Borrowed(&self.linker);
        for (name, item) in component.component_type().imports(&self.engine) {
            match &item.ty {
                ComponentItem::ComponentInstance(shape) if wasi::is_wasi(name) => {
                    wasi::stub(linker.to_mut(), &self.engine, name, shape).map_err(misfit)?
                }
                _ if ALLOWED_IMPORTS.iter().any(|allowed| name.starts_with(allowed)) => {}
                _ => return Err(LoadProblem::Import(name.to_owned())),
            }
        }
        linker.instantiate_pre(component).and_then(PolicyPre::new).map_err(misfit)
    }

    /// The functions that a component imports, by interface.
    pub(crate) fn imports(
        &self,
        spec: &PolicySpec,
    ) -> Result<BTreeMap<String, Vec<String>>, LoadProblem> {
        let functions = |item: &ComponentItem| {
            let ComponentItem::ComponentInstance(shape) = item else { return Vec::new() };
            let all = shape
                .exports(&self.engine)
                .filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)));
            all.map(|(name, _)| name.trim_start_matches("[method]event.").to_owned()).collect()
        };
        Ok(self
            .component(spec)?
            .component_type()
            .imports(&self.engine)
            .map(|(name, item)| (name.to_owned(), functions(&item.ty)))
            .collect())
    }

    fn component(&self, spec: &PolicySpec) -> Result<Component, LoadProblem> {
        let wasm = &spec.wasm;
        if let Some(component) = self.cache.component(&self.engine, wasm) {
            return Ok(component);
        }
        if self.workload == Workload::Hook && !wasm.is_built_in() {
            return Err(LoadProblem::Uncompiled);
        }
        let bytes = wasm.bytes().map_err(|error| LoadProblem::Unreadable(error.to_string()))?;
        if bytes.starts_with(MODULE_HEADER) {
            return Err(LoadProblem::CoreModule);
        }
        if !bytes.starts_with(COMPONENT_HEADER) {
            return Err(LoadProblem::NotWasm);
        }

        let _turn = self.cache.take_turn(wasm);
        if let Some(component) = self.cache.component(&self.engine, wasm) {
            return Ok(component);
        }
        let invalid = |error| LoadProblem::Invalid(format!("{error:#}"));
        let code = if wasm.is_built_in() || self.workload == Workload::Embedded {
            self.engine.precompile_component(&bytes).map_err(invalid)?
        } else {
            compiler::in_child(&bytes, &spec.limits)?
        };
        self.cache.adopt(&self.engine, wasm, &code).map_err(invalid)
    }
}

/// The same component must give the same answer for the same fuel on every machine.
pub(super) fn deterministic_config() -> Config {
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
