//! The ledger that native tests use in place of the host's.

use std::cell::RefCell;

use super::TestEvent;
use crate::ledger::Spend;

const SLOT_MILLISECONDS: u64 = 5 * 60 * 1000;
/// No policy can name these counters, because they start with a zero byte.
const MICRO_USD: &str = "\0micro-usd";
const UNPRICED_TOKENS: &str = "\0unpriced-tokens";

thread_local! {
    /// The ledger and the event of the evaluation that is running.
    static CURRENT: RefCell<Option<(TestLedger, TestEvent)>> = const { RefCell::new(None) };
}

#[derive(Clone, Default)]
pub(super) struct TestLedger(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    group: String,
    name: String,
    slot: u64,
    amount: i64,
}

impl TestLedger {
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_precision_loss,
        reason = "tests use small amounts"
    )]
    pub(super) fn record_spend(&mut self, event: &TestEvent) {
        let Some(usage) = &event.usage else { return };
        let unpriced = usage.tokens.total() as f64 - 0.9 * usage.tokens.cache_read as f64;
        let (name, amount) =
            usage.cost_usd.map_or((UNPRICED_TOKENS, unpriced), |usd| (MICRO_USD, usd * 1e6));
        let labels = event.context.labels.iter().map(|label| format!("label:{}", label.name));
        for scope in ["project".to_owned(), "user".to_owned()].into_iter().chain(labels) {
            self.add(event, &scope, name, amount.round() as i64);
        }
    }

    /// Makes the ledger available to the policy during `evaluate`.
    pub(super) fn lend<T>(&mut self, event: &TestEvent, evaluate: impl FnOnce() -> T) -> T {
        CURRENT.set(Some((std::mem::take(self), event.clone())));
        let result = evaluate();
        *self = CURRENT.take().map(|(ledger, _)| ledger).unwrap_or_default();
        result
    }

    fn add(&mut self, event: &TestEvent, scope: &str, name: &str, amount: i64) {
        let slot = event.time.unwrap_or(0) / SLOT_MILLISECONDS;
        self.0.push(Entry { group: group(event, scope), name: name.to_owned(), slot, amount });
    }
}

fn group(TestEvent { context, .. }: &TestEvent, scope: &str) -> String {
    let value = match scope.strip_prefix("label:") {
        Some(name) => context.label(name),
        None if scope == "user" => context.user.as_deref(),
        None => context.remote.as_deref().or(context.workspace.as_deref()),
    };
    format!("{scope}={}", value.unwrap_or_default())
}

fn with_current<T>(work: impl FnOnce(&mut TestLedger, &TestEvent) -> T) -> T {
    CURRENT.with_borrow_mut(|current| match current {
        Some((ledger, event)) => work(ledger, event),
        None => panic!("`Capability::Ledger` is missing from CAPABILITIES"),
    })
}

pub(crate) fn add(scope: &str, name: &str, amount: i32) {
    with_current(|ledger, event| ledger.add(event, scope, name, amount.into()));
}

pub(crate) fn reset(scope: &str, name: &str) {
    with_current(|ledger, event| {
        ledger.0.retain(|entry| entry.group != group(event, scope) || entry.name != name)
    });
}

pub(crate) fn total(scope: &str, name: &str, since: u64) -> i64 {
    with_current(|ledger, event| {
        let group = group(event, scope);
        let counts = |entry: &&Entry| {
            entry.group == group && entry.name == name && entry.slot >= since / SLOT_MILLISECONDS
        };
        ledger.0.iter().filter(counts).map(|entry| entry.amount).sum()
    })
}

#[expect(clippy::cast_precision_loss, reason = "tests use small amounts")]
pub(crate) fn spent(scope: &str, since: u64) -> Spend {
    Spend {
        usd: total(scope, MICRO_USD, since) as f64 / 1e6,
        unpriced_tokens: total(scope, UNPRICED_TOKENS, since).unsigned_abs(),
    }
}
