//! Evaluates events outside a live session, to show what the policies would have decided.

mod changed_tests;
mod compaction;
mod comparison;
mod explanation;
mod recordings;
mod run;
mod summary;
mod time_order;

pub(crate) use changed_tests::changed_tests;
pub(crate) use compaction::METHOD as COMPACTION_METHOD;
pub(crate) use comparison::Comparison;
pub(crate) use explanation::{ExplainedFinding, Explanation, PolicyFindings};
pub(crate) use recordings::{Recording, Recordings};
pub(crate) use run::replay;
pub(crate) use summary::{AfterHalt, FindingAtCall, ReplaySummary};
pub(crate) use time_order::{Replayed, replay_in_time_order};
