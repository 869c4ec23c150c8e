//! The report of one session in the journal: what happened, and why it stopped.

mod actions;
mod builder;
mod load;
mod model;

pub(crate) use actions::ActionEntry;
pub(crate) use builder::ReportBuilder;
pub(crate) use model::{Round, SessionOutcome, SessionReport};
