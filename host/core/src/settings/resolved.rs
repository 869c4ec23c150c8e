//! A configuration after all of its layers have been merged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::{ConfigError, ConfigErrorKind, KeyError, unknown_name};
use super::file::{self, HOST_KEYS, ProjectFile};
use super::layers::{Layers, Origin};
use super::machine::{ChannelVersion, MachineSettings};
use super::organization::Organization;
use super::resolver::{ComponentResolver, SourceContext, resolve_file};
use super::retention::Retention;
use super::source::{FILE_NAME, Preset, Source};
use super::values::{HaltEnds, Server};
use crate::engine::{LoadError, LoadProblem, PolicySpec};
use crate::facts::disk::checkpoints::CheckpointSettings;
use crate::facts::{Prices, TestSettings};

const DEFAULT_CHECK_TIMEOUT: Duration = Duration::from_mins(10);

/// A set of policies and their settings, in the format of `fusebox.toml`.
///
/// A `source` must be a standard policy or the path of a component. To use signed bundles and the
/// machine's configuration, load the configuration with the `fusebox` crate instead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The preset that the other settings are layered over.
    pub preset: Preset,
    /// The shell command that decides whether the work is done.
    pub check: Option<String>,
    /// How long one run of the check may take.
    pub check_timeout: Duration,
    /// How many times in a row the check must pass.
    pub check_runs: u8,
    /// Whether the check runs after a turn that changed only documentation.
    pub check_docs: bool,
    /// What ends a halt.
    pub halt_ends: HaltEnds,
    /// The shell command to run when a session is halted.
    pub on_halt: Option<String>,
    /// Whether to show a desktop notification when a session halts or waits for the user.
    pub desktop_notifications: bool,
    /// Every policy, including those that are switched off.
    pub policies: Vec<PolicySpec>,
    #[doc(hidden)]
    pub checkpoints: CheckpointSettings,
    /// This is not inherited, because only the user's own file decides it.
    #[doc(hidden)]
    pub keep_sessions_days: Option<Retention>,
    #[doc(hidden)]
    pub tests: TestSettings,
    #[doc(hidden)]
    pub prices: Prices,
    #[doc(hidden)]
    pub server: Option<Server>,
    /// The labels of the machine.
    #[doc(hidden)]
    pub labels: BTreeMap<String, String>,
    #[doc(hidden)]
    pub organization: Organization,
    #[doc(hidden)]
    pub channel: Option<ChannelVersion>,
    /// The layers that configure each policy.
    #[doc(hidden)]
    pub origins: BTreeMap<String, Origin>,
    #[doc(hidden)]
    pub source: Source,
}

impl Settings {
    /// Returns an unmodified preset.
    ///
    /// # Errors
    ///
    /// The presets are built in and tested, so this does not fail in practice.
    pub fn preset(preset: Preset) -> Result<Self, ConfigError> {
        Self::standalone(Source::from_preset(preset))
    }

