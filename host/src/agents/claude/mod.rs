//! Support for Claude Code.

mod hook;
mod paths;
mod text;
mod transcript;

pub(super) use hook::ClaudeCode;
pub(super) use paths::{subagent_dirs, transcript_dirs};
pub(super) use transcript::{TranscriptDecoder, detect};
