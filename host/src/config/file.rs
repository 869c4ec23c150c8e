//! The shape of `fusebox.toml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroU32};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_path_to_error::Segment;
use toml::{Table, Value};

use super::error::Mistake;
use super::{ConfigError, HaltEnds, Preset, Source};
use crate::engine::{Grants, Limits, Mode};
use crate::event::Action;
use crate::facts::Price;

/// The keys of a policy's table that belong to the host. The others go to the policy.
pub(super) const HOST_KEYS: [&str; 5] = ["source", "mode", "on_fault", "limits", "grants"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) preset: Option<Preset>,
    pub(super) check: Option<String>,
    pub(super) check_timeout: Option<NonZeroU32>,
    pub(super) check_runs: Option<NonZeroU8>,
    pub(super) halt_ends: Option<HaltEnds>,
    pub(super) on_halt: Option<String>,
    pub(super) prices: BTreeMap<String, Price>,
    pub(super) policy: BTreeMap<String, Table>,
}

impl File {
    pub(super) fn parse(source: &Source) -> Result<Self, ConfigError> {
        let table =
            toml::from_str(&source.text).map_err(|error| ConfigError::syntax(&error, source))?;
        typed(table, &[]).map_err(|mistake| mistake.place(source))
    }
}

pub(super) struct PolicyTable {
    pub(super) host: HostKeys,
    /// A JSON object.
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
    pub(super) fn split(name: &str, table: Table) -> Result<Self, Mistake> {
        // The name is shown to people and models, and is a key in the journal.
        if name.is_empty()
            || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
        {
            return Err(Mistake::new(
                ["policy", name],
                "a policy's name may hold only letters, digits, `-` and `_`",
            ));
        }
        let (host, settings): (Table, Table) =
            table.into_iter().partition(|(key, _)| HOST_KEYS.contains(&key.as_str()));
        Ok(Self {
            host: typed(host, &["policy", name])?,
            settings: json(Value::Table(settings)).to_string(),
        })
    }
}

fn typed<T: DeserializeOwned>(table: Table, prefix: &[&str]) -> Result<T, Mistake> {
    serde_path_to_error::deserialize(table).map_err(|error| {
        let keys = error.path().iter().filter_map(|segment| match segment {
            Segment::Map { key } => Some(key.as_str()),
            _ => None,
        });
        Mistake::new(prefix.iter().copied().chain(keys), error.inner().message())
    })
}

/// What JSON can't hold (dates, `inf` and `nan`) becomes text.
fn json(value: Value) -> Json {
    match value {
        Value::String(text) => text.into(),
        Value::Integer(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        Value::Float(number) => number.to_string().into(),
        Value::Boolean(truth) => truth.into(),
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(items) => items.into_iter().map(json).collect(),
        Value::Table(table) => table.into_iter().map(|(key, value)| (key, json(value))).collect(),
    }
}
