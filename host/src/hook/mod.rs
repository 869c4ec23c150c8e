//! Handles one hook of an agent's client, from its payload to its reply.
//!
//! The decision is committed to the journal before the client is told what to do.

mod before_finish;
mod handler;
mod invocation;
mod membership;
mod parent;
mod preloader;
mod respond;
mod settings;
mod stage;
mod typed_approval;
mod unfinished;
mod watchdog;

pub(crate) use invocation::HookOptions;
pub(crate) use unfinished::FINISH_FLAG;
pub(crate) use watchdog::{finish_work, reply_to_usage_error, run};
