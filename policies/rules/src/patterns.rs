//! The patterns that a rule uses for tools, commands and text.

use std::fmt;

use fusebox_sdk::{Wildcards, matches_wildcard};
use schemars::JsonSchema;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A setting that accepts one string or a list of strings.
#[derive(Default, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "array"]))]
pub(crate) struct Texts(pub(crate) Vec<String>);

impl Texts {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether a fact is known, and matches one of the entries as a glob.
    pub(crate) fn matches(&self, fact: Option<&str>) -> bool {
        fact.is_some_and(|fact| self.0.iter().any(|pattern| matches_glob(pattern, fact)))
    }

    /// Returns whether any entry matches. An omitted condition has no entries, and always holds.
    pub(crate) fn is_empty_or_any(&self, matches: impl Fn(&str) -> bool) -> bool {
        self.is_empty() || self.0.iter().any(|text| matches(text))
    }
}

impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Texts {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a text, or a list of texts")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![text.to_owned()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Self)
    }
}

pub(crate) fn matches_glob(pattern: &str, word: &str) -> bool {
    matches_wildcard(pattern, word, Wildcards::Glob)
}
