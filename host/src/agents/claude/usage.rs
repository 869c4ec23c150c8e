//! The token counts that Claude Code writes in transcripts.

use fusebox_core::event::{Tokens, Usage};
use serde::{Deserialize, Serialize};

use crate::agents::json::or_default;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RawUsage {
    #[serde(flatten)]
    pub(super) counts: TokenCounts,
    #[serde(deserialize_with = "or_default")]
    cache_creation: CacheCreation,
    speed: Option<String>,
    inference_geo: Option<String>,
    /// The requests that made up the reply. Those to an advisor are not in the other counts.
    #[serde(deserialize_with = "or_default")]
    iterations: Vec<Self>,
    #[serde(rename = "type")]
    iteration_type: Option<String>,
    model: Option<String>,
}

/// The names in JSON are also part of the journal's format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "the names are the keys in Claude Code's JSON")]
pub(super) struct TokenCounts {
    #[serde(deserialize_with = "or_default")]
    input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    cache_read_input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    cache_creation_input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    output_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCreation {
    #[serde(deserialize_with = "or_default")]
    ephemeral_1h_input_tokens: u64,
}

impl TokenCounts {
    pub(super) fn tokens(self) -> Tokens {
        Tokens::new(
            self.input_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.output_tokens,
        )
    }
}

impl RawUsage {
    pub(super) fn usage(&self, model: Option<String>) -> Usage {
        let mut usage = Usage::new(model, self.counts.tokens());
        usage.cache_write_1h = self.cache_creation.ephemeral_1h_input_tokens;
        usage.fast = self.speed.as_deref() == Some("fast");
        usage.regional = self.inference_geo.as_deref() == Some("us");
        usage
    }

    /// Returns the usage of each request to an advisor, which has its own model.
    pub(super) fn advisor_usage(&self) -> impl Iterator<Item = Usage> {
        self.iterations
            .iter()
            .filter(|iteration| iteration.iteration_type.as_deref() == Some("advisor_message"))
            .map(|iteration| iteration.usage(iteration.model.clone()))
    }
}
