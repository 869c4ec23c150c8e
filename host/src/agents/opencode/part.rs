//! Interprets the parts of OpenCode's messages, which its events and its transcripts share.

use fusebox_core::event::{Outcome, Prompt, ResultTag, Tokens, ToolResult, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::agents::hook::{FINISH_REFUSAL_PREFIX, SIGNATURE};
use crate::agents::json::or_default;

/// The starts of the errors for calls that the user or the client's own rules refused.
const REFUSALS: &[&str] =
    &[SIGNATURE, "The user rejected permission", "The user has specified a rule"];
const ABORTED: &str = "Tool execution aborted";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Part {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) text: String,
    synthetic: bool,
    pub(super) tool: String,
    #[serde(rename = "callID")]
    pub(super) call_id: String,
    pub(super) state: CallState,
    /// Whether the client started a compaction by itself.
    pub(super) auto: bool,
    tokens: RawTokens,
    cost: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CallState {
    status: String,
    pub(super) input: Value,
    #[serde(deserialize_with = "or_default")]
    output: String,
    error: String,
    metadata: Value,
    pub(super) time: Times,
}

/// Times in milliseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Times {
    #[serde(alias = "created")]
    pub(super) start: Option<i64>,
    #[serde(alias = "completed")]
    pub(super) end: Option<i64>,
}

/// The input tokens do not include the cache, and the output tokens do not include reasoning.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawTokens {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: CacheTokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheTokens {
    read: u64,
    write: u64,
}

impl Part {
    /// Returns the usage in a `step-finish` part.
    pub(super) fn usage(&self, model: Option<String>) -> Usage {
        let RawTokens { input, output, reasoning, ref cache } = self.tokens;
        let tokens = Tokens::new(input, cache.read, cache.write, output.saturating_add(reasoning));
        // The client reports no cost for a subscription, or for a model whose price it does not know.
        Usage::new(model, tokens).with_cost(self.cost.filter(|&cost| cost > 0.0))
    }
}

impl CallState {
    /// Removes the text that the plugin added to a recorded result.
    pub(super) fn remove_remedy(&mut self) {
        if let Some(start) = self.output.rfind(&format!("\n\n{SIGNATURE}: ")) {
            self.output.truncate(start);
        }
    }

    /// Returns `None` if the call has not ended.
    pub(super) fn result(&self, id: &str) -> Option<ToolResult> {
        let result = match (self.status.as_str(), self.metadata.get("exit")) {
            ("completed", None) => ToolResult::new(id, Outcome::Succeeded, &self.output),
            ("completed", Some(code)) => {
                match code.as_i64().and_then(|code| code.try_into().ok()) {
                    Some(code) => ToolResult::exited(id, code, &self.output),
                    // The command was killed, as it is after its timeout.
                    None => ToolResult::new(id, Outcome::Failed, &self.output)
                        .tagged(ResultTag::Truncated),
                }
            }
            ("error", _) if REFUSALS.iter().any(|start| self.error.starts_with(start)) => {
                ToolResult::new(id, Outcome::Denied, &self.error)
            }
            ("error", _) if self.error == ABORTED => {
                ToolResult::new(id, Outcome::Interrupted, &self.error)
            }
            ("error", _) => ToolResult::new(id, Outcome::Failed, &self.error),
            _ => return None,
        };
        Some(
            result.tagged_if(
                self.metadata.get("truncated") == Some(&true.into()),
                ResultTag::Truncated,
            ),
        )
    }
}

/// Returns the prompt in a user's message. The client marks the text that it adds as synthetic.
pub(super) fn prompt(parts: &[Part]) -> Prompt {
    let typed = join_text(parts.iter().filter(|part| !part.synthetic));
    if typed.trim().is_empty() {
        return Prompt::new(join_text(parts), true);
    }
    let is_finish_refusal = typed.starts_with(FINISH_REFUSAL_PREFIX);
    // `opencode run` puts quotes around an argument that has spaces.
    let unquoted = typed.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    Prompt::new(unquoted.unwrap_or(&typed), is_finish_refusal)
}

pub(super) fn join_text<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let texts = parts.into_iter().filter(|part| part.kind == "text").map(|part| part.text.as_str());
    texts.collect::<Vec<_>>().join("\n")
}
