//! Getting a project guarded, and finding out whether it is.

pub(crate) mod doctor;
pub(crate) mod init;
mod starter;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::agents::{Agent, Place};
use crate::config;
use crate::job::on_path;

/// The folders that setting up concerns.
pub(crate) struct SetupPaths {
    /// The user's home folder.
    home: PathBuf,
    pub(crate) root: PathBuf,
}

impl SetupPaths {
    pub(crate) fn here() -> anyhow::Result<Self> {
        Ok(Self {
            home: env::home_dir().context("cannot find a home folder")?,
            root: config::project_root(&env::current_dir()?),
        })
    }

    /// Whether the agent's program is on the path, or has left its folder of settings.
    fn has(&self, agent: Agent) -> bool {
        let settings = agent.client().settings_file(Place::User { home: &self.home });
        on_path(agent.as_str()).is_some() || settings.parent().is_some_and(Path::is_dir)
    }
}
