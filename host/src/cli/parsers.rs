//! Parsers for argument values that several commands accept.

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fusebox_core::settings::Period;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::de::{DeserializeOwned, IntoDeserializer};

pub(super) fn duration(text: &str) -> anyhow::Result<SignedDuration> {
    Period::parse(text).map(|period| period.0).context(Period::EXPECTED)
}

/// Parses a duration before now, or a date with an optional time. `zone` applies if it names none.
pub(super) fn past_time(text: &str, zone: &TimeZone) -> anyhow::Result<Timestamp> {
    let in_zone = || zone.to_timestamp(text.parse::<DateTime>()?);
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?).ok();
    text.parse().or_else(|_| in_zone()).ok().or_else(ago).context(
        "expected a duration, such as 2h or 7d, or a date, such as 2026-03-01 or \"2026-03-01 14:00\"",
    )
}

/// Returns a parser that accepts only `words`, which are the names of `T`'s values in JSON.
pub(super) fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static, const N: usize>(
    words: [&'static str; N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| {
        T::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(word))
    })
}
