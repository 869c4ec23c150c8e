//! Finds the files that may have changed, without reading any of them.

mod differences;
mod directory;
mod refresh;
mod tree;

pub(super) use differences::{Difference, EntryChange, Refreshed};
pub(super) use directory::{Omission, was_created_before};
pub(super) use refresh::Class;
pub(super) use tree::Snapshot;
