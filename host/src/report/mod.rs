//! Accounts of sessions, for people and for programs.

mod actions;
pub(crate) mod briefing;
pub(crate) mod comparison;
pub(crate) mod explain;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod recordings;
pub(crate) mod replay;
pub(crate) mod status;
pub(crate) mod story;
pub(crate) mod story_text;
pub(crate) mod style;
pub(crate) mod terminal;
pub(crate) mod timeline;
mod touched_tests;
