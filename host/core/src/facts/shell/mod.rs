//! Determines what a shell command would do, without running any of it.
//!
//! The analysis follows every branch, so it reports all the effects that the command *may* have.
//! Anything that it cannot determine becomes an opaque effect.

mod analysis;
mod assignments;
mod conditions;
mod context;
mod dry_run;
mod execute;
mod expand;
mod flow;
mod invocation;
mod knowledge;
mod limits;
mod names;
mod options;
mod powershell;
mod programs;
mod source;
pub(super) mod sql;
mod state;
mod stream;
#[cfg(test)]
mod tests;
mod variables;
mod walk;
mod word;

pub(super) use analysis::analyze;
pub(super) use context::{is_switch, stored_settings};
pub(super) use knowledge::{DataChange, is_test_runner};
pub(super) use limits::MAX_FILES;
pub(super) use powershell::translate as translate_powershell;
