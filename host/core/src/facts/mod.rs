//! Computes the facts about an event, once for all policies. This module makes no decisions.
//!
//! The [`Analyzer`] needs only the event, and does the slow work. The [`Tracker`] adds the facts
//! that depend on earlier events, and never reads the disk.

mod analyzer;
mod checks;
mod credentials;
mod directories;
pub mod disk;
mod downloads;
mod earlier_switches;
mod edits;
mod git_history;
mod known_files;
mod masking;
mod mcp;
mod noise;
mod patch;
mod paths;
mod patterns;
mod plans;
mod prices;
mod shell;
mod test_side;
mod tools;
mod tracker;

pub use analyzer::Analyzer;
pub use credentials::redact;
pub(crate) use edits::MAX_EDIT_BYTES;
pub use paths::PathResolver;
pub(crate) use prices::Price;
pub use prices::Prices;
pub use test_side::TestSettings;
pub(crate) use tools::forget_large_edits;
pub use tracker::Tracker;
