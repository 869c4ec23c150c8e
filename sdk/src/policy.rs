use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::facts::vocabulary;
use crate::{Event, Finding, Kind, Rule, limit_findings};

/// A detector. The type's fields are its settings, read from its table in `fusebox.toml`.
///
/// Doc comments on the type and its fields become its reference documentation. Keys that are not
/// fields are refused.
pub trait Policy: DeserializeOwned + JsonSchema {
    /// What the policy remembers from one event of a session to the next, or `()`.
    ///
    /// The host keeps it as JSON and limits its size, so bound every collection. Mark it
    /// `#[serde(default)]` to let a new version take over a running session.
    type State: Default + Serialize + DeserializeOwned;

    /// Every rule that it can report.
    const RULES: &'static [Rule];

    /// The kinds of event that it wants. The host sends no others.
    const EVENTS: &'static [Kind];

    /// What it needs of the host beside events.
    const CAPABILITIES: &'static [Capability] = &[];

    /// Globs of the workspace files that it reads with [`Event::read_file`]. The user has to grant them.
    const READS: &'static [&'static str] = &[];

    /// Judges one event. Return nothing to stay silent.
    fn evaluate(&self, state: &mut Self::State, event: &Event) -> Vec<Finding>;

    /// Checks what the types of the settings can't. Runs once, at load.
    ///
    /// # Errors
    ///
    /// The setting that makes no sense, and why.
    fn validate(&self) -> Result<(), SettingsError> {
        Ok(())
    }
}

vocabulary! {
    /// Something that a policy may need of the host.
    Capability {
        /// A run of the configured check, before a finish in a turn that changed files.
        Check = "check",
    }
}

/// Why settings were refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError {
    pub(crate) key: Option<String>,
    pub(crate) message: String,
}

impl SettingsError {
    /// Blames one key, so that the user is shown its line.
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: Some(key.into()), message: message.into() }
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(formatter, "{key}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for SettingsError {}

/// Reads settings with every check and a precise error, which costs too much for each event.
pub(crate) fn checked_settings<P: Policy>(json: &str) -> Result<P, SettingsError> {
    refuse_unknown_keys::<P>(json)?;
    let mut input = serde_json::Deserializer::from_str(json);
    let policy: P = serde_path_to_error::deserialize(&mut input).map_err(|error| {
        let key = error.path().iter().next().map(|_| error.path().to_string());
        // The position is within JSON that the user never saw.
        let text = error.inner().to_string();
        let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
        SettingsError { key, message: message.to_owned() }
    })?;
    policy.validate()?;
    Ok(policy)
}

fn refuse_unknown_keys<P: Policy>(json: &str) -> Result<(), SettingsError> {
    let schema = schemars::schema_for!(P);
    if schema.get("additionalProperties").is_some_and(|others| others != false) {
        return Ok(());
    }
    let is_known =
        |key: &str| schema.get("properties").is_some_and(|known| known.get(key).is_some());
    let given: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
    let mut keys = given.as_object().into_iter().flat_map(serde_json::Map::keys);
    match keys.find(|key| !is_known(key)) {
        Some(key) => Err(SettingsError::new(key, format!("unknown setting `{key}`"))),
        None => Ok(()),
    }
}

/// Runs a policy on stored state, and returns the new state if it differs.
pub(crate) fn step<P: Policy>(
    policy: &P,
    stored: &[u8],
    event: &Event,
) -> serde_json::Result<(Vec<Finding>, Option<Vec<u8>>)> {
    let mut state = match stored {
        [] => P::State::default(),
        json => serde_json::from_slice(json)?,
    };
    let findings = limit_findings(policy.evaluate(&mut state, event));
    let new_state = serde_json::to_vec(&state)?;
    Ok((findings, (new_state != stored).then_some(new_state)))
}
