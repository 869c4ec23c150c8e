//! Runs an agent in rounds, until the check passes or the session is halted.

mod agent;
mod check;
mod hook_monitor;
mod options;
mod run_monitor;
mod run_session;
mod state_file;
mod supervisor;

pub(crate) use options::RunOptions;
pub(crate) use supervisor::Supervisor;
