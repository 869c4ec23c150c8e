//! What the journal stores about sessions and projects, and the transaction that changes a session.
//!
//! The JSON of these types is a released format, which `docs/journal.md` describes.

mod call_text;
#[cfg(feature = "server")]
mod collected;
mod index;
mod launch;
mod machine;
mod new_findings;
mod outbox;
mod project;
#[cfg(feature = "server")]
mod question;
mod record;
pub(crate) mod run;
mod save;
mod session;
mod snapshot;
mod txn;
mod upload_state;

pub(crate) use call_text::{full_text, question_text};
#[cfg(feature = "server")]
pub(crate) use collected::CollectedSession;
pub(crate) use index::SessionIndex;
pub(crate) use launch::AgentLaunch;
pub(crate) use machine::Flag;
#[cfg(feature = "server")]
pub(crate) use machine::{FlagKind, MachineState, Suspension};
pub(crate) use new_findings::NewFindings;
pub(crate) use outbox::{Outbox, Remedies};
pub(crate) use project::{
    PermanentApproval, Pin, Project, Trusted, is_project_stopped, permanent_approvals,
};
#[cfg(feature = "server")]
pub(crate) use question::Question;
pub(crate) use record::Record;
pub(crate) use save::{index_earlier_records, save};
pub(crate) use session::SessionRecord;
pub(crate) use snapshot::{ConfigSnapshot, HOST_VERSION, PolicySnapshot};
pub(crate) use txn::SessionTxn;
pub(crate) use upload_state::UploadState;
