//! The command line, which parses arguments, runs a command and returns its exit code.

mod app;
mod approvals;
mod audit;
mod batch;
mod checkpoints;
mod control;
mod distribution;
mod exit;
mod explain;
#[cfg(feature = "server")]
mod fleet;
mod hook;
mod log;
mod options;
mod output;
mod parsers;
mod policy;
mod replay;
mod report;
mod run;
#[cfg(feature = "server")]
mod serve;
mod setup;
mod stats;
mod switch;
mod sync;
#[cfg(feature = "server")]
mod ui;

pub use app::main;
