//! Storage for sessions and their history, in SQLite or PostgreSQL.

mod blobs;
mod chain;
mod connection;
mod database;
mod key;
mod ledger;
mod listing;
mod log;
mod migrations;
mod policy_states;
#[cfg(feature = "server")]
mod postgres;
mod projects;
#[cfg(feature = "server")]
mod receipts;
mod sessions;
mod sqlite;
mod totals;

pub(crate) use chain::{Chain, ChainHead, Link, SessionLifecycle};
pub(crate) use connection::{Journal, Transaction};
pub(crate) use database::SessionLock;
pub(crate) use key::SessionKey;
pub(crate) use listing::Activity;
#[cfg(feature = "server")]
pub(crate) use listing::SessionOrder;
pub(crate) use log::{LogAction, LogEntry, LogFilter};
pub(crate) use sessions::{SessionRow, SessionSummary};
pub(crate) use totals::{Selection, Spend, SpendKey};
