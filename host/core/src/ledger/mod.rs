//! Counters that sessions share, which are summed over a window of time.
//!
//! `docs/across-sessions.md` describes what policies can do with them.

mod counter;
mod shared;
mod spend;
mod updates;

pub(crate) use counter::Scope;
pub use counter::{Counter, Slot};
pub use shared::{Ledger, LedgerStore, Sharing};
pub(crate) use spend::{MICRO_USD, UNPRICED_TOKENS};
pub use spend::{SharedSpend, shared_spend, spend_of};
pub use updates::{CounterUpdate, Updates};
