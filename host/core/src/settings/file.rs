//! Parses the three kinds of configuration file: a project's, the machine's and a bundle's.

use std::collections::BTreeMap;
use std::mem::take;
use std::num::{NonZeroU8, NonZeroU32};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
use serde_path_to_error::Segment;
use toml::{Table, Value};

use super::error::{ConfigError, KeyError};
use super::organization::{Channel, Collection, Controls};
use super::retention::Retention;
use super::source::{Preset, Source};
use super::values::{HaltEnds, Server, Trust};
use crate::engine::{Grants, Limits, Mode};
use crate::event::Action;
use crate::facts::disk::checkpoints::CheckpointSettings;
use crate::facts::{Price, TestSettings};

/// The keys of a policy's table that belong to the host. All others are passed to the policy.
pub(super) const HOST_KEYS: [&str; 5] = ["source", "mode", "on_fault", "limits", "grants"];

/// A project's or a user's `fusebox.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProjectFile {
    pub(super) preset: Option<Preset>,
    pub(super) check: Option<String>,
    pub(super) check_timeout: Option<NonZeroU32>,
    pub(super) check_runs: Option<NonZeroU8>,
    pub(super) check_docs: Option<bool>,
    pub(super) on_halt: Option<String>,
    pub(super) desktop_notifications: Option<bool>,
    pub(super) checkpoints: Option<CheckpointSettings>,
    pub(super) keep_sessions_days: Option<Retention>,
    pub(super) tests: TestSettings,
    pub(super) prices: BTreeMap<String, Price>,
    pub(super) server: Option<Server>,
    pub(super) trust: Trust,
    bundles: Vec<String>,
    halt_ends: Option<HaltEnds>,
    policy: BTreeMap<String, Table>,
}

/// The machine's configuration, which applies to every project.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MachineFile {
    pub(super) labels: BTreeMap<String, String>,
    pub(super) channel: Option<Channel>,
    pub(super) collection: Option<Collection>,
    pub(super) controls: Option<Controls>,
    pub(super) server: Option<Server>,
    pub(super) trust: Trust,
    bundles: Vec<String>,
    halt_ends: Option<HaltEnds>,
    required: Vec<String>,
    policy: BTreeMap<String, Table>,
}

/// The manifest from which a bundle is built. The presets also have this format.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BundleFile {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) preset: Option<Preset>,
    halt_ends: Option<HaltEnds>,
    #[serde(default)]
    required: Vec<String>,
    #[serde(default)]
    policy: BTreeMap<String, Table>,
}

/// The part of any configuration file that affects the policies.
pub(super) struct Layer {
    pub(super) bundles: Vec<String>,
    pub(super) halt_ends: Option<HaltEnds>,
    pub(super) required: Vec<String>,
    pub(super) policy: BTreeMap<String, Table>,
}

impl ProjectFile {
    pub(super) fn take_layer(&mut self) -> Layer {
        Layer {
            bundles: take(&mut self.bundles),
            halt_ends: self.halt_ends,
            required: Vec::new(),
            policy: take(&mut self.policy),
        }
    }
}

impl MachineFile {
    pub(super) fn take_layer(&mut self) -> Layer {
        Layer {
            bundles: take(&mut self.bundles),
            halt_ends: self.halt_ends,
            required: take(&mut self.required),
            policy: take(&mut self.policy),
        }
    }
}

impl BundleFile {
    pub(super) fn take_layer(&mut self) -> Layer {
        Layer {
            bundles: Vec::new(),
            halt_ends: self.halt_ends,
            required: take(&mut self.required),
            policy: take(&mut self.policy),
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(source: &Source) -> Result<T, ConfigError> {
    let table: Table = toml::from_str(&source.text)
        .map_err(|error| ConfigError::syntax(&error, &source.path, &source.text))?;
    serde_path_to_error::deserialize(table)
        .map_err(|error| source.locate(key_error(&[], error.path(), error.inner().message())))
}

/// Returns the `[trust]` table of a configuration, without resolving anything that it names.
pub fn parse_trust(source: &Source) -> Result<Trust, ConfigError> {
    parse::<ProjectFile>(source).map(|file| file.trust)
}

/// A `[policy.NAME]` table, split into the host's keys and the policy's settings.
pub(super) struct PolicyTable {
    pub(super) host: HostKeys,
    /// The policy's settings, as the text of a JSON object.
    pub(super) settings: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct HostKeys {
    pub(super) source: Option<String>,
    pub(super) mode: Mode,
    pub(super) on_fault: Option<Action>,
    pub(super) limits: Limits,
    pub(super) grants: Grants,
}

impl PolicyTable {
    pub(super) fn split(name: &str, table: &Map<String, Json>) -> Result<Self, KeyError> {
        // The name is shown to users and models, and is a key in the journal.
        if name.is_empty()
            || !name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
        {
            return Err(KeyError::new(
                ["policy", name],
                "a policy's name may contain only letters, digits, `-` and `_`",
            ));
        }
        let (host, settings): (Map<_, _>, Map<_, _>) =
            table.clone().into_iter().partition(|(key, _)| HOST_KEYS.contains(&key.as_str()));
        let host = serde_path_to_error::deserialize(host).map_err(|error| {
            key_error(&["policy", name], error.path(), &error.inner().to_string())
        })?;
        Ok(Self { host, settings: Json::from(settings).to_string() })
    }
}

impl HostKeys {
    pub(super) fn is_off(&self) -> bool {
        self.mode == Mode::Off
    }
}

fn key_error(prefix: &[&str], path: &serde_path_to_error::Path, message: &str) -> KeyError {
    let keys = path.iter().filter_map(|segment| match segment {
        Segment::Map { key } => Some(key.as_str()),
        _ => None,
    });
    KeyError::new(prefix.iter().copied().chain(keys), message)
}

pub(super) fn json_table(table: Table) -> Map<String, Json> {
    table.into_iter().map(|(key, value)| (key, json_value(value))).collect()
}

/// Converts a TOML value. Dates, `inf` and `nan` become strings, because JSON cannot represent
/// them.
fn json_value(value: Value) -> Json {
    match value {
        Value::String(text) => text.into(),
        Value::Integer(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        Value::Float(number) => number.to_string().into(),
        Value::Boolean(flag) => flag.into(),
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(items) => items.into_iter().map(json_value).collect(),
        Value::Table(table) => json_table(table).into(),
    }
}
