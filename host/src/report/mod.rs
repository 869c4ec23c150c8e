//! Accounts of sessions, for people and for programs.

mod actions;
pub(crate) mod comparison;
pub(crate) mod explain;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod round_prompt;
pub(crate) mod session;
pub(crate) mod status;
pub(crate) mod terminal;
pub(crate) mod text;
pub(crate) mod timeline;
mod touched_tests;
