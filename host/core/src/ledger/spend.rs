//! The host's own counters, which hold what sessions spend.

use super::counter::{Scope, Slot};
use super::shared::LedgerStore;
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
pub fn spend_of(usage: &Usage, context: &SessionContext, slot: Slot) -> Updates {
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

/// What the sessions of a scope have spent.
pub struct SharedSpend {
    /// Names those sessions, such as `user=dev`.
    pub group: String,
    pub micro_usd: i64,
    pub unpriced_tokens: i64,
}

/// Returns what a policy would read for a session with this context, or `None` if there is no such
/// scope.
pub fn shared_spend(
    store: &dyn LedgerStore,
    scope: &str,
    context: &SessionContext,
    since: Slot,
) -> anyhow::Result<Option<SharedSpend>> {
    let Some(scope) = Scope::parse(scope) else { return Ok(None) };
    let [usd, tokens] = [MICRO_USD, UNPRICED_TOKENS].map(|name| scope.counter(context, None, name));
    let (micro_usd, unpriced_tokens) = (store.total(&usd, since)?, store.total(&tokens, since)?);
    Ok(Some(SharedSpend { group: usd.group, micro_usd, unpriced_tokens }))
}
