//! How a rule names tools, commands and text.

use std::fmt;

use fusebox_sdk::Command;
use schemars::JsonSchema;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// One text, or a list of them.
#[derive(Default, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "array"]))]
pub(crate) struct Texts(pub(crate) Vec<String>);

impl Texts {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// True if there are none, since a condition that is left out holds.
    pub(crate) fn allow(&self, fits: impl Fn(&str) -> bool) -> bool {
        self.is_empty() || self.0.iter().any(|text| fits(text))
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

/// A glob in which `*` crosses slashes, since a word is not always a path.
pub(crate) fn fits(pattern: &str, word: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '{']) {
        return pattern == word;
    }
    fast_glob::glob_match(pattern.replace('/', "\u{1}"), word.replace('/', "\u{1}"))
}

/// Also finds `-f` in `-rf`, and `--force` in `--force=yes`.
pub(crate) fn has_argument(command: &Command, pattern: &str) -> bool {
    let letter = pattern.strip_prefix('-').filter(|letter| letter.len() == 1 && *letter != "-");
    command.arguments.iter().any(|argument| {
        let is_cluster = argument
            .strip_prefix('-')
            .is_some_and(|letters| letters.bytes().all(|byte| byte.is_ascii_alphabetic()));
        fits(pattern, argument)
            || letter.is_some_and(|letter| is_cluster && argument.contains(letter))
            || argument
                .split_once('=')
                .is_some_and(|(name, _)| name.starts_with("--") && fits(pattern, name))
    })
}

/// Whether a command is the one that a line such as `git push --force` names.
/// Options may stand anywhere. The other words have to come first, and in order.
pub(crate) fn is_command(line: &str, command: &Command) -> bool {
    let mut words = line.split_whitespace();
    if !words.next().is_some_and(|program| {
        fits(program.rsplit('/').next().unwrap_or(program), &command.program)
    }) {
        return false;
    }
    let mut arguments = command.arguments.iter();
    words.all(|word| {
        if word.starts_with('-') {
            return has_argument(command, word);
        }
        let mut follows_option = false;
        let found = arguments.find(|argument| {
            let may_be_value = std::mem::replace(&mut follows_option, argument.starts_with('-'));
            fits(word, argument) || !(may_be_value || follows_option)
        });
        found.is_some_and(|argument| fits(word, argument))
    })
}
