//! The directories that `init` and `doctor` work in.

use std::env;
use std::path::PathBuf;

use anyhow::Context;

use crate::agents::Agent;
use crate::config;
use crate::job::find_on_path;

pub(crate) struct SetupPaths {
    /// The user's home directory.
    pub(super) home: PathBuf,
    /// The root of the project.
    pub(super) root: PathBuf,
}

impl SetupPaths {
    pub(crate) fn locate() -> anyhow::Result<Self> {
        Ok(Self {
            home: env::home_dir().context("cannot find your home directory; set `HOME`")?,
            root: config::project_root(&env::current_dir()?),
        })
    }

    /// Returns `true` if the agent's program is on `PATH`, or if its settings directory exists.
    pub(super) fn is_installed(&self, agent: Agent) -> bool {
        find_on_path(agent.as_str()).is_some() || agent.client().user_dir(&self.home).is_dir()
    }
}
