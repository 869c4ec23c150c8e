//! What a user can do to sessions and projects. Every change is recorded in the journal.

mod access;
mod approvals;
mod bypass;
mod checkpoints;
mod projects;
mod retention;
mod sessions;

#[cfg(feature = "server")]
pub(crate) use access::DecidedOnMachine;
pub(crate) use access::{Admin, CalledByAgent};
pub(crate) use approvals::Span;
#[cfg(feature = "server")]
pub(crate) use approvals::UnknownCode;
pub(crate) use bypass::Bypass;
pub(crate) use checkpoints::{CheckpointSelection, SessionHistory, UndoOutcome};
pub(crate) use retention::Pruned;
pub(crate) use sessions::RECENT;
