//! How long the journal keeps a session.

use std::num::NonZeroU16;

use serde::{Deserialize, Deserializer, de};

/// The value of `keep_sessions_days`.
#[derive(Clone, Copy, Debug)]
pub enum Retention {
    Days(NonZeroU16),
    Off,
}

impl<'de> Deserialize<'de> for Retention {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) if text == "off" => Some(Self::Off),
            value => value.try_into().ok().map(Self::Days),
        }
        .ok_or_else(|| de::Error::custom("expected a number of days from 1 to 65535, or \"off\""))
    }
}
