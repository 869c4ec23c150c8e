//! Runs a recorded session through the policies, to show where it would have been stopped.

mod recordings;
mod run;
mod summary;

pub(crate) use recordings::{Recording, Recordings};
pub(crate) use run::replay;
pub(crate) use summary::{AfterHalt, FindingAtCall, ReplaySummary};
