//! Support for Gemini CLI.

mod chat;
mod format;
mod hook;
mod paths;
mod permissions;
mod settings;
mod temp_home;
mod text;

pub(super) use hook::GeminiCli;
