//! The metadata that a policy reports about itself.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bindings::detector;

/// The capability that makes the host run the configured check before the agent finishes.
const CHECK: &str = "check";
const LEDGER: &str = "ledger";
/// Followed by a rule, whose halts last only while the policy reports them.
const HALT_WHILE_REPORTED: &str = "halt-while-reported:";
/// The capability to read workspace files. It can be followed by `:` and a glob.
const WORKSPACE: &str = "workspace";

/// The result of a policy's `describe` function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub rules: Vec<Rule>,
    /// The JSON Schema of the policy's settings.
    pub settings_schema: String,
    /// The kinds of event that the policy subscribes to.
    pub events: Vec<String>,
    pub capabilities: Vec<String>,
}

/// One rule of a policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub summary: String,
    /// The keys of the settings that affect the rule.
    pub settings: Vec<String>,
}

impl Description {
    /// Returns `true` if the policy subscribes to this kind of event.
    pub fn subscribes_to(&self, kind: &str) -> bool {
        self.events.iter().any(|name| name == kind)
    }

    /// Returns `true` if the policy needs the check to run before the agent finishes.
    pub fn needs_check(&self) -> bool {
        self.capabilities.iter().any(|name| name == CHECK)
    }

    /// Returns `true` if the policy may use the ledger.
    pub fn uses_ledger(&self) -> bool {
        self.capabilities.iter().any(|name| name == LEDGER)
    }

    /// Returns `true` if a halt from this rule lasts only while the policy reports it.
    pub(crate) fn halts_while_reported(&self, rule: &str) -> bool {
        self.capabilities.iter().any(|name| name.strip_prefix(HALT_WHILE_REPORTED) == Some(rule))
    }

    /// Returns the globs of the workspace files that the policy asks to read.
    pub fn workspace_globs(&self) -> impl Iterator<Item = &str> {
        self.capabilities.iter().filter_map(|name| workspace_glob(name))
    }

    pub(super) fn unknown_capability(&self) -> Option<&String> {
        let is_known = |name: &str| {
            [CHECK, LEDGER].contains(&name)
                || name.starts_with(HALT_WHILE_REPORTED)
                || workspace_glob(name).is_some()
        };
        self.capabilities.iter().find(|name| !is_known(name))
    }

    /// Returns the default value of each setting that has one.
    pub fn defaults(&self) -> Map<String, Value> {
        let default =
            |(key, mut schema): (String, Value)| Some((key, schema.get_mut("default")?.take()));
        self.properties().into_iter().filter_map(default).collect()
    }

    /// Returns the schema of each setting.
    pub(super) fn properties(&self) -> Map<String, Value> {
        let mut schema: Value = serde_json::from_str(&self.settings_schema).unwrap_or_default();
        match schema.get_mut("properties").map(Value::take) {
            Some(Value::Object(properties)) => properties,
            _ => Map::new(),
        }
    }
}

impl From<detector::Description> for Description {
    fn from(description: detector::Description) -> Self {
        let rule = |rule: detector::Rule| Rule {
            name: rule.name,
            summary: rule.summary,
            settings: rule.settings,
        };
        Self {
            name: description.name,
            version: description.version,
            summary: description.summary,
            rules: description.rules.into_iter().map(rule).collect(),
            settings_schema: description.settings_schema,
            events: description.events,
            capabilities: description.capabilities,
        }
    }
}

fn workspace_glob(capability: &str) -> Option<&str> {
    match capability.strip_prefix(WORKSPACE)? {
        "" => Some("**"),
        rest => rest.strip_prefix(':'),
    }
}
