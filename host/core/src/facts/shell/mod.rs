//! Determines what a shell command would do, without running any of it.
//!
//! The analysis follows every branch, so it reports all the effects that the command *may* have.
//! Anything that it cannot determine becomes an opaque effect.

mod analysis;
mod assignments;
mod context;
mod dry_run;
mod execute;
mod expand;
mod invocation;
mod limits;
mod names;
mod options;
mod powershell;
mod programs;
mod state;
mod stream;
#[cfg(test)]
mod tests;
mod variables;
mod walk;
mod word;

pub(super) use analysis::analyze;
pub(super) use context::{is_switch, stored_settings};
pub(super) use limits::MAX_FILES;
pub(super) use powershell::translate as translate_powershell;
pub(super) use programs::is_test_runner;
