//! Support for OpenCode.

mod database;
mod format;
mod hook;
mod launch;
mod managed;
mod part;
mod paths;
mod transcript;

pub(super) use hook::OpenCode;
