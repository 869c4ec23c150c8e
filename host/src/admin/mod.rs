//! What a user can do to sessions and projects. Every change is recorded in the journal.

mod access;
mod approvals;
mod checkpoints;
mod projects;
mod sessions;

pub(crate) use access::Admin;
#[cfg(feature = "server")]
pub(crate) use access::DecidedOnMachine;
pub(crate) use approvals::Span;
#[cfg(feature = "server")]
pub(crate) use approvals::UnknownCode;
pub(crate) use checkpoints::{CheckpointSelection, SessionHistory, UndoOutcome};
pub(crate) use sessions::{Pruned, RECENT};
