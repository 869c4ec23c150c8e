//! Reads and writes `fusebox.lock`, which pins each reference in a configuration to a digest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::manifest::parse_digest;
use super::reference::Reference;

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
    /// Returns the path of the lock file for a configuration file.
    pub(crate) fn path_for(config_path: &Path) -> PathBuf {
        config_path.with_extension("lock")
    }

    /// Reads a lock file. A missing file is an empty lock.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let lock: Self = match fs::read_to_string(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
                text => toml::from_str(&text?)?,
            };
            ensure!(
                lock.version == VERSION,
                "the lock file has version {}, but this Fusebox supports only version \
                 {VERSION}; upgrade Fusebox",
                lock.version
            );
            lock.pins.values().try_for_each(|digest| parse_digest(digest).map(drop)).map(|()| lock)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Returns the pinned digest of `source` in hexadecimal.
    pub(crate) fn digest_of(&self, source: &str) -> Option<&str> {
        parse_digest(self.pins.get(source)?).ok()
    }

    /// Returns the pinned digest of any reference to the same repository as `wanted`.
    pub(crate) fn digest_of_other_version(&self, wanted: &Reference) -> Option<&str> {
        let is_same_repository = |other: Reference| {
            (&other.registry, &other.repository) == (&wanted.registry, &wanted.repository)
        };
        self.digest_of(
            self.pins.keys().find(|source| source.parse().is_ok_and(is_same_repository))?,
        )
    }

    pub(crate) fn pin(&mut self, source: &str, digest: &str) {
        self.pins.insert(source.to_owned(), format!("sha256:{digest}"));
    }

    pub(crate) fn to_toml(&self) -> anyhow::Result<String> {
        Ok(format!(
            "# Written by `fusebox pull`. Commit this file. Run `fusebox pull --update` to change a pin.\n{}",
            toml::to_string(self)?
        ))
    }
}
