use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Action;

/// A threshold setting, which is a number above zero or `"off"`.
///
/// TOML has no null value, so `"off"` disables the limit. Zero is rejected because it could mean
/// either "allow nothing" or "no limit".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limit(Option<f64>);

impl Limit {
    /// No limit.
    pub const OFF: Self = Self(None);

    /// Creates a limit that is reached at `threshold`.
    pub fn at(threshold: impl Into<f64>) -> Self {
        Self(Some(threshold.into()))
    }

    /// Returns the threshold, or `None` if the limit is off.
    pub fn get(self) -> Option<f64> {
        self.0
    }

    /// Returns whether `amount` is at or above the threshold.
    pub fn is_reached_by(self, amount: impl Into<f64>) -> bool {
        self.0.is_some_and(|threshold| amount.into() >= threshold)
    }

    /// Returns the action for a counter that increases by one at a time.
    ///
    /// The result is [`Action::Halt`] for every count from `halt` upwards. Below that, it is
    /// [`Action::Steer`] once, when the count reaches `steer`.
    pub fn escalate(count: u32, steer: Self, halt: Self) -> Option<Action> {
        if halt.is_reached_by(count) {
            Some(Action::Halt)
        } else {
            steer.is_just_reached_by(count).then_some(Action::Steer)
        }
    }

    /// Returns whether `count` has reached the threshold and `count - 1` had not.
    pub fn is_just_reached_by(self, count: u32) -> bool {
        self.is_reached_by(count) && !self.is_reached_by(count.saturating_sub(1))
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(threshold) => serializer.serialize_f64(threshold),
            None => serializer.serialize_str("off"),
        }
    }
}

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LimitVisitor)
    }
}

struct LimitVisitor;

#[expect(clippy::cast_precision_loss, reason = "no threshold needs more than 53 bits")]
impl Visitor<'_> for LimitVisitor {
    type Value = Limit;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number above zero, or \"off\"")
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Limit, E> {
        if number > 0.0 {
            Ok(Limit::at(number))
        } else {
            Err(E::invalid_value(Unexpected::Other(&number.to_string()), &self))
        }
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Limit, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Limit, E> {
        self.visit_f64(number as f64)
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Limit, E> {
        match word {
            "off" => Ok(Limit::OFF),
            _ => Err(E::invalid_value(Unexpected::Str(word), &self)),
        }
    }
}

impl JsonSchema for Limit {
    fn schema_name() -> Cow<'static, str> {
        "Limit".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "oneOf": [{ "type": "number", "exclusiveMinimum": 0 }, { "const": "off" }] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_numbers_and_off() {
        let limits: Vec<Limit> = serde_json::from_str(r#"[3, 0.5, "off"]"#).unwrap();
        assert_eq!(limits, [Limit::at(3), Limit::at(0.5), Limit::OFF]);
    }

    #[test]
    fn rejects_ambiguous_values() {
        for json in ["0", "-1", "false", r#""5""#] {
            let error = serde_json::from_str::<Limit>(json).unwrap_err().to_string();
            assert!(error.contains("a number above zero, or \"off\""), "{json}: {error}");
        }
    }

    #[test]
    fn fractional_threshold_is_just_reached_once() {
        let reached: Vec<u32> = (0..9).filter(|&n| Limit::at(2.5).is_just_reached_by(n)).collect();
        assert_eq!(reached, [3]);
    }
}
