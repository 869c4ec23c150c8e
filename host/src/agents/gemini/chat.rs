//! Decodes Gemini CLI's transcripts, which it calls chats.
//!
//! A message is written again in full each time it changes. Old versions write one document that
//! contains the final state of every message.

use std::path::Path;

use fusebox_core::event::{
    Event, Kind, ModelReply, Outcome, Prompt, SessionStart, Tokens, ToolCall, ToolResult, Usage,
};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::text::{is_synthetic, parse_tool_result};
use crate::agents::decode::{Decoder, Fields, IdMap, TranscriptIds};
use crate::agents::json::{Text, Time, or_default, row_type};

/// Returns the chat's ids if Gemini CLI wrote this record.
pub(super) fn detect(fields: &Fields, path: &Path) -> Option<TranscriptIds> {
    if !fields.has(&["sessionId", "projectHash"]) {
        // If the first row is damaged, the messages are still recognised.
        let is_message = fields.has(&["id", "timestamp", "content"])
            && ["user", "gemini"].contains(&fields.text("type").as_str());
        return is_message.then(TranscriptIds::default);
    }
    let id = fields.get("sessionId");
    if id.is_none() || fields.text("kind") != "subagent" {
        return Some(TranscriptIds { session: id, ..TranscriptIds::default() });
    }
    // A subagent's chat is in a directory that is named after the main agent's session.
    let dir = path.parent().and_then(Path::file_name);
    Some(TranscriptIds {
        session: dir.map(|name| name.to_string_lossy().into_owned()),
        subagent: id,
        origin: None,
    })
}

#[derive(Default)]
pub(super) struct ChatDecoder {
    has_started: bool,
    /// The usage that has been counted for each message.
    counted: IdMap<Tokens>,
    /// The ids of the prompts, calls and results that have been emitted.
    seen: IdMap<()>,
    /// A reply that is buffered because a later row may add tool calls to it.
    pending: Option<(String, Event)>,
}

/// The first row, or one that updates it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    start_time: Time,
    directories: Option<Vec<String>>,
    #[serde(borrow)]
    messages: Vec<&'a RawValue>,
    #[serde(rename = "$set", borrow)]
    update: Option<Box<Metadata<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    id: String,
    timestamp: Time,
    content: Text,
    model: Option<String>,
    tokens: Option<RawUsage>,
    #[serde(deserialize_with = "or_default")]
    tool_calls: Vec<Call>,
}

/// The input tokens include the cached tokens. The output tokens do not include thoughts.
#[derive(Clone, Copy, Deserialize)]
struct RawUsage {
    input: Option<u64>,
    cached: Option<u64>,
    tool: Option<u64>,
    output: Option<u64>,
    thoughts: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    id: String,
    name: String,
    args: Value,
    status: String,
    timestamp: Time,
    result: Value,
}

impl RawUsage {
    fn tokens(self) -> Tokens {
        let sum = |a: Option<u64>, b: Option<u64>| a.unwrap_or(0).saturating_add(b.unwrap_or(0));
        Tokens::from_prompt(
            sum(self.input, self.tool),
            self.cached.unwrap_or(0),
            0,
            sum(self.output, self.thoughts),
        )
    }
}

impl Call {
    fn result(&self) -> Option<ToolResult> {
        let response = |key| self.result.pointer(key).and_then(Value::as_str);
        let error = response("/0/functionResponse/response/error");
        let text = error.or(response("/0/functionResponse/response/output")).unwrap_or_default();
        match self.status.as_str() {
            "success" | "error" => {
                Some(parse_tool_result(&self.id, &self.name, text, self.status == "error"))
            }
            "cancelled" => Some(ToolResult::new(&self.id, Outcome::Interrupted, text)),
            _ => None,
        }
    }
}

impl Decoder for ChatDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        match row_type(json)?.as_str() {
            "user" => self.decode_prompt(serde_json::from_slice(json)?, events),
            "gemini" => self.decode_reply(serde_json::from_slice(json)?, events),
            "" => {
                let metadata: Metadata = serde_json::from_slice(json)?;
                if !std::mem::replace(&mut self.has_started, true) {
                    let workspace = metadata.directories.into_iter().flatten().next();
                    let kind = Kind::SessionStart(SessionStart::new("gemini", workspace));
                    events.push(Event::new(kind, metadata.start_time.0));
                }
                let updated = metadata.update.into_iter().flat_map(|update| update.messages);
                for message in metadata.messages.into_iter().chain(updated) {
                    self.decode(message.get().as_bytes(), events)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, events: &mut Vec<Event>) {
        if let Some((_, reply)) = self.pending.take() {
            let finish = reply.sibling(Event::finish_attempt(reply.text()).kind);
            events.extend([reply, finish]);
        }
    }
}

impl ChatDecoder {
    fn decode_prompt(&mut self, message: Message, events: &mut Vec<Event>) {
        let Text(text) = message.content;
        // A message without text contains tool results, which the model's message also has.
        if !text.is_empty() && self.seen.insert(&message.id) {
            self.finish(events);
            let synthetic = is_synthetic(&text);
            events
                .push(Event::new(Kind::Prompt(Prompt::new(text, synthetic)), message.timestamp.0));
        }
    }

    fn decode_reply(&mut self, message: Message, events: &mut Vec<Event>) {
        let event = |kind, time: Time| Event::new(kind, time.0.or(message.timestamp.0));
        let pending = self.pending.take();
        let is_pending = pending.as_ref().is_some_and(|(id, _)| *id == message.id);
        events.extend(pending.filter(|_| !is_pending).map(|(_, reply)| reply));

        let (counted, is_new) = self.counted.entry(&message.id);
        let tokens = message.tokens.map_or(*counted, RawUsage::tokens);
        if is_new || is_pending {
            *counted = tokens;
            let reply = ModelReply::new(
                message.content.0,
                message.tool_calls.len().try_into().unwrap_or(u32::MAX),
                (tokens.total() > 0).then(|| Usage::new(message.model, tokens)),
            );
            let reply = event(Kind::ModelReply(reply), message.timestamp);
            if message.tool_calls.is_empty() {
                self.pending = Some((message.id, reply));
            } else {
                events.push(reply);
            }
        } else if tokens.total() > counted.total() {
            let late = tokens - std::mem::replace(counted, tokens);
            events.push(event(Kind::Usage(Usage::new(message.model, late)), message.timestamp));
        }

        for call in message.tool_calls {
            let result = call.result().filter(|_| self.seen.insert(&format!("result {}", call.id)));
            if self.seen.insert(&call.id) {
                events.push(event(
                    Kind::ToolCall(ToolCall::new(call.id, call.name, call.args)),
                    message.timestamp,
                ));
            }
            events.extend(result.map(|result| event(Kind::ToolResult(result), call.timestamp)));
        }
    }
}
