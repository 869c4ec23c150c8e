//! Storage for sessions and their history, in SQLite or PostgreSQL.

mod blobs;
mod chain;
mod connection;
#[cfg(feature = "server")]
mod connector;
mod database;
#[cfg(feature = "server")]
mod deliveries;
#[cfg(feature = "server")]
mod exceptions;
#[cfg(feature = "server")]
mod group_commit;
mod inbox;
mod key;
mod ledger;
mod listing;
mod log;
#[cfg(feature = "server")]
mod machines;
mod migrations;
mod policy_states;
#[cfg(feature = "server")]
mod postgres;
#[cfg(feature = "server")]
mod postgres_url;
mod projects;
#[cfg(feature = "server")]
mod receipts;
mod sessions;
mod sqlite;
mod totals;
mod uploads;
#[cfg(feature = "server")]
mod wal_checkpointer;

pub(crate) use chain::{Chain, ChainHead, Link, LinkHeader, SessionLifecycle};
pub(crate) use connection::{Journal, Transaction};
#[cfg(feature = "server")]
pub(crate) use connector::Connector;
pub(crate) use database::SessionLock;
#[cfg(feature = "server")]
pub(crate) use deliveries::{Delivery, Destination};
pub(crate) use key::SessionKey;
pub(crate) use listing::Activity;
#[cfg(feature = "server")]
pub(crate) use listing::{SessionOrder, SessionScope};
pub(crate) use log::{LogAction, LogEntry, LogFilter};
#[cfg(feature = "server")]
pub(crate) use machines::{Credential, SourceRow, SourceSummary, Uploader};
pub(crate) use sessions::{SessionRow, SessionSummary};
pub(crate) use totals::{Selection, Spend, SpendKey};
pub(crate) use uploads::{StoredRecord, TeamSpend};
