//! The host's own counters, which hold what sessions spend.

use super::counter::{Scope, Slot};
use super::updates::Updates;
use crate::event::{SessionContext, Usage};

/// The cost in millionths of a dollar. Integers give the same sum in any order.
pub(crate) const MICRO_USD: &str = "micro-usd";
pub(crate) const UNPRICED_TOKENS: &str = "unpriced-tokens";
/// A false report cannot make a stored sum overflow.
const MAX_AMOUNT: f64 = 1e11;

/// Returns what one request adds in each scope of its session.
#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "the amount is limited"
)]
pub(crate) fn spend_of(usage: &Usage, context: &SessionContext, slot: Slot) -> Updates {
    let (name, amount) = match usage.cost_usd {
        Some(usd) => (MICRO_USD, usd * 1e6),
        None => {
            (UNPRICED_TOKENS, usage.tokens.total() as f64 - 0.9 * usage.tokens.cache_read as f64)
        }
    };
    let amount = amount.clamp(0.0, MAX_AMOUNT).round() as i64;
    let labels = context.labels.keys().map(|name| Scope::Label(name));
    let mut updates = Updates::default();
    for scope in [Scope::Project, Scope::User].into_iter().chain(labels) {
        updates.add(scope.counter(context, None, name), slot, amount);
    }
    updates
}
