//! Compiles components, and links them to the host's imports and to nothing else.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::{PolicyPre, events, ledger, log, notices, workspace};
use super::cache::Cache;
use super::compiler::{Compiler, deterministic_config};
use super::description::Description;
use super::error::LoadProblem;
use super::imports::Host;
use super::pool::Pool;
use super::spec::PolicySpec;
use super::wasm::Wasm;
use super::{precompiled, wasi};

/// The interfaces of the package that the host implements. Linking checks that each function exists.
const INTERFACES: [&str; 5] = ["events", "ledger", "log", "notices", "workspace"];
/// The minor version of the package in `wit/`.
const MINOR_VERSION: u32 = 1;
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Where the memory of instances comes from. This affects speed, but never a verdict.
#[derive(Clone, Copy)]
pub enum Pooling {
    /// Each instance maps its own memory, so there is nothing to set up.
    Off,
    /// Instances come from one pool that the whole process shares.
    Shared,
    /// Instances come from a new pool, which serves this many evaluations at a time.
    Private { threads: u32 },
}

/// The Wasmtime engine, linker and cache that policies share.
pub struct Sandbox {
    engine: Engine,
    linker: Linker<Host>,
    compiler: Compiler,
    pub(super) pool: Option<Arc<Pool>>,
    pub(super) cache: Cache,
    /// The entries that have been read from the cache, by digest.
    cached: Mutex<HashMap<String, Arc<CachedComponent>>>,
}

/// One component's entry in the cache. The first thread that needs it reads it for all threads.
#[derive(Default)]
struct CachedComponent {
    description: OnceLock<Option<Arc<Description>>>,
    code: OnceLock<Option<PolicyPre<Host>>>,
}

impl Sandbox {
    /// Creates a sandbox that keeps compiled code in the directory `cache`, if there is one.
    pub fn new(
        cache: Option<&Path>,
        pooling: Pooling,
        compiler: Compiler,
    ) -> anyhow::Result<Arc<Self>> {
        let pool = match pooling {
            Pooling::Off => None,
            Pooling::Shared => Pool::shared(),
            Pooling::Private { threads } => Pool::with_capacity(threads),
        };
        let engine = match &pool {
            Some(pool) => pool.engine.clone(),
            None => Engine::new(&deterministic_config())?,
        };
        let mut linker = Linker::new(&engine);
        events::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        workspace::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        ledger::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        log::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        notices::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(Arc::new(Self {
            cache: Cache::new(cache, &engine),
            engine,
            linker,
            compiler,
            pool,
            cached: Mutex::default(),
        }))
    }

    /// Loads the cached code of each component that subscribes to one of these kinds of event.
    pub fn preload(&self, components: &[Wasm], kinds: &[&str]) {
        for kind in kinds {
            for wasm in components {
                if self
                    .cached_description(wasm)
                    .is_some_and(|description| description.subscribes_to(kind))
                {
                    self.cached_code(wasm);
                }
            }
        }
    }

    pub(super) fn cached_description(&self, wasm: &Wasm) -> Option<Arc<Description>> {
        let read = || self.cache.description(wasm).map(Arc::new);
        self.cached(wasm).description.get_or_init(read).clone()
    }

    fn cached_code(&self, wasm: &Wasm) -> Option<PolicyPre<Host>> {
        let read = || self.link(&self.cache.component(&self.engine, wasm)?).ok();
        self.cached(wasm).code.get_or_init(read).clone()
    }

    fn cached(&self, wasm: &Wasm) -> Arc<CachedComponent> {
        let mut entries = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(entries.entry(wasm.digest.clone()).or_default())
    }

    /// Returns `true` if the component is not in the cache and this sandbox may not compile it.
    pub(super) fn is_unavailable(&self, wasm: &Wasm) -> bool {
        matches!(self.compiler, Compiler::Disabled)
            && !wasm.is_built_in()
            && !self.cache.has_component(wasm)
    }

    /// Compiles a component unless the cache has it, and links it.
    pub(super) fn prepare(&self, spec: &PolicySpec) -> Result<PolicyPre<Host>, LoadProblem> {
        self.cached_code(&spec.wasm).map_or_else(|| self.link(&self.component(spec)?), Ok)
    }

    fn link(&self, component: &Component) -> Result<PolicyPre<Host>, LoadProblem> {
        let mismatch = |error| LoadProblem::Interface(format!("{error:#}"));
        let (mut linker, mut newer_version) = (Cow::Borrowed(&self.linker), None);
        for (name, item) in component.component_type().imports(&self.engine) {
            match (&item.ty, parse_import(name)) {
                (ComponentItem::ComponentInstance(instance), _) if wasi::is_wasi(name) => {
                    wasi::stub(linker.to_mut(), &self.engine, name, instance).map_err(mismatch)?
                }
                // Such a component still links if it uses nothing that is new.
                (_, Some((_, minor))) if minor > MINOR_VERSION => newer_version = Some(minor),
                (_, Some((interface, _))) if INTERFACES.contains(&interface) => {}
                _ => return Err(LoadProblem::Import(name.to_owned())),
            }
        }
        let result = linker.instantiate_pre(component).and_then(PolicyPre::new);
        result.map_err(|error| newer_version.map_or_else(|| mismatch(error), LoadProblem::TooNew))
    }

    /// Returns the functions that a component imports, by interface.
    pub fn imports(&self, spec: &PolicySpec) -> Result<BTreeMap<String, Vec<String>>, LoadProblem> {
        let functions = |item: &ComponentItem| {
            let ComponentItem::ComponentInstance(instance) = item else { return Vec::new() };
            let exports = instance
                .exports(&self.engine)
                .filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)));
            exports.map(|(name, _)| name.trim_start_matches("[method]event.").to_owned()).collect()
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
        if matches!(self.compiler, Compiler::Disabled) && !wasm.is_built_in() {
            return Err(LoadProblem::Uncompiled);
        }
        let bytes = wasm.bytes().map_err(|error| LoadProblem::Unreadable(error.to_string()))?;
        if bytes.starts_with(MODULE_HEADER) {
            return Err(LoadProblem::CoreModule);
        }
        if !bytes.starts_with(COMPONENT_HEADER) {
            return Err(LoadProblem::NotWasm);
        }

        let _lock = self.cache.lock(wasm);
        // Another process may have compiled the component while this one waited for the lock.
        if let Some(component) = self.cache.component(&self.engine, wasm) {
            return Ok(component);
        }
        // Wasmtime refuses code that does not suit this machine, which is then compiled instead.
        match precompiled::find(wasm).map(|code| self.cache.insert(&self.engine, wasm, &code)) {
            Some(Ok(component)) => return Ok(component),
            Some(Err(error)) => tracing::warn!("cannot use the precompiled code: {error:#}"),
            None => {}
        }
        let invalid = |error| LoadProblem::Invalid(format!("{error:#}"));
        tracing::info!(policy = spec.name, "compiling");
        let code = match self.compiler {
            Compiler::External(compile) if !wasm.is_built_in() => compile(&bytes, &spec.limits)?,
            _ => self.engine.precompile_component(&bytes).map_err(invalid)?,
        };
        self.cache.insert(&self.engine, wasm, &code).map_err(invalid)
    }
}

/// Splits an import such as `fusebox:policy/log@1.1.0` into its interface and its minor version.
fn parse_import(name: &str) -> Option<(&str, u32)> {
    let (interface, version) = name.strip_prefix("fusebox:policy/")?.split_once("@1.")?;
    Some((interface, version.split('.').next()?.parse().ok()?))
}
