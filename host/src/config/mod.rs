//! Settings: `fusebox.toml` layered over a preset.

pub(crate) mod builtin;
mod error;
mod file;
mod home;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use builtin::Preset;
pub use error::ConfigError;
pub(crate) use home::Home;

use crate::engine::{LoadError, LoadProblem, Mode, PolicySpec, Wasm};
use crate::event::Action;
use crate::facts::Prices;
use error::Mistake;
use file::{File, HOST_KEYS, PolicyTable};

/// The name of a project's configuration.
pub(crate) const FILE_NAME: &str = "fusebox.toml";
const CHECK_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// Which policies judge, and with what settings.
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
    pub(crate) policies: Vec<PolicySpec>,
    /// Where each policy comes from, for people.
    pub(crate) origins: BTreeMap<String, String>,
    pub(crate) source: Source,
}

/// What lifts a halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HaltEnds {
    /// A person's next prompt, or `fusebox resume`.
    Prompt,
    /// Only `fusebox resume`.
    Resume,
}

type Resolver<'a> = &'a mut dyn FnMut(&str) -> Result<Wasm, String>;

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
        Self { path: path.into(), text: text.into(), default_preset: Preset::default() }
    }

    /// A file that only names a preset.
    pub(crate) fn naming(preset: Preset) -> Self {
        Self::new(FILE_NAME, format!("preset = \"{preset}\""))
    }

    pub(crate) fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = read_file(path, MAX_FILE_BYTES)
            .and_then(|bytes| {
                String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text".to_owned())
            })
            .map_err(|cause| {
                ConfigError::unplaced(&format!("cannot read {}: {cause}", path.display()))
            })?;
        Ok(Self::new(path, text))
    }
}

impl Config {
    /// A preset as it comes.
    ///
    /// # Errors
    ///
    /// Only if the preset that is built in is broken.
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
        let path = source.path.clone();
        Self::assemble(source, &mut |name| read_component(name, &path).map(Wasm::new))
    }

    /// Lays a file over its preset. `component` gives the bytes for each `source` in it.
    pub(crate) fn assemble(source: Source, component: Resolver) -> Result<Self, ConfigError> {
        let file = File::parse(&source)?;
        let preset = file.preset.unwrap_or(source.default_preset);
        let mut base = File::parse(&preset.source())?;
        let mut origins: BTreeMap<_, _> =
            base.policy.keys().map(|name| (name.clone(), format!("preset {preset}"))).collect();
        for (name, table) in file.policy {
            let here = source.path.display();
            origins
                .entry(name.clone())
                .and_modify(|origin| *origin = format!("{origin}, {here}"))
                .or_insert_with(|| here.to_string());
            base.policy.entry(name).or_default().extend(table);
        }
        Ok(Self {
            preset,
            check: file.check.filter(|command| !command.trim().is_empty()),
            check_timeout: file
                .check_timeout
                .map_or(CHECK_TIMEOUT, |seconds| Duration::from_secs(seconds.get().into())),
            check_runs: file.check_runs.map_or(1, u8::from),
            halt_ends: file.halt_ends.or(base.halt_ends).unwrap_or(HaltEnds::Resume),
            on_halt: file.on_halt,
            origins,
            prices: Prices::new(file.prices),
            policies: resolve(base.policy, component).map_err(|mistake| mistake.place(&source))?,
            source,
        })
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

    /// Points at the line that keeps a policy from loading.
    pub(crate) fn explain(&self, error: &LoadError) -> ConfigError {
        if !self.origins.contains_key(&error.policy) {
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
                match key
                    .as_ref()
                    .filter(|key| !key.contains(['.', '[']) && !known_keys.contains(key))
                {
                    Some(unknown) => mistake.suggesting(unknown, candidates),
                    None => mistake,
                }
            }
            _ => Mistake::new(table.into_iter().chain(["source"]), &error.to_string()),
        };
        mistake.place(&self.source)
    }
}

fn resolve(
    tables: BTreeMap<String, toml::Table>,
    component: Resolver,
) -> Result<Vec<PolicySpec>, Mistake> {
    let mut policies = Vec::new();
    for (name, table) in tables {
        let PolicyTable { host, settings } = PolicyTable::split(&name, table)?;
        let wasm = match &host.source {
            // Switching a policy off has to work when its file is what is wrong.
            Some(_) if host.mode == Mode::Off => continue,
            Some(source) => component(source).map_err(|cause| Mistake::new(["policy", &name, "source"], &cause))?,
            None => builtin::component(&name).ok_or_else(|| {
                let message = format!("there is no standard policy `{name}`; one of your own needs `source = \"path/to/{name}.wasm\"`");
                Mistake::new(["policy", &name], &message).suggesting(&name, builtin::names())
            })?,
        };
        let on_fault = host.on_fault.unwrap_or(Action::Deny);
        policies.push(PolicySpec {
            name,
            wasm: Arc::new(wasm),
            settings,
            mode: host.mode,
            on_fault,
            limits: host.limits,
            grants: host.grants,
        });
    }
    Ok(policies)
}

pub(crate) fn read_component(source: &str, config_path: &Path) -> Result<Vec<u8>, String> {
    if source.contains("://") {
        return Err("a source must be the path of a .wasm file".to_owned());
    }
    let path = config_path.parent().unwrap_or(Path::new("")).join(source);
    read_file(&path, MAX_COMPONENT_BYTES)
        .map_err(|cause| format!("cannot read {}: {cause}", path.display()))
}

/// Looks before it reads, because a pipe would block and a device might never end.
fn read_file(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    match fs::metadata(path).map_err(|error| error.to_string())? {
        metadata if !metadata.is_file() => Err("it is not a file".to_owned()),
        metadata if metadata.len() > limit => Err(format!("it is larger than {} MiB", limit >> 20)),
        _ => fs::read(path).map_err(|error| error.to_string()),
    }
}
