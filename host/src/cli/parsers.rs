//! Parsers for argument values that several commands accept.

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::de::{DeserializeOwned, IntoDeserializer};

pub(super) fn duration(text: &str) -> anyhow::Result<SignedDuration> {
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    duration.context("expected a duration, such as 30m, 2h or 7d")
}

/// Returns a parser that accepts only `words`, which are the names of `T`'s values in JSON.
pub(super) fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static, const N: usize>(
    words: [&'static str; N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| {
        T::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(word))
    })
}
