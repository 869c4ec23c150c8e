//! Interprets pi's messages, which its events and its transcripts share.

use fusebox_core::event::{ModelReply, Outcome, ResultTag, Tokens, ToolCall, ToolResult, Usage};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::agents::hook::SIGNATURE;
use crate::agents::json::Text;

const EXITED: &str = "Command exited with code ";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Message {
    pub(super) role: String,
    pub(super) stop_reason: String,
    content: Value,
    model: Option<String>,
    usage: Option<RawUsage>,
    pub(super) tool_call_id: String,
    pub(super) tool_name: String,
    is_error: bool,
    details: Value,
}

/// The input tokens do not include the cache.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawUsage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    cost: Value,
}

impl RawUsage {
    /// Returns `None` for a request that was never sent.
    pub(super) fn to_usage(&self, model: Option<String>) -> Option<Usage> {
        let tokens = Tokens::new(self.input, self.cache_read, self.cache_write, self.output);
        // The client reports no cost for a model whose price it does not know.
        let cost = self.cost.get("total").and_then(Value::as_f64).filter(|&cost| cost > 0.0);
        (tokens.total() > 0).then(|| Usage::new(model, tokens).with_cost(cost))
    }
}

impl Message {
    pub(super) fn text(&self) -> String {
        Text::deserialize(&self.content).unwrap_or_default().0
    }

    /// Removes the part that the extension added to a recorded result.
    pub(super) fn remove_remedy(&mut self) {
        let is_remedy = |part: &mut Value| {
            part.get("text").and_then(Value::as_str).is_some_and(|text| text.starts_with(SIGNATURE))
        };
        if let Some(parts) = self.content.as_array_mut().filter(|parts| parts.len() > 1) {
            parts.pop_if(is_remedy);
        }
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = ToolCall> {
        let parts = self.content.as_array().into_iter().flatten();
        parts.filter(|part| part.get("type").is_some_and(|kind| kind == "toolCall")).filter_map(
            |part| {
                let input = standard_input(part.get("arguments")?.clone());
                Some(ToolCall::new(part.get("id")?.as_str()?, part.get("name")?.as_str()?, input))
            },
        )
    }

    /// Returns `None` if the request failed before the model had done any work.
    pub(super) fn reply(&self) -> Option<ModelReply> {
        let usage = self.usage.as_ref().and_then(|usage| usage.to_usage(self.model.clone()));
        let has_failed = ["aborted", "error"].contains(&self.stop_reason.as_str());
        let calls = self.calls().count().try_into().unwrap_or(u32::MAX);
        (usage.is_some() || !has_failed).then(|| ModelReply::new(self.text(), calls, usage))
    }

    pub(super) fn result(&self, id: &str, tool: &str) -> ToolResult {
        let text = self.text();
        let exit = text
            .rsplit_once(EXITED)
            .and_then(|(output, rest)| Some((rest.trim_end().parse().ok()?, output.trim_end())));
        let result = match (self.is_error, exit) {
            (false, _) if tool == "bash" => ToolResult::exited(id, 0, text),
            (false, _) => ToolResult::new(id, Outcome::Succeeded, text),
            (true, Some((code, output))) => ToolResult::exited(id, code, output),
            (true, None) if text.starts_with(SIGNATURE) => {
                ToolResult::new(id, Outcome::Denied, text)
            }
            (true, None) if text.ends_with(" aborted") => {
                ToolResult::new(id, Outcome::Interrupted, text)
            }
            (true, None) => ToolResult::new(id, Outcome::Failed, text),
        };
        result.tagged_if(
            self.details.pointer("/truncation/truncated") == Some(&true.into()),
            ResultTag::Truncated,
        )
    }
}

/// Gives a path its plain form. pi ignores an `@` at its start, and also accepts a file URL.
pub(super) fn standard_input(mut input: Value) -> Value {
    if let Some(Value::String(path)) = input.get_mut("path") {
        let plain = path.strip_prefix('@').unwrap_or(path);
        *path = match plain.strip_prefix("file://") {
            Some(url) => {
                let encoded = url.strip_prefix("localhost").unwrap_or(url).split(['?', '#']).next();
                percent_decode_str(encoded.unwrap_or_default()).decode_utf8_lossy().into_owned()
            }
            None => plain.to_owned(),
        };
    }
    input
}
