//! The usage of one request, as Copilot CLI's transcript records it.

use fusebox_core::event::{Tokens, Usage};
use serde::Deserialize;

pub(super) const ROW_TYPE: &str = "session.usage_record";

/// The input tokens include cache reads and writes. The row's `cost` is not in dollars.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawUsage {
    model: Option<String>,
    input_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    output_tokens: Option<u64>,
    max_prompt_tokens: Option<u64>,
}

impl From<RawUsage> for Usage {
    fn from(raw: RawUsage) -> Self {
        let tokens = Tokens::from_prompt(
            raw.input_tokens.unwrap_or(0),
            raw.cache_read_tokens.unwrap_or(0),
            raw.cache_write_tokens.unwrap_or(0),
            raw.output_tokens.unwrap_or(0),
        );
        Self::new(raw.model, tokens).with_context_window(raw.max_prompt_tokens)
    }
}
