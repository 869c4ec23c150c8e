//! Accounts of sessions, for people and for programs.

pub(crate) mod explain;
pub(crate) mod replay;
pub(crate) mod status;
pub(crate) mod style;
pub(crate) mod terminal;
