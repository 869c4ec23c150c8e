//! Support for Codex CLI.

mod hook;
mod paths;
mod rollout;
mod text;
mod trust;
mod usage;

pub(super) use hook::Codex;
pub(super) use paths::{sessions_dir, subagent_dir};
pub(super) use rollout::{RolloutDecoder, detect};
