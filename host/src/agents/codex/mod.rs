//! Codex CLI.

mod hook;
mod rollout;
mod trust;

use std::env;
use std::path::{Path, PathBuf};

use fusebox_core::event::Tokens;
pub(super) use hook::Codex;
pub(super) use rollout::{ROW_TYPES, Rollout, identity};
use serde::Deserialize;

use super::json::or_default;

fn config_folder(home: &Path) -> PathBuf {
    env::var_os("CODEX_HOME").map_or_else(|| home.join(".codex"), PathBuf::from)
}

pub(super) fn sessions_folder(home: &Path) -> PathBuf {
    config_folder(home).join("sessions")
}

/// The root of `sessions/YEAR/MONTH/DAY`. A subagent may start on a later day than its session.
pub(super) fn sessions_folder_of(day: &Path) -> Option<&Path> {
    day.ancestors().nth(3).filter(|root| root.ends_with("sessions"))
}

/// The input includes what is cached, and the output includes reasoning.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "they are Codex's names")]
struct RawUsage {
    #[serde(deserialize_with = "or_default")]
    input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    cached_input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    cache_write_input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    output_tokens: u64,
}

impl RawUsage {
    fn tokens(self) -> Tokens {
        Tokens::from_prompt(
            self.input_tokens,
            self.cached_input_tokens,
            self.cache_write_input_tokens,
            self.output_tokens,
        )
    }
}
