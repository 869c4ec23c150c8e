//! Locates the directories in which Fusebox stores its own files.

use std::env;
use std::path::PathBuf;

use anyhow::Context;
use etcetera::BaseStrategy;
use fusebox_core::settings::FILE_NAME;

/// The directories for Fusebox's own files. They are outside any workspace.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub(crate) cache: PathBuf,
    pub(crate) config: PathBuf,
    pub(crate) state: PathBuf,
}

impl Home {
    /// Returns the directories under `FUSEBOX_HOME` if it is set, and otherwise the XDG directories.
    pub(crate) fn locate() -> anyhow::Result<Self> {
        if let Some(root) = env::var_os("FUSEBOX_HOME").filter(|root| !root.is_empty()) {
            let root = std::path::absolute(root)?;
            return Ok(Self { cache: root.join("cache"), state: root.join("state"), config: root });
        }
        let base = etcetera::choose_base_strategy()
            .context("cannot find your home directory; set `HOME` or `FUSEBOX_HOME`")?;
        Ok(Self {
            cache: base.cache_dir().join("fusebox"),
            config: base.config_dir().join("fusebox"),
            state: base.state_dir().unwrap_or_else(|| base.data_dir()).join("fusebox"),
        })
    }

    /// Returns the path of the user's default configuration file.
    pub(crate) fn user_config(&self) -> PathBuf {
        self.config.join(FILE_NAME)
    }
}
