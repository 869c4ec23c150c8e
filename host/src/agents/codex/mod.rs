//! Support for Codex CLI.

mod app_server;
mod code_mode;
mod format;
mod hook;
mod launch;
mod live;
mod paths;
mod rollout;
mod row;
mod script;
mod settings;
mod text;
mod trust;
mod usage;

pub(super) use hook::Codex;
