//! Support for Gemini CLI.

mod chat;
mod hook;
mod paths;
mod permissions;
mod settings;
mod temp_home;
mod text;

pub(super) use chat::{ChatDecoder, detect};
pub(super) use hook::GeminiCli;
pub(super) use paths::transcript_dirs;
