//! Support for Claude Code.

mod format;
mod hook;
mod launch;
mod live_usage;
mod paths;
mod prompts;
mod results;
mod row;
mod settings;
mod text;
mod transcript;
mod usage;

pub(super) use hook::ClaudeCode;
