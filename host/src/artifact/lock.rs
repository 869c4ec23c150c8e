//! `fusebox.lock`: the digest that each reference in a configuration stands for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::Reference;
use super::manifest::hex_of;

const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lock {
    version: u32,
    #[serde(default)]
    pins: BTreeMap<String, String>,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: VERSION, pins: BTreeMap::new() }
    }
}

impl Lock {
    pub(crate) fn beside(config_path: &Path) -> PathBuf {
        config_path.with_extension("lock")
    }

    /// One that isn't there pins nothing.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let lock: Self = match fs::read_to_string(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
                text => toml::from_str(&text?)?,
            };
            ensure!(
                lock.version == VERSION,
                "it has version {}, and this Fusebox knows {VERSION}; upgrade Fusebox",
                lock.version
            );
            lock.pins.values().try_for_each(|digest| hex_of(digest).map(drop)).map(|()| lock)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// In hexadecimal.
    pub(crate) fn digest_of(&self, source: &str) -> Option<&str> {
        hex_of(self.pins.get(source)?).ok()
    }

    pub(crate) fn digest_of_another_version(&self, wanted: &Reference) -> Option<&str> {
        let is_sibling = |other: Reference| {
            (&other.registry, &other.repository) == (&wanted.registry, &wanted.repository)
        };
        self.digest_of(self.pins.keys().find(|source| source.parse().is_ok_and(is_sibling))?)
    }

    pub(crate) fn pin(&mut self, source: &str, digest: &str) {
        self.pins.insert(source.to_owned(), format!("sha256:{digest}"));
    }

    pub(crate) fn text(&self) -> anyhow::Result<String> {
        Ok(format!(
            "# Written by `fusebox pull`. Commit it. Only `fusebox pull --update` moves a pin.\n{}",
            toml::to_string(self)?
        ))
    }
}
