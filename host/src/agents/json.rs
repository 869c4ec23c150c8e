//! Helpers for the irregular JSON that agents write.

use std::fmt;

use jiff::Timestamp;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Removes a byte order mark, and replaces unpaired surrogates with U+FFFD.
///
/// JavaScript leaves an unpaired surrogate when it truncates a string in the middle of a character,
/// and a Rust string cannot contain one.
pub(super) fn sanitize(json: &mut Vec<u8>) {
    if json.starts_with(BYTE_ORDER_MARK) {
        json.drain(..BYTE_ORDER_MARK.len());
    }
    let surrogate_at = |json: &[u8], index: usize| match json.get(index..index + 4)? {
        [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B'] => {
            Some(Surrogate::High)
        }
        [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F'] => Some(Surrogate::Low),
        _ => None,
    };
    let mut position = 0;
    while let Some(offset) = json.get(position..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        let escape = position + offset;
        position = match surrogate_at(json, escape) {
            None => escape + 2,
            Some(Surrogate::High)
                if matches!(surrogate_at(json, escape + 6), Some(Surrogate::Low)) =>
            {
                escape + 12
            }
            Some(_) => {
                json.get_mut(escape..escape + 6)
                    .into_iter()
                    .for_each(|bytes| bytes.copy_from_slice(br"\ufffd"));
                escape + 6
            }
        };
    }
}

enum Surrogate {
    High,
    Low,
}

/// Returns the `type` field of a row, so that the caller can skip rows that it does not need.
pub(super) fn row_type(row: &[u8]) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Tag {
        #[serde(default, rename = "type")]
        name: Value,
    }
    let tag: Tag = serde_json::from_slice(row)?;
    Ok(tag.name.as_str().unwrap_or_default().to_owned())
}

/// A time that may be missing or invalid. That is not an error, because only time limits need it.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Time(pub(super) Option<Timestamp>);

impl Time {
    pub(super) fn from_milliseconds(since_epoch: Option<i64>) -> Self {
        Self(since_epoch.and_then(|time| Timestamp::from_millisecond(time).ok()))
    }
}

impl From<Value> for Time {
    fn from(value: Value) -> Self {
        Self(match value {
            Value::String(text) => text.parse().or_else(|_| format!("{text}Z").parse()).ok(),
            Value::Number(seconds) => {
                let since_epoch = seconds
                    .as_f64()
                    .and_then(|seconds| jiff::SignedDuration::try_from_secs_f64(seconds).ok());
                since_epoch.and_then(|duration| Timestamp::from_duration(duration).ok())
            }
            _ => None,
        })
    }
}

/// The text of a message, which may be a string, null, or a list of parts. Only the `text` field of
/// a part is used.
#[derive(Clone, Debug, Default)]
pub(super) struct Text(pub(super) String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor).map(Self)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, or a list of parts")
    }

    fn visit_unit<E>(self) -> Result<String, E> {
        Ok(String::new())
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<String, A::Error> {
        let mut texts = Vec::new();
        while let Some(Text(text)) = parts.next_element()? {
            texts.extend((!text.is_empty()).then_some(text));
        }
        Ok(texts.join("\n"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut part: A) -> Result<String, A::Error> {
        let mut text = String::new();
        while let Some(key) = part.next_key::<String>()? {
            match key.as_str() {
                "text" => Text(text) = part.next_value()?,
                _ => IgnoredAny = part.next_value()?,
            }
        }
        Ok(text)
    }
}

/// Converts structured output to plain lines. JSON escapes would hide credentials and line breaks.
pub(super) fn to_plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(to_plain_text).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| format!("{key}: {}", to_plain_text(field)))
            .collect::<Vec<_>>()
            .join("\n"),
        other => other.to_string(),
    }
}

/// Deserializes `null` as the default value, like a missing field.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Parses a call's arguments, which OpenAI's API encodes as JSON inside a string.
///
/// If the string is not valid JSON, it is returned as the error.
pub(super) fn parse_arguments(value: Value) -> Result<Value, Value> {
    match value {
        Value::String(text) => serde_json::from_str(&text).map_err(|_| text.into()),
        other => Ok(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sanitize_replaces_only_unpaired_surrogates() {
        let mut json =
            br#"["cut \ud83d", "\ud83d\ude00", "\ude00\ud83d\ud83d\ude00", "\\ud83d"]"#.to_vec();
        sanitize(&mut json);
        let texts: Vec<String> = serde_json::from_slice(&json).unwrap();
        assert_eq!(texts, ["cut \u{fffd}", "😀", "\u{fffd}\u{fffd}😀", "\\ud83d"]);
    }
}
