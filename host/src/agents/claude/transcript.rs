//! Claude Code's transcripts.
//!
//! One reply is written as a row for each of its blocks, all with the reply's usage so far. Tools
//! start while it still streams, so their results may come between those rows.

use fusebox_core::event::{
    Compaction, Event, FinishAttempt, Kind, ModelReply, Prompt, SessionEnd, SessionStart, Tokens,
    ToolCall, Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{INTERRUPTED, is_made_up, tool_result};
use crate::agents::json::{Text, Time, or_default, row_type};
use crate::agents::transcript::{Decoder, Seen};

pub(crate) const ROW_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "cost-state"];
/// The model of a message that the client wrote itself, such as an error from the API.
const NO_MODEL: &str = "<synthetic>";

/// How many replies back a late row may belong.
const MESSAGES_IN_FLIGHT: usize = 4;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Transcript {
    has_started: bool,
    /// The usage that has been counted for each message.
    counted: Seen<RawUsage>,
    /// Calls, results and prompts, which a resumed session may write again.
    seen: Seen<()>,
    /// A reply and its calls, held back until its last row.
    #[serde(skip)]
    held: Option<(String, Event, Vec<Event>)>,
    /// The finish attempt that the last reply was, unless it turns out to call a tool.
    #[serde(skip)]
    last_word: Option<Event>,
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
    came: Option<Answered>,
}

#[derive(Deserialize)]
struct Answered {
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

impl Decoder for Transcript {
    fn record(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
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
            ("assistant", _) => self.assistant(&row, events)?,
            ("user", _) => self.user(&row, events)?,
            ("system", Some("compact_boundary")) => {
                self.release(events);
                let manual =
                    row.compact_metadata.get("trigger").is_some_and(|trigger| trigger == "manual");
                events.push(row.event(Kind::Compaction(Compaction::new(manual))));
            }
            ("system", Some("stop_hook_summary")) => self.finish(events),
            ("attachment", _) => {
                let call = row.attachment.and_then(|attachment| {
                    serde_json::from_str::<ModelCall>(attachment.get()).ok()
                });
                if let Some(Answered { model, usage: Some(figures) }) =
                    call.and_then(|call| call.came)
                {
                    events.push(row.event(Kind::Usage(figures.usage(model))));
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
        self.release(events);
        events.extend(self.last_word.take());
    }
}

impl Transcript {
    /// Lets out what is held back, and forgets all but what the next few rows may refer to.
    pub(in crate::agents) fn pause(&mut self, events: &mut Vec<Event>) {
        self.release(events);
        self.counted.keep_last(MESSAGES_IN_FLIGHT);
        self.seen.keep_last(0);
    }

    fn assistant(&mut self, row: &Row, events: &mut Vec<Event>) -> serde_json::Result<()> {
        let message = row.message()?;
        let blocks = message.blocks()?;
        if message.model.as_deref() == Some(NO_MODEL) {
            return Ok(());
        }
        let id = message.id.as_ref().or(row.uuid.as_ref()).cloned().unwrap_or_default();
        if id.is_empty() || self.held.as_ref().is_none_or(|(held, ..)| *held != id) {
            self.release(events);
            let is_new = id.is_empty() || self.counted.entry(&id).1;
            let kind = if is_new {
                Kind::ModelReply(ModelReply::default())
            } else {
                Kind::Usage(Usage::default())
            };
            self.held = Some((id.clone(), row.event(kind), Vec::new()));
        }
        let Some((_, reply, calls)) = &mut self.held else { return Ok(()) };

        if let Some(figures) = message.usage {
            let (counted, _) = self.counted.entry(&id);
            match &mut reply.kind {
                Kind::ModelReply(reply) => {
                    (reply.usage, *counted) = (Some(figures.usage(message.model)), figures)
                }
                // The reply is out already, so only what it has grown by is left to count.
                Kind::Usage(late) if figures.tokens().total() > counted.tokens().total() => {
                    *late = Usage::new(
                        message.model,
                        late.tokens + (figures.tokens() - counted.tokens()),
                    );
                    *counted = figures;
                }
                _ => {}
            }
        }
        for block in blocks {
            match (block, &mut reply.kind) {
                (Block::Text { text }, Kind::ModelReply(reply)) => reply.text.push_str(&text),
                (Block::ToolUse { id, name, input }, _) if self.seen.is_new(&id) => {
                    calls.push(row.event(Kind::ToolCall(
                        ToolCall::new(id, name, input).in_directory(row.cwd.clone()),
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn user(&mut self, row: &Row, events: &mut Vec<Event>) -> serde_json::Result<()> {
        self.release(events);
        let mut texts = Vec::new();
        let mut has_results = false;
        for block in row.message()?.blocks()? {
            match block {
                Block::ToolResult { tool_use_id, content, is_error } => {
                    has_results = true;
                    if self.seen.is_new(&format!("result {tool_use_id}")) {
                        events.push(row.event(Kind::ToolResult(tool_result(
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
            self.last_word = None;
            events.push(row.event(Kind::Interrupt));
        } else if !has_results
            && row.is_compact_summary != Some(true)
            && row.uuid.as_ref().is_none_or(|uuid| self.seen.is_new(uuid))
        {
            if row.is_sidechain != Some(true) {
                events.extend(self.last_word.take());
            }
            let synthetic = row.is_meta == Some(true) || is_made_up(&text);
            events.push(row.event(Kind::Prompt(Prompt::new(text, synthetic))));
        }
        Ok(())
    }

    /// Lets out the reply that is held back, and then its calls.
    fn release(&mut self, events: &mut Vec<Event>) {
        let Some((_, mut event, calls)) = self.held.take() else { return };
        if let Kind::ModelReply(reply) = &mut event.kind {
            reply.tool_calls = calls.len().try_into().unwrap_or(u32::MAX);
        }
        if event.subagent.is_none() && !calls.is_empty() {
            self.last_word = None;
        } else if event.subagent.is_none() && matches!(event.kind, Kind::ModelReply(_)) {
            let finish = FinishAttempt::new(event.text(), Vec::new());
            self.last_word = Some(event.sibling(Kind::FinishAttempt(finish)));
        }
        if !matches!(&event.kind, Kind::Usage(late) if late.tokens.total() == 0) {
            events.push(event);
        }
        events.extend(calls);
    }
}
