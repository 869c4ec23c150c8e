//! The token counts that Codex writes in payloads and rollouts.

use fusebox_core::event::Tokens;
use serde::Deserialize;

use crate::agents::json::or_default;

/// The input tokens include the cached tokens, and the output tokens include reasoning.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "the names are the keys in Codex's JSON")]
pub(super) struct RawUsage {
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
    pub(super) fn tokens(self) -> Tokens {
        Tokens::from_prompt(
            self.input_tokens,
            self.cached_input_tokens,
            self.cache_write_input_tokens,
            self.output_tokens,
        )
    }
}
