//! Finds what a configuration names: in a file, or in the store by its pin. Never on the network.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use super::Home;
use crate::artifact::{Contents, Keyring, Lock, PublicKey, Reference, Store, archive};
use crate::engine::Wasm;

const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// Whose signatures a configuration accepts on what comes from a registry.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Trust {
    keys: Vec<String>,
    allow_unsigned: bool,
}

/// A configuration file that names things.
#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub(super) path: &'a Path,
    pub(super) trust: &'a Trust,
    /// A project's trust has no say in what the machine's configuration names.
    pub(crate) is_machine: bool,
}

/// One `source`, or one entry of `bundles`.
pub(crate) struct Request<'a> {
    pub(crate) source: &'a str,
    pub(crate) asker: Asker<'a>,
}

pub(crate) type Supplier<'a> = &'a mut dyn FnMut(&Request) -> anyhow::Result<Contents>;

impl Trust {
    pub(super) fn keyring(&self, config_path: &Path) -> anyhow::Result<Keyring> {
        let keys = self.keys.iter().map(|entry| PublicKey::read(entry, folder_of(config_path)));
        Ok(Keyring {
            keys: keys.collect::<anyhow::Result<_>>()?,
            allows_unsigned: self.allow_unsigned,
        })
    }
}

impl Request<'_> {
    pub(crate) fn keyring(&self) -> anyhow::Result<Keyring> {
        self.asker.trust.keyring(self.asker.path)
    }

    /// The file that says what the source is now: the thing itself, or the lock.
    pub(crate) fn file(&self) -> PathBuf {
        if Reference::is_one(self.source) {
            Lock::beside(self.asker.path)
        } else {
            folder_of(self.asker.path).join(self.source)
        }
    }
}

/// What comes from a registry is verified here, each time, before anything is compiled.
pub(crate) fn at_hand(request: &Request) -> anyhow::Result<Contents> {
    let path = request.file();
    if !Reference::is_one(request.source) {
        let is_archive = path.extension().is_some_and(|end| end == "tar");
        return if is_archive {
            archive::read(&path)?.contents()
        } else {
            read_component(&path).map(Contents::Component)
        };
    }
    let (reference, lock): (Reference, _) = (request.source.parse()?, Lock::read(&path)?);
    let Some(digest) = reference.digest.as_deref().or(lock.digest_of(request.source)) else {
        bail!("{} doesn't pin it; run `fusebox pull`", path.display())
    };
    let artifact = Store::under(&Home::locate()?.state)
        .artifact(digest)
        .ok()
        .context("it is not in this machine's store; run `fusebox pull`")?;
    request.keyring()?.admit(&artifact, &reference)?;
    artifact.contents()
}

pub(crate) fn read_component(path: &Path) -> anyhow::Result<Wasm> {
    read_file(path, MAX_COMPONENT_BYTES).map(Wasm::new)
}

/// Looks before it reads, because a pipe would block and a device might never end.
pub(super) fn read_file(path: &Path, limit: u64) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let file = fs::metadata(path)?;
        ensure!(file.is_file(), "it is not a file");
        ensure!(file.len() <= limit, "it is larger than {} MiB", limit >> 20);
        Ok(fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn folder_of(config_path: &Path) -> &Path {
    config_path.parent().unwrap_or(Path::new(""))
}
