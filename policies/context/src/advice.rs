//! Estimates what a long context costs. `docs/replay.md` gives the method.

use fusebox_sdk::{Limit, Usage};

/// A context has about this many tokens after a compaction.
const COMPACTED_TOKENS: f64 = 30_000.0;
/// The usual prices of a cache read, a cache write and an output token, relative to an input token.
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 1.25;
const OUTPUT: f64 = 5.0;

/// Returns a notice for the user, if this step's context has reached `threshold`.
#[expect(clippy::cast_precision_loss, reason = "counts of tokens fit in 53 bits")]
pub(crate) fn for_step(usage: &Usage, threshold: Limit) -> Option<String> {
    let (tokens, context) = (usage.tokens, usage.tokens.context() as f64);
    if !threshold.is_reached_by(context) || context <= COMPACTED_TOKENS {
        return None;
    }
    let share = 1.0 - COMPACTED_TOKENS / context;
    let weighted = tokens.input as f64
        + tokens.cache_read as f64 * CACHE_READ
        + tokens.cache_write as f64 * CACHE_WRITE
        + tokens.output as f64 * OUTPUT;
    let weight = if tokens.input == tokens.context() { 1.0 } else { CACHE_READ };
    let figures = match usage.cost_usd.map(|usd| usd / weighted * weight * context) {
        Some(usd) => format!(
            "costs about ${usd:.3} at each step. If you compact it, each step saves about ${:.3}",
            usd * share
        ),
        None => format!(
            "is paid for at each step. If you compact it, that falls by about {:.0}%",
            share * 100.0
        ),
    };
    Some(format!(
        "The context is now {:.0}k tokens long, and reading it {figures}. This assumes that {:.0}k tokens remain.",
        context / 1000.0,
        COMPACTED_TOKENS / 1000.0
    ))
}
