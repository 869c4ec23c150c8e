//! Settings: `fusebox.toml` layered over a preset.

pub(crate) mod builtin;
mod error;
mod file;
mod home;
mod layers;
mod machine;
mod recipe;
pub(crate) mod supply;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use builtin::Preset;
pub use error::ConfigError;
pub(crate) use home::Home;
pub(crate) use recipe::Recipe;

use crate::engine::{LoadError, LoadProblem, PolicySpec};
use crate::facts::Prices;
use error::Mistake;
use file::{File, HOST_KEYS};
use layers::{Layers, Origin};
use machine::Machine;
use supply::{Asker, Supplier};

/// The name of a project's configuration.
pub(crate) const FILE_NAME: &str = "fusebox.toml";
const CHECK_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Which policies judge, and with what settings.
///
/// The machine's configuration, `/etc/fusebox/fusebox.toml`, is laid into every one.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) preset: Preset,
    /// The command that decides "done".
    pub(crate) check: Option<String>,
    pub(crate) check_timeout: Duration,
    /// How many times it has to pass.
    pub(crate) check_runs: u8,
    pub(crate) halt_ends: HaltEnds,
    pub(crate) on_halt: Option<String>,
    pub(crate) prices: Prices,
    pub(crate) server: Option<Server>,
    pub(crate) policies: Vec<PolicySpec>,
    /// Where each policy comes from, for people.
    pub(crate) origins: BTreeMap<String, Origin>,
    pub(crate) source: Source,
}

/// What lifts a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HaltEnds {
    /// A person's next prompt, or `fusebox resume`.
    Prompt,
    /// Only `fusebox resume`.
    Resume,
}

/// The server that decides for hooks and runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    pub(crate) url: String,
    /// Without one, the token comes from `FUSEBOX_TOKEN`.
    pub(crate) token_file: Option<PathBuf>,
}

impl Server {
    fn seen_from(self, config_path: &Path) -> Self {
        Self {
            token_file: self.token_file.map(|file| supply::folder_of(config_path).join(file)),
            ..self
        }
    }
}

/// The text that a configuration was read from, kept to point at mistakes in it.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    /// For a text that names no preset.
    pub(crate) default_preset: Preset,
}

impl Source {
    pub(crate) fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        // TOML would keep a carriage return in a multi-line string, and a shell takes it for a letter.
        let text = text.into().replace("\r\n", "\n");
        Self { path: path.into(), text, default_preset: Preset::default() }
    }

    /// Whose signatures it accepts. Nothing that it names has to be at hand for this.
    pub(crate) fn keyring(&self) -> anyhow::Result<crate::artifact::Keyring> {
        file::parse::<File>(self)?.trust.keyring(&self.path)
    }

    /// A file that only names a preset.
    pub(crate) fn naming(preset: Preset) -> Self {
        Self::new(FILE_NAME, format!("preset = \"{preset}\""))
    }

    pub(crate) fn read(path: &Path) -> Result<Self, ConfigError> {
        let bytes = supply::read_file(path, MAX_FILE_BYTES)
            .map_err(|error| ConfigError::unplaced(&format!("{error:#}")))?;
        let text = String::from_utf8(bytes).map_err(|_| {
            ConfigError::unplaced(&format!("cannot read {}: it is not UTF-8 text", path.display()))
        })?;
        Ok(Self::new(path, text))
    }
}

impl Config {
    /// A preset as it comes.
    ///
    /// # Errors
    ///
    /// The machine's configuration has a mistake, or names a bundle that has not been pulled.
    pub fn preset(preset: Preset) -> Result<Self, ConfigError> {
        Self::from_source(Source::naming(preset))
    }

