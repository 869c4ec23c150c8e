//! Loads a pipeline for a program that embeds Fusebox.

use std::path::{Path, PathBuf};

use super::process::Pipeline;
use crate::engine::{Compiler, PolicySpec, Pooling, Sandbox};
use crate::settings::{ConfigError, ConfigErrorKind, Settings};

/// Configures a [`Pipeline`]. Create one with [`Pipeline::builder`].
#[derive(Debug)]
#[must_use]
pub struct PipelineBuilder {
    settings: Settings,
    cache: Option<PathBuf>,
}

impl Pipeline {
    /// Returns a builder for a pipeline with the policies in `settings`.
    pub fn builder(settings: Settings) -> PipelineBuilder {
        PipelineBuilder { settings, cache: None }
    }
}

impl PipelineBuilder {
    /// Adds a policy, replacing any policy of the same name.
    pub fn policy(mut self, policy: PolicySpec) -> Self {
        self.settings.set_policy(policy);
        self
    }

    /// Caches compiled policies in this directory. Without a cache, every build compiles them.
    ///
    /// The cache holds native code, so anyone who can write to it can run code in this process.
    pub fn cache(mut self, directory: impl AsRef<Path>) -> Self {
        self.cache = Some(directory.as_ref().to_owned());
        self
    }

    /// Compiles the policies in this process, and has each one validate its settings.
    ///
    /// # Errors
    ///
    /// Returns an error if a policy cannot be loaded or rejects its settings. It is also an error
    /// if the settings name a `[server]`, because this crate cannot contact one.
    pub fn build(self) -> Result<Pipeline, ConfigError> {
        if let Some(server) = &self.settings.server {
            let message = format!(
                "the configuration names the server {}, but an embedded pipeline evaluates policies locally; remove the `[server]` table",
                server.url
            );
            return Err(ConfigError::new(ConfigErrorKind::Value, message));
        }
        let sandbox = Sandbox::new(self.cache.as_deref(), Pooling::Shared, Compiler::InProcess)
            .map_err(|error| {
                let message = format!("cannot set up the sandbox: {error:#}");
                ConfigError::new(ConfigErrorKind::Policy, message)
            })?;
        Pipeline::load(self.settings, &sandbox)
    }
}
