//! A short hash for detecting repeated content.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A 64-bit hash of some content. It detects repeats, but it is not cryptographically secure.
///
/// It is written to JSON as hexadecimal text, because many parsers round 64-bit numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(pub(crate) u64);

impl Fingerprint {
    /// Returns the fingerprint of `content`.
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(content.as_ref()))
    }

    /// Returns the fingerprint of `text`, ignoring case and spacing, or `None` if it is blank.
    pub(crate) fn from_prose(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        (!words.is_empty()).then(|| Self::of(words.join(" ").to_lowercase()))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl From<Fingerprint> for u64 {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.0
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16)
            .map(Self)
            .map_err(|_| "invalid fingerprint: expected up to 16 hexadecimal digits")
    }
}
