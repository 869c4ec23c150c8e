//! What the journal stores about sessions and projects, and the transaction that changes a session.
//!
//! The JSON of these types is a released format, which `docs/journal.md` describes.

mod call_text;
mod index;
mod launch;
mod new_findings;
mod outbox;
mod project;
mod record;
pub(crate) mod run;
mod save;
mod session;
mod snapshot;
mod txn;

pub(crate) use call_text::full_text;
pub(crate) use index::SessionIndex;
pub(crate) use launch::AgentLaunch;
pub(crate) use new_findings::NewFindings;
pub(crate) use outbox::{Outbox, Remedies};
pub(crate) use project::{
    PermanentApproval, Project, Trusted, is_project_stopped, is_required, permanent_approvals,
};
pub(crate) use record::Record;
pub(crate) use save::{index_earlier_records, save};
pub(crate) use session::SessionRecord;
pub(crate) use snapshot::{ConfigSnapshot, HOST_VERSION, PolicySnapshot};
pub(crate) use txn::SessionTxn;
