use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::facts::vocabulary;
use crate::{Event, Finding, Kind, Rule, limit_findings};

/// A policy. The type's fields are its settings, which come from its table in `fusebox.toml`.
///
/// The doc comments on the type and its fields become the policy's reference documentation. A key
/// that is not a field is rejected.
pub trait Policy: DeserializeOwned + JsonSchema {
    /// The data that the policy keeps between the events of a session, or `()` if there is none.
    ///
    /// The host stores the state as JSON and limits its size, so give every collection a maximum
    /// size. Add `#[serde(default)]` so that a new version of the policy can load the state of a
    /// running session.
    type State: Default + Serialize + DeserializeOwned;

    /// Every rule that the policy can report.
    const RULES: &'static [Rule];

    /// The kinds of event that the policy evaluates. The host sends no others.
    const EVENTS: &'static [Kind];

    /// The services that the policy needs from the host, in addition to events.
    const CAPABILITIES: &'static [Capability] = &[];

    /// Globs for the workspace files that the policy reads with [`Event::read_file`]. The user must
    /// grant access to them.
    const READS: &'static [&'static str] = &[];

    /// Evaluates one event. Return an empty list if there is nothing to report.
    ///
    /// Return every finding, however many there are. The SDK fits them into the host's output limit
    /// with [`limit_findings`].
    fn evaluate(&self, state: &mut Self::State, event: &Event) -> Vec<Finding>;

    /// Checks constraints on the settings that their types cannot express. The host calls this
    /// once, when it loads the policy.
    ///
    /// # Errors
    ///
    /// Returns the invalid setting and the reason.
    fn validate(&self) -> Result<(), SettingsError> {
        Ok(())
    }
}

vocabulary! {
    /// A service that a policy can request from the host.
    Capability {
        /// The host runs the configured check before a finish, if the turn changed files.
        Check = "check",
        /// The policy uses the [`ledger`](crate::ledger).
        Ledger = "ledger",
    }
}

/// The reason that a policy rejected its settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError {
    pub(crate) key: Option<String>,
    pub(crate) message: String,
}

impl SettingsError {
    /// Creates an error for one key. Fusebox shows the user the line that sets this key.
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

/// Parses and validates settings, with precise errors. This is too slow to repeat for each event.
pub(crate) fn checked_settings<P: Policy>(json: &str) -> Result<P, SettingsError> {
    reject_unknown_keys::<P>(json)?;
    let mut input = serde_json::Deserializer::from_str(json);
    let policy: P = serde_path_to_error::deserialize(&mut input).map_err(|error| {
        let key = error.path().iter().next().map(|_| error.path().to_string());
        // Remove the position, because it refers to JSON that the user never saw.
        let text = error.inner().to_string();
        let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
        SettingsError { key, message: message.to_owned() }
    })?;
    policy.validate()?;
    Ok(policy)
}

fn reject_unknown_keys<P: Policy>(json: &str) -> Result<(), SettingsError> {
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

/// Evaluates an event with the stored state. Returns the findings, and the new state if it changed.
pub(crate) fn step<P: Policy>(
    policy: &P,
    stored: &[u8],
    event: &Event,
) -> serde_json::Result<(Vec<Finding>, Option<Vec<u8>>)> {
    let mut state = match stored {
        // An earlier version of the policy that had no state has stored `null`.
        [] | b"null" => P::State::default(),
        json => serde_json::from_slice(json)?,
    };
    let findings = limit_findings(policy.evaluate(&mut state, event));
    let new_state = serde_json::to_vec(&state)?;
    Ok((findings, (new_state != stored).then_some(new_state)))
}
