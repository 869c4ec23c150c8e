//! Counters that sessions share.
//!
//! A policy that uses them must list [`Capability::Ledger`](crate::Capability::Ledger). It sees
//! only its own counters. The host commits its changes with the decision, and records each value
//! that it reads.
//!
//! A window starts at `since`, in milliseconds since the Unix epoch, rounded down to five minutes.
//! It reaches back at most 40 days. A policy can make 64 calls for one event.
//!
//! ```
//! use fusebox_sdk::Event;
//! use fusebox_sdk::ledger::{self, Scope};
//!
//! fn count_deployment(event: &Event) -> i64 {
//!     let a_day_ago = event.time().unwrap_or(0).saturating_sub(ledger::DAY);
//!     ledger::add(&Scope::Project, "deployments", 1);
//!     ledger::total(&Scope::Project, "deployments", a_day_ago)
//! }
//! ```

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

#[cfg(target_arch = "wasm32")]
use crate::bindings::fusebox::policy::ledger as host;
pub use crate::bindings::fusebox::policy::ledger::Spend;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::ledger as host;

/// One hour, in milliseconds.
pub const HOUR: u64 = 60 * 60 * 1000;
/// One day, in milliseconds.
pub const DAY: u64 = 24 * HOUR;

/// The sessions that share a counter. As a setting, it is `project`, `user` or `label:NAME`.
///
/// A session that lacks the label uses its user's counter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Scope {
    /// The sessions with the same remote, or else with the same workspace.
    Project,
    /// The sessions of the same user.
    User,
    /// The sessions with the same value of this label.
    Label(String),
}

/// Adds to a counter, at the time of the event.
pub fn add(scope: &Scope, name: &str, amount: i32) {
    host::add(&scope.to_string(), name, amount);
}

/// Removes everything that has been added to a counter.
pub fn reset(scope: &Scope, name: &str) {
    host::reset(&scope.to_string(), name);
}

/// Returns the sum of what has been added to a counter since a time.
pub fn total(scope: &Scope, name: &str, since: u64) -> i64 {
    host::total(&scope.to_string(), name, since)
}

/// Returns what the sessions of a scope have spent since a time, including the current event.
pub fn spent(scope: &Scope, since: u64) -> Spend {
    host::spent(&scope.to_string(), since)
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project => formatter.write_str("project"),
            Self::User => formatter.write_str("user"),
            Self::Label(name) => write!(formatter, "label:{name}"),
        }
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}

impl TryFrom<String> for Scope {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.as_str(), text.strip_prefix("label:")) {
            ("project", _) => Ok(Self::Project),
            ("user", _) => Ok(Self::User),
            (_, Some(name)) if !name.is_empty() => Ok(Self::Label(name.to_owned())),
            _ => Err(format!("unknown scope `{text}`, expected `project`, `user` or `label:NAME`")),
        }
    }
}

impl JsonSchema for Scope {
    fn schema_name() -> Cow<'static, str> {
        "Scope".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^(project|user|label:.+)$" })
    }
}
