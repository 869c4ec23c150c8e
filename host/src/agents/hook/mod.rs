//! The parts of the hook protocol that the clients share.

mod context;
mod definition;
mod output;
mod payload;
mod reply;
mod tail;

pub(crate) use context::{ClientStates, HookContext};
pub(crate) use definition::{Hook, HookPhase};
pub(super) use output::HookOutput;
pub(super) use payload::derive_call_id;
pub(crate) use payload::{MAX_PAYLOAD_BYTES, Payload};
pub(crate) use reply::{FINISH_REFUSAL_PREFIX, Objection, Reply, SIGNATURE};
pub(crate) use tail::Cursors;
pub(super) use tail::{Transcript, find_last_row, read_tail};
