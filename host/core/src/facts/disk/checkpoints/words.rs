//! Counts the words in a file, to measure how much of it a change has removed.

use std::collections::HashMap;
use std::io::{self, Read};

use crate::event::Fingerprint;

/// Only this much of a file is read.
pub(super) const MAX_BYTES: u64 = 256 << 10;

/// How often each run of letters and digits occurs. Layout and punctuation do not count, so that
/// formatting a file removes nothing.
#[derive(Default)]
pub(super) struct Words(HashMap<Fingerprint, u32>);

impl Words {
    pub(super) fn read(source: impl Read) -> io::Result<Self> {
        let (mut bytes, mut words) = (Vec::new(), Self::default());
        source.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let is_separator = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
        for word in bytes.split(is_separator).filter(|word| !word.is_empty()) {
            *words.0.entry(Fingerprint::of(word)).or_default() += 1;
        }
        Ok(words)
    }

    /// Returns the number of these words that none of `others` has.
    pub(super) fn count_missing_from(&self, others: &[&Self]) -> u32 {
        let missing = |(word, &count): (_, &u32)| {
            let kept = others.iter().filter_map(|other| other.0.get(word)).max();
            count.saturating_sub(kept.copied().unwrap_or_default())
        };
        self.0.iter().map(missing).sum()
    }
}
