use std::env;
use std::path::PathBuf;

use anyhow::Context;
use etcetera::BaseStrategy;

/// Where Fusebox keeps its own files, outside any workspace.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub(crate) cache: PathBuf,
    pub(crate) config: PathBuf,
    pub(crate) state: PathBuf,
}

impl Home {
    /// Under `FUSEBOX_HOME` if that is set, else in the XDG folders.
    pub(crate) fn locate() -> anyhow::Result<Self> {
        if let Some(root) = env::var_os("FUSEBOX_HOME").filter(|root| !root.is_empty()) {
            let root = std::path::absolute(root)?;
            return Ok(Self { cache: root.join("cache"), state: root.join("state"), config: root });
        }
        let base = etcetera::choose_base_strategy()
            .context("cannot find a home folder; set FUSEBOX_HOME")?;
        Ok(Self {
            cache: base.cache_dir().join("fusebox"),
            config: base.config_dir().join("fusebox"),
            state: base.state_dir().unwrap_or_else(|| base.data_dir()).join("fusebox"),
        })
    }

    pub(crate) fn user_config(&self) -> PathBuf {
        self.config.join(fusebox_core::settings::FILE_NAME)
    }
}
