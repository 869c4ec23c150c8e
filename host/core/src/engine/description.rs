use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bindings::detector;

/// The capability of having the configured check run before a finish.
const CHECK: &str = "check";
const WORKSPACE: &str = "workspace";

/// What a policy says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub rules: Vec<Rule>,
    /// A JSON Schema.
    pub settings_schema: String,
    pub events: Vec<String>,
    pub capabilities: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub summary: String,
    pub settings: Vec<String>,
}

impl Description {
    pub fn wants(&self, kind: &str) -> bool {
        self.events.iter().any(|wanted| wanted == kind)
    }

    pub fn needs_check(&self) -> bool {
        self.capabilities.iter().any(|name| name == CHECK)
    }

    /// The globs of the workspace files that it asks to read.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.capabilities.iter().filter_map(|name| glob_of(name))
    }

    pub(super) fn unknown_capability(&self) -> Option<&String> {
        self.capabilities.iter().find(|name| *name != CHECK && glob_of(name).is_none())
    }

    /// The value of each setting that has one when it is left out.
    pub fn defaults(&self) -> Map<String, Value> {
        let default =
            |(key, mut schema): (String, Value)| Some((key, schema.get_mut("default")?.take()));
        self.properties().into_iter().filter_map(default).collect()
    }

    /// The schema of each setting.
    pub(super) fn properties(&self) -> Map<String, Value> {
        let mut schema: Value = serde_json::from_str(&self.settings_schema).unwrap_or_default();
        match schema.get_mut("properties").map(Value::take) {
            Some(Value::Object(properties)) => properties,
            _ => Map::new(),
        }
    }
}

impl From<detector::Description> for Description {
    fn from(said: detector::Description) -> Self {
        let rule = |rule: detector::Rule| Rule {
            name: rule.name,
            summary: rule.summary,
            settings: rule.settings,
        };
        Self {
            name: said.name,
            version: said.version,
            summary: said.summary,
            rules: said.rules.into_iter().map(rule).collect(),
            settings_schema: said.settings_schema,
            events: said.events,
            capabilities: said.capabilities,
        }
    }
}

fn glob_of(capability: &str) -> Option<&str> {
    match capability.strip_prefix(WORKSPACE)? {
        "" => Some("**"),
        rest => rest.strip_prefix(':'),
    }
}
