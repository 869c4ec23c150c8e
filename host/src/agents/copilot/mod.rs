//! Support for GitHub Copilot CLI.

mod format;
mod hook;
mod launch;
mod live;
mod paths;
mod payload;
mod settings;
mod tools;
mod transcript;
mod usage;

pub(super) use hook::CopilotCli;
