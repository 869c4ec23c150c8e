//! Keeps compiled code, and each policy's description, on disk between processes.
//!
//! An entry is written under a temporary name, renamed, and never changed afterwards, so readers
//! need no lock. If the cache cannot be written, policies are only slower to load.

use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::checksum;
use super::description::Description;
use super::spec::PolicySpec;
use super::wasm::{Wasm, sha256};
use crate::files::{create_private_dir, replace_file};

/// The release that last changed the entries incompatibly. Later ones keep using the compiled code.
const LAYOUT_VERSION: &str = "0.1.0";
const CODE_EXTENSION: &str = "cwasm";
const DESCRIPTION_EXTENSION: &str = "described";

pub(super) struct Cache {
    /// If this is `None`, the cache is always empty.
    directory: Option<PathBuf>,
}

impl Cache {
    /// Engines that cannot load each other's code get separate directories under `root`.
    pub(super) fn new(root: Option<&Path>, engine: &Engine) -> Self {
        let mut hasher = Xxh3Default::new();
        (LAYOUT_VERSION, engine.precompile_compatibility_hash()).hash(&mut hasher);
        Self { directory: root.map(|root| root.join(format!("{:032x}", hasher.digest128()))) }
    }

    #[expect(unsafe_code, reason = "loading compiled code is the purpose of the cache")]
    pub(super) fn component(&self, engine: &Engine, wasm: &Wasm) -> Option<Component> {
        let path =
            self.path(&wasm.digest, CODE_EXTENSION).filter(|path| checksum::is_intact(path))?;
        // SAFETY: the file must be Wasmtime's own output, and must not change while it is mapped.
        // Only `insert` writes it, by renaming, into a directory that is private to this user.
        // Anyone else who can write there can also replace this program.
        let loaded = unsafe { Component::deserialize_file(engine, &path) };
        loaded
            .inspect_err(|error| tracing::debug!("cannot load {}: {error:#}", path.display()))
            .ok()
    }

    /// Waits for any other process that is compiling this component.
    ///
    /// Many hooks can start at once, and they would miss their deadlines if each one compiled it.
    pub(super) fn lock(&self, wasm: &Wasm) -> Option<fs::File> {
        let (directory, path) = (self.directory.as_ref()?, self.path(&wasm.digest, "lock")?);
        create_private_dir(directory)
            .and_then(|()| fs::File::create(&path))
            .and_then(|file| file.lock().map(|()| file))
            .inspect_err(|error| tracing::warn!("cannot lock {}: {error}", path.display()))
            .ok()
    }

    /// Stores the compiler's output, and loads it.
    #[expect(unsafe_code, reason = "Wasmtime cannot verify compiled code when it loads it")]
    pub(super) fn insert(
        &self,
        engine: &Engine,
        wasm: &Wasm,
        code: &[u8],
    ) -> wasmtime::Result<Component> {
        let path = self.path(&wasm.digest, CODE_EXTENSION);
        self.write(path.clone(), code);
        path.inspect(|path| checksum::record(path, code));
        // SAFETY: the code is the output of this program's own compiler.
        unsafe { Component::deserialize(engine, code) }
    }

    pub(super) fn has_component(&self, wasm: &Wasm) -> bool {
        self.path(&wasm.digest, CODE_EXTENSION).is_some_and(|path| checksum::is_intact(&path))
    }

    pub(super) fn description(&self, wasm: &Wasm) -> Option<Description> {
        let bytes = fs::read(self.path(&wasm.digest, DESCRIPTION_EXTENSION)?).ok()?;
        // A damaged description could still be read, and would hide events from its policy.
        let (checksum, bytes) = bytes.split_first_chunk()?;
        postcard::from_bytes(bytes).ok().filter(|_| *checksum == xxh3_64(bytes).to_le_bytes())
    }

    /// Returns `true` if the policy has accepted these settings before, under these limits.
    pub(super) fn has_validated(&self, spec: &PolicySpec) -> bool {
        self.validation_path(spec).is_some_and(|path| path.exists())
    }

    pub(super) fn store_validated(&self, spec: &PolicySpec, description: &Description) {
        if let Ok(bytes) = postcard::to_stdvec(description) {
            let bytes = [&xxh3_64(&bytes).to_le_bytes()[..], &bytes].concat();
            self.write(self.path(&spec.wasm.digest, DESCRIPTION_EXTENSION), &bytes);
            self.write(self.validation_path(spec), b"");
        }
    }

    fn validation_path(&self, spec: &PolicySpec) -> Option<PathBuf> {
        let key = serde_json::to_vec(&(&spec.wasm.digest, spec.limits, &spec.settings)).ok()?;
        self.path(&sha256(key), "valid")
    }

    fn path(&self, key: &str, extension: &str) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(format!("{key}.{extension}")))
    }

    /// The file is synced before it is renamed, so a power failure cannot leave partial code.
    fn write(&self, path: Option<PathBuf>, content: &[u8]) {
        let Some((directory, path)) = self.directory.as_ref().zip(path) else { return };
        let created = create_private_dir(directory).map_err(anyhow::Error::from);
        if let Err(error) = created.and_then(|()| replace_file(&path, content)) {
            tracing::warn!("cannot write to the cache in {}: {error:#}", directory.display());
        }
    }
}