    /// Reads a `fusebox.toml` file.
    ///
    /// # Errors
    ///
    /// Returns an error if the file cannot be read or is invalid.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::standalone(Source::read(path.as_ref())?)
    }

    /// Parses the text of a `fusebox.toml` file. Components are found relative to `path`.
    ///
    /// # Errors
    ///
    /// Returns an error if the text is invalid.
    pub fn parse(text: &str, path: impl Into<PathBuf>) -> Result<Self, ConfigError> {
        Self::standalone(Source::new(path, text))
    }

    /// Returns the default settings with these policies and no others.
    pub fn only(policies: Vec<PolicySpec>) -> Self {
        let (file, source) = (ProjectFile::default(), Source::new(FILE_NAME, ""));
        Self { policies, ..Self::without_policies(file, Preset::default(), source) }
    }

    /// Merges the preset, the machine's settings, the user's file and this file, in that order.
    #[doc(hidden)]
    pub fn assemble(
        source: Source,
        machine: MachineSettings,
        resolver: ComponentResolver,
    ) -> Result<Self, ConfigError> {
        let mut file: ProjectFile = file::parse(&source)?;
        let base = source.base.as_deref();
        let mut user: ProjectFile = base.map(file::parse).transpose()?.unwrap_or_default();
        // A run is unattended, so the preset for the user's own sessions does not apply to it.
        let inherited = user.preset.filter(|_| source.default_preset == Preset::Standard);
        let preset = file.preset.or(inherited).unwrap_or(source.default_preset);
        file.server = file.server.map(|server| server.relative_to(source.directory()));
        let names_own_server = file.server.is_some() && file.server != machine.server;
        let is_machine_decisive =
            machine.server.is_some() || machine.organization.decides_locally();
        file.server = machine.server.or(file.server);

        let (mut layers, mut layer) = (Layers::from_preset(preset)?, file.take_layer());
        layers.overlay(machine.layers);
        // A new version can require a policy at any time, which must not break the projects.
        let mut channel = machine.channel;
        if let Some(channel) = &mut channel {
            let ignored = layer.policy.keys().filter(|name| layers.is_required(name));
            channel.notices.extend(ignored.map(|name| {
                let path = source.path.display();
                format!("your organization requires `{name}`, so its table in {path} is ignored.")
            }));
            layer = layers.without_required(layer);
            file.prices.retain(|_, _| !layers.is_required("budget"));
        }
        if let Some(base) = base {
            // This layer applies in every project, so an error in it would stop all of them.
            let layer = layers.without_required(user.take_layer());
            let context = SourceContext { file: base, trust: &user.trust, is_machine: true };
            let added = layers.add(layer, &base.path.display().to_string(), context, resolver);
            added.and_then(|()| layers.specs()).map_err(|error| base.locate(error))?;
        }
        let context = SourceContext { file: &source, trust: &file.trust, is_machine: false };
        layers
            .add(layer, &source.path.display().to_string(), context, resolver)
            .map_err(|error| source.locate(error))?;

        if names_own_server && (is_machine_decisive || layers.requires_any()) {
            let message = "a project cannot name a server, because your organization has set a server, a channel, a collection or required policies; remove this table";
            return Err(source.locate(KeyError::new(["server"], message)));
        }
        let is_budget_required = layers.is_required("budget");
        if is_budget_required && !file.prices.is_empty() {
            let message = "`budget` is required, so the prices that it uses cannot be changed here; remove this table";
            return Err(source.locate(KeyError::new(["prices"], message)));
        }
        if !is_budget_required {
            user.prices.append(&mut file.prices);
            file.prices = user.prices;
        }
        file.on_halt = file.on_halt.or(user.on_halt);
        file.desktop_notifications = file.desktop_notifications.or(user.desktop_notifications);
        file.checkpoints = file.checkpoints.or(user.checkpoints);
        Ok(Self {
            labels: machine.labels,
            organization: machine.organization,
            channel,
            ..Self::from_layers(file, preset, &layers, source)?
        })
    }

    /// Returns `true` if the organization has put a policy beyond the reach of the user's settings.
    #[doc(hidden)]
    pub fn is_required(&self, policy: &str) -> bool {
        self.server.is_some() || self.origins.get(policy).is_some_and(|origin| origin.is_required)
    }

    /// Returns the policies whose questions only the organization's approvers can answer.
    #[doc(hidden)]
    pub fn approver_policies(&self) -> Vec<String> {
        let is_reserved = !self.organization.controls().local_approvals;
        let reserved = self.origins.iter().filter(|(_, origin)| is_reserved && origin.is_required);
        reserved.map(|(name, _)| name.clone()).collect()
    }

    /// Replaces the policies. They come from no file, so errors about them show no line.
    #[doc(hidden)]
    pub fn with_policies(self, policies: Vec<PolicySpec>) -> Self {
        Self { policies, origins: BTreeMap::new(), ..self }
    }

    /// Adds a policy, replacing any policy of the same name.
    pub(crate) fn set_policy(&mut self, policy: PolicySpec) {
        self.origins.remove(&policy.name);
        self.policies.retain(|other| other.name != policy.name);
        self.policies.push(policy);
    }

    /// Turns a policy's failure to load into an error that shows the line responsible.
    pub(crate) fn locate_load_error(&self, error: &LoadError) -> ConfigError {
        let kind = match error.problem {
            LoadProblem::Uncompiled => ConfigErrorKind::Uncompiled,
            _ => ConfigErrorKind::Policy,
        };
        let mut sources = std::iter::once(&self.source).chain(self.source.base.as_deref());
        let origin = self.origins.get(&error.policy);
        let Some(source) =
            sources.find(|source| origin.is_some_and(|origin| origin.ends_with(source)))
        else {
            return ConfigError::new(kind, error.to_string());
        };
        let table = ["policy", error.policy.as_str()].into_iter();
        let mut located = match &error.problem {
            LoadProblem::Settings { key, message, known_keys } => {
                let path = key.iter().flat_map(|key| key.split('.'));
                let keys = path.filter_map(|part| part.split('[').next());
                let rejection = KeyError::new(table.chain(keys), message);
                let is_unknown = |key: &&String| {
                    !key.contains(['.', '['])
                        && !known_keys.contains(key)
                        && unknown_name(message).is_some()
                };
                match key.as_ref().filter(is_unknown) {
                    Some(key) => rejection
                        .suggesting(key, known_keys.iter().map(String::as_str).chain(HOST_KEYS)),
                    None => rejection,
                }
            }
            _ => KeyError::new(table.chain(["source"]), &error.to_string()),
        };
        located.kind = kind;
        source.locate(located)
    }

    pub(super) fn from_layers(
        file: ProjectFile,
        preset: Preset,
        layers: &Layers,
        source: Source,
    ) -> Result<Self, ConfigError> {
        let origins =
            layers.policies.iter().map(|(name, entry)| (name.clone(), entry.origin.clone()));
        Ok(Self {
            halt_ends: layers.halt_ends.unwrap_or(HaltEnds::Resume),
            policies: layers.specs().map_err(|error| source.locate(error))?,
            origins: origins.collect(),
            ..Self::without_policies(file, preset, source)
        })
    }

    fn without_policies(file: ProjectFile, preset: Preset, source: Source) -> Self {
        let timeout = file.check_timeout.map(|seconds| Duration::from_secs(seconds.get().into()));
        Self {
            preset,
            check: file.check.filter(|command| !command.trim().is_empty()),
            check_timeout: timeout.unwrap_or(DEFAULT_CHECK_TIMEOUT),
            check_runs: file.check_runs.map_or(1, u8::from),
            check_docs: file.check_docs.unwrap_or(preset == Preset::Strict),
            halt_ends: HaltEnds::Resume,
            on_halt: file.on_halt,
            desktop_notifications: file.desktop_notifications.unwrap_or_default(),
            policies: Vec::new(),
            checkpoints: file.checkpoints.unwrap_or_default(),
            keep_sessions_days: file.keep_sessions_days,
            tests: file.tests,
            prices: Prices::new(file.prices),
            server: file.server,
            labels: BTreeMap::new(),
            organization: Organization::default(),
            channel: None,
            origins: BTreeMap::new(),
            source,
        }
    }

    fn standalone(source: Source) -> Result<Self, ConfigError> {
        Self::assemble(source, MachineSettings::default(), &mut resolve_file)
    }
}
