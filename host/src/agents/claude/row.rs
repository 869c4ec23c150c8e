//! The rows of Claude Code's transcripts.

use fusebox_core::event::{Event, Fingerprint, Kind};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::usage::RawUsage;
use crate::agents::decode::RowKey;
use crate::agents::json::{Text, Time};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Row<'a> {
    pub(super) uuid: Option<String>,
    pub(super) timestamp: Time,
    pub(super) cwd: Option<String>,
    pub(super) git_branch: Option<String>,
    pub(super) entrypoint: Option<String>,
    agent_id: Option<String>,
    pub(super) is_sidechain: Option<bool>,
    pub(super) prompt_id: Option<String>,
    is_meta: Option<bool>,
    pub(super) is_compact_summary: Option<bool>,
    turn_origin: Value,
    origin: Value,
    forked_from: Value,
    pub(super) subtype: Option<String>,
    pub(super) compact_metadata: Value,
    #[serde(rename = "totalCostUSD")]
    pub(super) total_cost_usd: Option<f64>,
    pub(super) has_unknown_model_cost: Option<bool>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Message<'a> {
    pub(super) id: Option<String>,
    pub(super) model: Option<String>,
    pub(super) usage: Option<RawUsage>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        #[serde(default)]
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
        #[serde(default)]
        content: Text,
        is_error: Option<bool>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Attachment {
    /// The response to a request that the client made for itself, such as for a compaction.
    #[serde(rename = "came")]
    pub(super) response: Option<ModelResponse>,
    /// A prompt that arrived in the middle of a turn.
    #[serde(default)]
    pub(super) prompt: Text,
}

#[derive(Deserialize)]
pub(super) struct ModelResponse {
    pub(super) model: Option<String>,
    pub(super) usage: Option<RawUsage>,
}

impl Message<'_> {
    pub(super) fn blocks(&self) -> serde_json::Result<Vec<Block>> {
        match self.content.map(RawValue::get) {
            Some(list) if list.starts_with('[') => serde_json::from_str(list),
            Some(text) => Ok(vec![Block::Text { text: serde_json::from_str(text)? }]),
            None => Ok(Vec::new()),
        }
    }
}

impl Row<'_> {
    pub(super) fn event(&self, kind: Kind) -> Event {
        // Old versions keep subagents in the main file, without ids.
        let subagent = (self.is_sidechain == Some(true))
            .then(|| self.agent_id.clone().unwrap_or_else(|| "sidechain".to_owned()));
        Event::new(kind, self.timestamp.0).in_subagent(subagent)
    }

    pub(super) fn message(&self) -> serde_json::Result<Message<'_>> {
        self.message
            .map_or_else(|| Ok(Message::default()), |message| serde_json::from_str(message.get()))
    }

    /// Returns `None` for the many kinds of attachment that have other shapes.
    pub(super) fn attachment(&self) -> Option<Attachment> {
        serde_json::from_str(self.attachment?.get()).ok()
    }

    /// Returns the text of a user's row, unless the row has the results of calls.
    pub(super) fn prompt_text(&self) -> Option<String> {
        let mut texts = Vec::new();
        for block in self.message().ok()?.blocks().ok()? {
            match block {
                Block::Text { text } => texts.push(text),
                Block::ToolResult { .. } | Block::ToolUse { .. } => return None,
                Block::Other => {}
            }
        }
        Some(texts.join("\n"))
    }

    pub(super) fn is_scheduled(&self) -> bool {
        self.turn_origin == "scheduled"
    }

    /// Returns `true` if the row says that the user did not type it.
    pub(super) fn is_from_client(&self) -> bool {
        self.is_meta == Some(true)
            || self.is_scheduled()
            || self.origin.get("kind").is_some_and(|kind| kind != "human")
    }

    /// Returns `true` if the row says that it was copied from another session.
    pub(super) fn is_inherited(&self) -> bool {
        !self.forked_from.is_null()
    }

    /// All the rows of one reply share a key, because each of them has the reply's usage.
    pub(super) fn key(&self) -> Option<RowKey> {
        let id = self.message().ok()?.id.or_else(|| self.uuid.clone())?;
        Some(RowKey { id: Fingerprint::of(id), is_unique: true })
    }
}

pub(super) fn row_key(json: &[u8]) -> Option<RowKey> {
    serde_json::from_slice::<Row>(json).ok()?.key()
}
