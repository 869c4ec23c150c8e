//! Compiled code and policies' answers at load, kept on disk between processes.
//!
//! An entry is written whole under another name and then renamed, and never changed after, so
//! readers need no lock. A cache that can't be written only costs time.

use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Description, PolicySpec, Wasm, sha256};
use crate::files::{private_folder, replace_file};

pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Engines that can't load each other's code get folders of their own under `root`.
    pub(super) fn new(root: &Path, engine: &Engine) -> Self {
        let mut hasher = Xxh3Default::new();
        (env!("CARGO_PKG_VERSION"), engine.precompile_compatibility_hash()).hash(&mut hasher);
        Self { folder: root.join(format!("{:032x}", hasher.digest128())) }
    }

    #[expect(unsafe_code, reason = "loading compiled code is what a cache of it is for")]
    pub(super) fn component(&self, engine: &Engine, wasm: &Wasm) -> Option<Component> {
        // SAFETY: the file must be wasmtime's own output, and stay unchanged while it is mapped.
        // Only `adopt` writes it, by renaming, into a folder private to this user.
        // Whoever else can write there can replace this program too.
        unsafe { Component::deserialize_file(engine, self.component_path(wasm)) }.ok()
    }

    /// Waits for any other process that is compiling this component. Many hooks may start at once,
    /// and all of them compiling everything would take each past its deadline.
    pub(super) fn take_turn(&self, wasm: &Wasm) -> Option<fs::File> {
        private_folder(&self.folder).ok()?;
        let lock = fs::File::create(self.folder.join(format!("{}.lock", wasm.digest))).ok()?;
        lock.lock().ok().map(|()| lock)
    }

    /// Keeps what the compiler has just made, and loads it.
    #[expect(unsafe_code, reason = "compiled code has to be loaded")]
    pub(super) fn adopt(
        &self,
        engine: &Engine,
        wasm: &Wasm,
        code: &[u8],
    ) -> wasmtime::Result<Component> {
        self.store(&self.component_path(wasm), code).ok();
        // SAFETY: the code is the output of this program's own compiler.
        unsafe { Component::deserialize(engine, code) }
    }

    pub(super) fn has_component(&self, wasm: &Wasm) -> bool {
        self.component_path(wasm).exists()
    }

    pub(super) fn description(&self, wasm: &Wasm) -> Option<Description> {
        postcard::from_bytes(&fs::read(self.description_path(wasm)).ok()?).ok()
    }

    /// Whether the policy has accepted these settings before, under these limits.
    pub(super) fn has_validated(&self, spec: &PolicySpec) -> bool {
        self.validation_path(spec).is_some_and(|path| path.exists())
    }

    pub(super) fn store_validated(&self, spec: &PolicySpec, description: &Description) {
        if let Some((bytes, marker)) =
            postcard::to_stdvec(description).ok().zip(self.validation_path(spec))
        {
            self.store(&self.description_path(&spec.wasm), &bytes).ok();
            self.store(&marker, b"").ok();
        }
    }

    fn component_path(&self, wasm: &Wasm) -> PathBuf {
        self.folder.join(format!("{}.cwasm", wasm.digest))
    }

    fn description_path(&self, wasm: &Wasm) -> PathBuf {
        self.folder.join(format!("{}.description", wasm.digest))
    }

    fn validation_path(
        &self,
        PolicySpec { wasm, limits, settings, .. }: &PolicySpec,
    ) -> Option<PathBuf> {
        let key = serde_json::to_vec(&(&wasm.digest, limits, settings)).ok()?;
        Some(self.folder.join(format!("{}.valid", sha256(key))))
    }

    /// It is synced before it is named, or a power cut could leave holes in code that is then run.
    fn store(&self, path: &Path, content: &[u8]) -> anyhow::Result<()> {
        private_folder(&self.folder)?;
        replace_file(path, content)
    }
}