    /// Reads a `fusebox.toml`.
    ///
    /// # Errors
    ///
    /// The file can't be read, or has a mistake. The error shows the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::from_source(Source::read(path.as_ref())?)
    }

    /// Reads the text of a `fusebox.toml`. Components are found relative to `path`.
    ///
    /// # Errors
    ///
    /// The text has a mistake. The error shows the line.
    pub fn parse(text: &str, path: impl Into<PathBuf>) -> Result<Self, ConfigError> {
        Self::from_source(Source::new(path, text))
    }

    pub(crate) fn from_source(source: Source) -> Result<Self, ConfigError> {
        Self::assemble(source, &mut supply::at_hand)
    }

    /// Lays a file over its preset, the machine's configuration and its own bundles, in that order.
    pub(crate) fn assemble(source: Source, supplier: Supplier) -> Result<Self, ConfigError> {
        let mut file: File = file::parse(&source)?;
        let (preset, machine) =
            (file.preset.unwrap_or(source.default_preset), Machine::read(supplier)?);
        file.server = file.server.map(|server| server.seen_from(&source.path));
        let is_own_server = file.server.is_some() && file.server != machine.server;
        let has_machines_server = machine.server.is_some();
        file.server = machine.server.or(file.server);

        let (mut layers, layer) = (preset.layers()?, file.take_layer());
        layers.overlay(machine.layers);
        let asker = Asker { path: &source.path, trust: &file.trust, is_machine: false };
        layers
            .lay(layer, &source.path.display().to_string(), asker, supplier)
            .map_err(|mistake| mistake.place(&source))?;
        let requires_budget =
            layers.policies.get("budget").is_some_and(|budget| budget.origin.is_required);
        let (key, problem) = if is_own_server && (has_machines_server || layers.requires_any()) {
            ("server", "your organisation says what decides, so a project can't name a server")
        } else if requires_budget && !file.prices.is_empty() {
            (
                "prices",
                "`budget` is required, so the prices that it counts by can't be changed here",
            )
        } else {
            return Self::of(file, preset, &layers, source);
        };
        Err(Mistake::new([key], problem).place(&source))
    }

    fn of(
        file: File,
        preset: Preset,
        layers: &Layers,
        source: Source,
    ) -> Result<Self, ConfigError> {
        Ok(Self {
            preset,
            check: file.check.filter(|command| !command.trim().is_empty()),
            check_timeout: file
                .check_timeout
                .map_or(CHECK_TIMEOUT, |seconds| Duration::from_secs(seconds.get().into())),
            check_runs: file.check_runs.map_or(1, u8::from),
            halt_ends: layers.halt_ends.unwrap_or(HaltEnds::Resume),
            on_halt: file.on_halt,
            prices: Prices::new(file.prices),
            server: file.server,
            policies: layers.specs().map_err(|mistake| mistake.place(&source))?,
            origins: layers
                .policies
                .iter()
                .map(|(name, draft)| (name.clone(), draft.origin.clone()))
                .collect(),
            source,
        })
    }

    /// These policies and no others, not even the machine's.
    pub(crate) fn only(policies: Vec<PolicySpec>) -> Result<Self, ConfigError> {
        Ok(Self::of(
            File::default(),
            Preset::default(),
            &Layers::default(),
            Source::new(FILE_NAME, ""),
        )?
        .with_only(policies))
    }

    /// The same, with these policies instead. They come from no file, so no mistake is shown in one.
    pub(crate) fn with_only(self, policies: Vec<PolicySpec>) -> Self {
        Self { policies, origins: BTreeMap::new(), ..self }
    }

    /// The project's file, found in `folder` or above it.
    pub(crate) fn find(folder: &Path) -> Option<PathBuf> {
        folder.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file())
    }

    /// The nearest folder with a configuration or a repository, else `folder` itself.
    pub(crate) fn project_root(folder: &Path) -> PathBuf {
        let is_root =
            |folder: &&Path| folder.join(FILE_NAME).is_file() || folder.join(".git").exists();
        // A home folder may well be a repository of dotfiles, but it is nobody's project.
        let home = std::env::home_dir();
        folder
            .ancestors()
            .take_while(|folder| Some(*folder) != home.as_deref())
            .find(is_root)
            .unwrap_or(folder)
            .to_owned()
    }

    /// The user's own configuration, else the default preset.
    pub(crate) fn user_default(home: &Home) -> Result<Self, ConfigError> {
        let path = home.user_config();
        if path.is_file() { Self::load(path) } else { Self::preset(Preset::default()) }
    }

    /// For whoever is shown these policies as if they judged live sessions.
    pub(crate) fn server_notice(&self) -> Option<String> {
        let url = &self.server.as_ref()?.url;
        Some(format!(
            "the server {url} decides hooks and runs by its own policies; those here judge only replays"
        ))
    }

    /// Points at the line that keeps a policy from loading.
    pub(crate) fn explain(&self, error: &LoadError) -> ConfigError {
        if !self.origins.get(&error.policy).is_some_and(|origin| origin.ends_in(&self.source)) {
            return ConfigError::unplaced(&error.to_string());
        }
        let table = ["policy", error.policy.as_str()];
        let mistake = match &error.problem {
            LoadProblem::Settings { key, message, known_keys } => {
                let keys = key
                    .iter()
                    .flat_map(|key| key.split('.').filter_map(|part| part.split('[').next()));
                let mistake = Mistake::new(table.into_iter().chain(keys), message);
                let candidates = known_keys.iter().map(String::as_str).chain(HOST_KEYS);
                match key.as_ref().filter(|key| {
                    !key.contains(['.', '['])
                        && self::error::unknown_name(message).is_some()
                        && !known_keys.contains(key)
                }) {
                    Some(unknown) => mistake.suggesting(unknown, candidates),
                    None => mistake,
                }
            }
            _ => Mistake::new(table.into_iter().chain(["source"]), &error.to_string()),
        };
        mistake.place(&self.source)
    }
}
