//! Estimates what a session would have saved by compacting its context earlier.
//!
//! The `context` policy uses the same prices and the same size after a compaction for its notice.

use fusebox_core::event::Usage;
use serde::Serialize;

const THRESHOLD_TOKENS: f64 = 100_000.0;
const COMPACTED_TOKENS: f64 = 30_000.0;
const SUMMARY_TOKENS: f64 = 5000.0;
/// The usual prices of a cache read, a cache write and an output token, relative to an input token.
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 1.25;
const OUTPUT: f64 = 5.0;

pub(crate) const METHOD: &str = "This assumes that the context shrinks to 30k tokens whenever it reaches 100k, that each compaction is paid for, and that the agent then takes the same steps.";

#[derive(Debug, Serialize)]
pub(crate) struct CompactionSaving {
    pub(crate) saved_usd: f64,
    method: &'static str,
}

#[derive(Default)]
pub(super) struct CompactionModel {
    /// The tokens of the real context that the imagined compactions have removed.
    removed: f64,
    last_context: f64,
    saved_usd: f64,
}

impl CompactionModel {
    #[expect(clippy::cast_precision_loss, reason = "counts of tokens fit in 53 bits")]
    pub(super) fn add_step(&mut self, usage: &Usage) {
        let (tokens, context) = (usage.tokens, usage.tokens.context() as f64);
        let Some(cost) = usage.cost_usd.filter(|_| context > 0.0) else { return };
        let weighted = tokens.input as f64
            + tokens.cache_read as f64 * CACHE_READ
            + tokens.cache_write as f64 * CACHE_WRITE
            + tokens.output as f64 * OUTPUT;
        let input_price = cost / weighted;
        let context_price =
            input_price * if tokens.input == tokens.context() { 1.0 } else { CACHE_READ };

        // The real session has compacted too, so the two are alike again.
        if context < std::mem::replace(&mut self.last_context, context) - COMPACTED_TOKENS {
            self.removed = 0.0;
        }
        self.saved_usd += self.removed * context_price;
        let remaining = context - self.removed;
        if remaining >= THRESHOLD_TOKENS {
            self.saved_usd -= remaining * context_price
                + (SUMMARY_TOKENS * OUTPUT + COMPACTED_TOKENS * CACHE_WRITE) * input_price;
            self.removed = context - COMPACTED_TOKENS;
        }
    }

    /// The result is negative if the session ended before a compaction had paid for itself.
    pub(super) fn saving(&self) -> Option<CompactionSaving> {
        let saved_usd = (self.saved_usd * 1e4).round() / 1e4;
        (saved_usd != 0.0).then_some(CompactionSaving { saved_usd, method: METHOD })
    }
}
