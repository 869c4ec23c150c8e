//! Matches the arguments of a tool against patterns of the same shape.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::patterns::matches_glob;

/// A pattern for each of some arguments.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct InputPatterns(Map<String, Value>);

impl InputPatterns {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether every argument matches. For a list, one matching item is enough.
    pub(crate) fn all_match(&self, input: &Value) -> bool {
        self.0.iter().all(|(name, pattern)| {
            input.get(name).is_some_and(|value| matches(pattern, value, false))
        })
    }

    /// Returns whether any argument matches. A list has to match in every item.
    pub(crate) fn any_matches_wholly(&self, input: &Value) -> bool {
        self.0.iter().any(|(name, pattern)| {
            input.get(name).is_some_and(|value| matches(pattern, value, true))
        })
    }
}

fn matches(pattern: &Value, value: &Value, needs_all_items: bool) -> bool {
    let matches = |pattern, value| matches(pattern, value, needs_all_items);
    match (pattern, value) {
        (_, Value::Array(items)) if needs_all_items => {
            items.iter().all(|item| matches(pattern, item))
        }
        (_, Value::Array(items)) => items.iter().any(|item| matches(pattern, item)),
        (Value::Array(patterns), _) => patterns.iter().any(|pattern| matches(pattern, value)),
        (Value::Object(fields), _) => fields
            .iter()
            .all(|(name, pattern)| value.get(name).is_some_and(|field| matches(pattern, field))),
        (Value::String(glob), Value::String(text)) => matches_glob(glob, text),
        (Value::String(glob), _) => !value.is_null() && matches_glob(glob, &value.to_string()),
        _ => pattern == value,
    }
}
