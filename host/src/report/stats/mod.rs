//! The totals of the journal: sessions, spend and interruptions.

mod model;
mod suggestion;
mod text;

pub(crate) use model::Stats;
