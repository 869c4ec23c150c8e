//! Support for Claude Code.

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
pub(super) use paths::{subagent_dirs, transcript_dirs};
pub(super) use row::row_key;
pub(super) use transcript::{TranscriptDecoder, detect};
