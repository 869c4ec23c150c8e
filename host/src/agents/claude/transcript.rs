//! Decodes Claude Code's transcripts.
//!
//! A reply is written as one row for each of its blocks, and every row has the reply's usage so
//! far. Tools start while the reply is still streaming, so their results may appear between those
//! rows.

use fusebox_core::event::{
    Compaction, Event, FinishAttempt, Kind, ModelReply, Prompt, SessionEnd, SessionStart, Tokens,
    ToolCall, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::text::{INTERRUPTED, is_synthetic, parse_tool_result};
use crate::agents::decode::{Decoder, Fields, IdMap, ResumableDecoder, TranscriptIds};
use crate::agents::json::{Text, Time, or_default, row_type};

const ROW_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "cost-state"];
/// The model of a message that the client wrote itself, such as an error from the API.
const SYNTHETIC_MODEL: &str = "<synthetic>";

/// The number of recent replies to which a late row may belong.
const MESSAGES_IN_FLIGHT: usize = 4;

/// Returns the transcript's ids if Claude Code wrote this record.
pub(in crate::agents) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    let is_match = ROW_TYPES.contains(&fields.text("type").as_str())
        && (fields.has(&["sessionId"]) || fields.has(&["message"]));
    is_match.then(|| TranscriptIds {
        session: fields.get("sessionId"),
        subagent: fields.get("agentId").filter(|_| fields.get("isSidechain") == Some(true)),
    })
}

/// The names in JSON are part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::agents) struct TranscriptDecoder {
    has_started: bool,
    /// The usage that has been counted for each message.
    counted: IdMap<RawUsage>,
    /// The ids of calls, results and prompts, which a resumed session may write again.
    seen: IdMap<()>,
    /// The id, event and calls of a reply, which are buffered until its last row.
    #[serde(skip)]
    pending: Option<(String, Event, Vec<Event>)>,
    /// The finish attempt for the last reply. It is dropped if a later row calls a tool.
    #[serde(skip)]
    pending_finish: Option<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row<'a> {
    uuid: Option<String>,
    timestamp: Time,
    cwd: Option<String>,
    agent_id: Option<String>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    subtype: Option<String>,
    compact_metadata: Value,
    #[serde(rename = "totalCostUSD")]
    total_cost_usd: Option<f64>,
    has_unknown_model_cost: Option<bool>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    id: Option<String>,
    model: Option<String>,
    usage: Option<RawUsage>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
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

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
struct RawUsage {
    #[serde(deserialize_with = "or_default")]
    input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    cache_read_input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    cache_creation_input_tokens: u64,
    #[serde(deserialize_with = "or_default")]
    output_tokens: u64,
    #[serde(deserialize_with = "or_default", skip_serializing)]
    cache_creation: CacheCreation,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct CacheCreation {
    #[serde(deserialize_with = "or_default")]
    ephemeral_1h_input_tokens: u64,
}

/// A request that the client made for itself, such as for a compaction.
#[derive(Deserialize)]
struct ModelCall {
    #[serde(rename = "came")]
    response: Option<ModelCallResponse>,
}

#[derive(Deserialize)]
struct ModelCallResponse {
    model: Option<String>,
    usage: Option<RawUsage>,
}

impl RawUsage {
    fn tokens(self) -> Tokens {
        Tokens::new(
            self.input_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.output_tokens,
        )
    }

    fn usage(self, model: Option<String>) -> Usage {
        let mut usage = Usage::new(model, self.tokens());
        usage.cache_write_1h = self.cache_creation.ephemeral_1h_input_tokens;
        usage
    }
}

impl Message<'_> {
    fn blocks(&self) -> serde_json::Result<Vec<Block>> {
        match self.content.map(RawValue::get) {
            Some(list) if list.starts_with('[') => serde_json::from_str(list),
            Some(text) => Ok(vec![Block::Text { text: serde_json::from_str(text)? }]),
            None => Ok(Vec::new()),
        }
    }
}

impl Row<'_> {
    fn event(&self, kind: Kind) -> Event {
        // Old versions keep subagents in the main file, without ids.
        let subagent = (self.is_sidechain == Some(true))
            .then(|| self.agent_id.clone().unwrap_or_else(|| "sidechain".to_owned()));
        Event::new(kind, self.timestamp.0).in_subagent(subagent)
    }

    fn message(&self) -> serde_json::Result<Message<'_>> {
        self.message
            .map_or_else(|| Ok(Message::default()), |message| serde_json::from_str(message.get()))
    }
}

impl Decoder for TranscriptDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        let row_type = row_type(json)?;
        if !ROW_TYPES.contains(&row_type.as_str()) {
            return Ok(());
        }
        let row: Row = serde_json::from_slice(json)?;
        if !std::mem::replace(&mut self.has_started, true) {
            events
                .push(row.event(Kind::SessionStart(SessionStart::new("claude", row.cwd.clone()))));
        }
        match (row_type.as_str(), row.subtype.as_deref()) {
            ("assistant", _) => self.decode_assistant(&row, events)?,
            ("user", _) => self.decode_user(&row, events)?,
            ("system", Some("compact_boundary")) => {
                self.flush_reply(events);
                let manual =
                    row.compact_metadata.get("trigger").is_some_and(|trigger| trigger == "manual");
                events.push(row.event(Kind::Compaction(Compaction::new(manual))));
            }
            ("system", Some("stop_hook_summary")) => self.finish(events),
            ("attachment", _) => {
                let call = row.attachment.and_then(|attachment| {
                    serde_json::from_str::<ModelCall>(attachment.get()).ok()
                });
                if let Some(ModelCallResponse { model, usage: Some(raw_usage) }) =
                    call.and_then(|call| call.response)
                {
                    events.push(row.event(Kind::Usage(raw_usage.usage(model))));
                }
            }
            ("cost-state", _) => {
                self.finish(events);
                let cost_usd =
                    row.total_cost_usd.filter(|_| row.has_unknown_model_cost != Some(true));
                let total = cost_usd.map(|_| Usage::default().with_cost(cost_usd));
                events.push(row.event(Kind::SessionEnd(SessionEnd::new(total))));
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, events: &mut Vec<Event>) {
        self.flush_reply(events);
        events.extend(self.pending_finish.take());
    }
}

