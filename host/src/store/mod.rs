//! What the journal stores about sessions and projects, and the transaction that changes a session.
//!
//! The JSON of these types is a released format, which `docs/journal.md` describes.

mod launch;
mod outbox;
mod project;
mod record;
pub(crate) mod run;
mod session;
mod snapshot;
mod txn;

pub(crate) use launch::AgentLaunch;
pub(crate) use outbox::{Outbox, Remedies};
pub(crate) use project::{
    PermanentApproval, Project, Trusted, is_project_stopped, is_required, permanent_approvals,
};
pub(crate) use record::Record;
pub(crate) use session::SessionRecord;
pub(crate) use snapshot::{ConfigSnapshot, HOST_VERSION};
pub(crate) use txn::SessionTxn;
