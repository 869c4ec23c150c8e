//! The library API of this crate, which adds the machine's configuration and signed bundles to
//! [`fusebox_core`].

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fusebox_core::event::{Action, Decision, Event, Finding};
use fusebox_core::pipeline::{
    Input, Intervention, Pipeline, RecordedWorkspace, SessionState, UsageTotals,
};
use fusebox_core::settings::{ConfigError, ConfigErrorKind, Preset, Settings, Source};

use crate::config::{self, Home};

/// A set of policies and their settings.
///
/// Unlike [`Settings`], it always includes the machine's configuration in
/// `/etc/fusebox/fusebox.toml`, and it can name signed bundles and components from a registry.
#[derive(Clone, Debug)]
pub struct Config(Settings);

impl Config {
    /// Returns an unmodified preset.
    ///
    /// # Errors
    ///
    /// Returns an error if the machine's configuration is invalid, or names a bundle that has not
    /// been pulled.
    pub fn preset(preset: Preset) -> Result<Self, ConfigError> {
        config::resolve(Source::from_preset(preset)).map(Self)
    }

    /// Reads a `fusebox.toml` file.
    ///
    /// # Errors
    ///
    /// Returns an error if the file cannot be read or is invalid. The error shows the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        config::load(path.as_ref()).map(Self)
    }

    /// Parses the text of a `fusebox.toml` file. Components are found relative to `path`.
    ///
    /// # Errors
    ///
    /// Returns an error if the text is invalid. The error shows the line.
    pub fn parse(text: &str, path: impl Into<PathBuf>) -> Result<Self, ConfigError> {
        config::resolve(Source::new(path, text)).map(Self)
    }
}

/// The loaded policies of a [`Config`]. Share one guard between sessions and threads.
///
/// A guard always evaluates policies in this process, even if the configuration has a `[server]`.
#[derive(Debug)]
pub struct Guard(Arc<Pipeline>);

impl Guard {
    /// Loads the policies, and caches their compiled code in the user's cache directory, or under
    /// `FUSEBOX_HOME` if that is set.
    ///
    /// # Errors
    ///
    /// Returns an error if there is no home directory, or if a policy cannot be loaded or rejects
    /// its settings.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        let home = Home::locate()
            .map_err(|error| ConfigError::new(ConfigErrorKind::Read, format!("{error:#}")))?;
        Self::with_cache(config, home.cache)
    }

    /// Loads the policies, and caches their compiled code in the directory `cache`.
    ///
    /// The cache holds native code, so anyone who can write to it can run code in this process.
    ///
    /// # Errors
    ///
    /// Returns an error if a policy cannot be loaded or rejects its settings.
    pub fn with_cache(config: Config, cache: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let Config(mut settings) = config;
        if let Some(server) = settings.server.take() {
            tracing::warn!("a guard evaluates policies locally, and ignores {}", server.url);
        }
        Pipeline::builder(settings).cache(cache).build().map(|pipeline| Self(Arc::new(pipeline)))
    }

    /// Starts a session that is kept in memory, and has no clock and no access to the disk.
    pub fn session(&self) -> Session<'_> {
        let (state, workspace) = (SessionState::default(), RecordedWorkspace::default());
        Session { pipeline: &self.0, state, workspace }
    }

    /// Returns the loaded policies for a [`fusebox_core::Session`], which can also watch a
    /// workspace, be saved and restored, and be moved to another task.
    pub fn pipeline(&self) -> Arc<Pipeline> {
        Arc::clone(&self.0)
    }
}

/// One conversation with an agent, including its subagents.
pub struct Session<'a> {
    pipeline: &'a Pipeline,
    state: SessionState,
    workspace: RecordedWorkspace,
}

impl Session<'_> {
    /// Passes an event to the policies, and returns their merged decision for you to act on.
    ///
    /// Every decision includes a halt until it ends. It ends at a
    /// [`Kind::Resume`](crate::event::Kind::Resume) event, or at the user's next prompt if the
    /// configuration allows that. A policy that fails is reported as a finding.
    pub fn observe(&mut self, event: Event) -> Decision {
        match self.pipeline.process(&mut self.state, &mut self.workspace, Input::Past(event)) {
            Ok(processed) => processed.decision,
            // This session uses neither the disk nor a server, but any error has to fail closed.
            Err(error) => {
                let (message, remedy) = (error.to_string(), "Tell the user that Fusebox failed.");
                let finding = Finding::new("fusebox", "fault", Action::Deny, message, remedy);
                Decision::enforcing(vec![finding])
            }
        }
    }

    /// Records that the user has approved this finding, so that it is not raised again.
    pub fn approve(&mut self, finding: &Finding) {
        self.state.apply(Intervention::Approve(vec![finding.clone().for_session()]));
    }

    /// Returns what the session has used so far.
    pub fn usage(&self) -> &UsageTotals {
        self.state.usage()
    }

    /// Returns what the session has used so far.
    #[deprecated(note = "renamed to `usage`")]
    pub fn tally(&self) -> &UsageTotals {
        self.usage()
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").field("usage", self.usage()).finish_non_exhaustive()
    }
}

/// What a session has used, including its subagents.
#[deprecated(note = "renamed to `UsageTotals`")]
pub type Tally = UsageTotals;