impl ResumableDecoder for TranscriptDecoder {
    fn pause(&mut self, events: &mut Vec<Event>) {
        self.flush_reply(events);
        self.counted.keep_last(MESSAGES_IN_FLIGHT);
        self.seen.keep_last(0);
    }
}

impl TranscriptDecoder {
    fn decode_assistant(&mut self, row: &Row, events: &mut Vec<Event>) -> serde_json::Result<()> {
        let message = row.message()?;
        let blocks = message.blocks()?;
        if message.model.as_deref() == Some(SYNTHETIC_MODEL) {
            return Ok(());
        }
        let id = message.id.as_ref().or(row.uuid.as_ref()).cloned().unwrap_or_default();
        if id.is_empty() || self.pending.as_ref().is_none_or(|(pending, ..)| *pending != id) {
            self.flush_reply(events);
            let is_new = id.is_empty() || self.counted.entry(&id).1;
            let kind = if is_new {
                Kind::ModelReply(ModelReply::default())
            } else {
                Kind::Usage(Usage::default())
            };
            self.pending = Some((id.clone(), row.event(kind), Vec::new()));
        }
        let Some((_, reply, calls)) = &mut self.pending else { return Ok(()) };

        if let Some(raw_usage) = message.usage {
            let (counted, _) = self.counted.entry(&id);
            match &mut reply.kind {
                Kind::ModelReply(reply) => {
                    (reply.usage, *counted) = (Some(raw_usage.usage(message.model)), raw_usage)
                }
                // The reply has already been emitted, so only the increase is counted.
                Kind::Usage(late) if raw_usage.tokens().total() > counted.tokens().total() => {
                    *late = Usage::new(
                        message.model,
                        late.tokens + (raw_usage.tokens() - counted.tokens()),
                    );
                    *counted = raw_usage;
                }
                _ => {}
            }
        }
        for block in blocks {
            match (block, &mut reply.kind) {
                (Block::Text { text }, Kind::ModelReply(reply)) => reply.text.push_str(&text),
                (Block::ToolUse { id, name, input }, _) if self.seen.insert(&id) => {
                    calls.push(row.event(Kind::ToolCall(
                        ToolCall::new(id, name, input).in_directory(row.cwd.clone()),
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn decode_user(&mut self, row: &Row, events: &mut Vec<Event>) -> serde_json::Result<()> {
        self.flush_reply(events);
        let mut texts = Vec::new();
        let mut has_results = false;
        for block in row.message()?.blocks()? {
            match block {
                Block::ToolResult { tool_use_id, content, is_error } => {
                    has_results = true;
                    if self.seen.insert(&format!("result {tool_use_id}")) {
                        events.push(row.event(Kind::ToolResult(parse_tool_result(
                            &tool_use_id,
                            &content.0,
                            is_error == Some(true),
                        ))));
                    }
                }
                Block::Text { text } => texts.push(text),
                _ => {}
            }
        }
        let text = texts.join("\n");
        if text.starts_with(INTERRUPTED) {
            self.pending_finish = None;
            events.push(row.event(Kind::Interrupt));
        } else if !has_results
            && row.is_compact_summary != Some(true)
            && row.uuid.as_ref().is_none_or(|uuid| self.seen.insert(uuid))
        {
            if row.is_sidechain != Some(true) {
                events.extend(self.pending_finish.take());
            }
            let synthetic = row.is_meta == Some(true) || is_synthetic(&text);
            events.push(row.event(Kind::Prompt(Prompt::new(text, synthetic))));
        }
        Ok(())
    }

    /// Emits the buffered reply, followed by its calls.
    fn flush_reply(&mut self, events: &mut Vec<Event>) {
        let Some((_, mut event, calls)) = self.pending.take() else { return };
        if let Kind::ModelReply(reply) = &mut event.kind {
            reply.tool_calls = calls.len().try_into().unwrap_or(u32::MAX);
        }
        if event.subagent.is_none() && !calls.is_empty() {
            self.pending_finish = None;
        } else if event.subagent.is_none() && matches!(event.kind, Kind::ModelReply(_)) {
            let finish = FinishAttempt::new(event.text(), Vec::new());
            self.pending_finish = Some(event.sibling(Kind::FinishAttempt(finish)));
        }
        if !matches!(&event.kind, Kind::Usage(late) if late.tokens.total() == 0) {
            events.push(event);
        }
        events.extend(calls);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::hook::Cursors;

    #[test]
    fn cursor_is_stored_in_the_released_format() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{\"type\":\"system\"}\n").unwrap();
        let mut cursors = Cursors::default();
        cursors.read_new_events::<TranscriptDecoder>(file.path(), |_| true).unwrap();
        let stored = serde_json::to_string(&cursors).unwrap();
        let empty = r#"{"entries":{},"count":0}"#;
        let decoder = format!(r#"{{"has_started":true,"counted":{empty},"seen":{empty}}}"#);
        assert!(stored.ends_with(&format!(r#"":{{"offset":18,"decoder":{decoder}}}}}"#)));
    }
}
