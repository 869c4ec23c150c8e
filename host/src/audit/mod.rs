//! Verifies that a journal is unaltered, and that its events lead to its recorded decisions.

pub(crate) mod export;
mod grants;
mod hashes;
mod lifecycle;
pub(crate) mod log;
mod report;
mod run;
mod server;
mod source;
mod verify;

pub(crate) use report::AuditReport;
pub(crate) use run::audit;
pub(crate) use server::ServerSource;
#[cfg(feature = "server")]
pub(crate) use source::Overview;
pub(crate) use source::{AuditSource, JournalSource, Selection};
