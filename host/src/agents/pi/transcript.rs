//! Decodes pi's transcripts.
//!
//! The rows form a tree if the user goes back to an earlier message. Every branch was run and paid
//! for, so the rows are read in the order in which they were written.

use fusebox_core::event::{Compaction, Event, Kind, Prompt, SessionStart};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::message::{Message, RawUsage};
use crate::agents::decode::{Decoder, Fields, TranscriptIds};
use crate::agents::hook::FINISH_REFUSAL_PREFIX;
use crate::agents::json::{Text, Time, row_type};

pub(super) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    match fields.text("type").as_str() {
        "session" if fields.has(&["id", "cwd"]) => {
            Some(TranscriptIds { session: fields.get("id"), ..TranscriptIds::default() })
        }
        // If the first row is damaged, the messages are still recognised.
        "message" if fields.has(&["id", "parentId", "message"]) => Some(TranscriptIds::default()),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct SessionDecoder {
    /// When the session was forked. Earlier rows are copies from the original session.
    forked_at: Option<Timestamp>,
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    timestamp: Time,
    cwd: Option<String>,
    parent_session: Value,
    model_id: Option<String>,
    message: Message,
    content: Text,
    /// The usage of a request for a summary.
    usage: Option<RawUsage>,
}

impl Decoder for SessionDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        let kind = row_type(json)?;
        let known = [
            "session",
            "model_change",
            "message",
            "custom_message",
            "compaction",
            "branch_summary",
        ];
        if !known.contains(&kind.as_str()) {
            return Ok(());
        }
        let mut row: Row = serde_json::from_slice(json)?;
        self.model = row.model_id.take().or(self.model.take());
        let Time(time) = row.timestamp;
        if time.is_some() && time < self.forked_at {
            return Ok(());
        }
        let mut emit = |kind| events.push(Event::new(kind, time));
        if let Some(usage) = row.usage.and_then(|usage| usage.to_usage(self.model.clone())) {
            emit(Kind::Usage(usage));
        }
        if row.message.role == "toolResult" {
            row.message.remove_remedy();
        }
        let message = row.message;
        match (kind.as_str(), message.role.as_str()) {
            ("session", _) => {
                self.forked_at = time.filter(|_| !row.parent_session.is_null());
                emit(Kind::SessionStart(SessionStart::new("pi", row.cwd)));
            }
            ("compaction", _) => emit(Kind::Compaction(Compaction::new(false))),
            ("custom_message", _) if row.content.0.starts_with(FINISH_REFUSAL_PREFIX) => {
                emit(Kind::Prompt(Prompt::new(row.content.0, true)));
            }
            (_, "user") => emit(Kind::Prompt(Prompt::new(message.text(), false))),
            (_, "toolResult") => {
                emit(Kind::ToolResult(message.result(&message.tool_call_id, &message.tool_name)))
            }
            (_, "assistant") => {
                message.reply().map(Kind::ModelReply).into_iter().for_each(&mut emit);
                match message.stop_reason.as_str() {
                    "stop" => emit(Event::finish_attempt(message.text()).kind),
                    "aborted" => emit(Kind::Interrupt),
                    "error" => {}
                    _ => message.calls().map(Kind::ToolCall).for_each(emit),
                }
            }
            _ => {}
        }
        Ok(())
    }
}
