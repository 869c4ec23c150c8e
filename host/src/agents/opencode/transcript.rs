//! Decodes the output of `opencode export`, and the lines that `database` makes in its form.

use fusebox_core::event::{Compaction, Event, Kind, ModelReply, SessionStart, ToolCall};
use serde::Deserialize;
use serde_json::Value;

use super::part::{Part, Times, join_text, prompt};
use crate::agents::decode::{Decoder, Fields, TranscriptIds};
use crate::agents::json::Time;

pub(super) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    let info: Info = fields.get("info").filter(|_| fields.has(&["messages"]))?;
    let id = info.id.filter(|_| info.directory.is_some())?;
    Some(match info.parent_id {
        Some(parent) => TranscriptIds { session: Some(parent), subagent: Some(id), origin: None },
        None => TranscriptIds { session: Some(id), ..TranscriptIds::default() },
    })
}

pub(super) struct ExportDecoder;

/// A session with its messages, or one message with its parts.
#[derive(Deserialize)]
struct Record {
    info: Info,
    messages: Option<Vec<Record>>,
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    id: Option<String>,
    #[serde(rename = "parentID")]
    parent_id: Option<String>,
    directory: Option<String>,
    time: Times,
    role: String,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    finish: Option<String>,
    /// This is `true` for the reply that summarises the conversation at a compaction.
    summary: Value,
    error: Value,
}

impl Decoder for ExportDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        decode_record(serde_json::from_slice(json)?, events);
        Ok(())
    }
}

fn decode_record(Record { info, messages, parts }: Record, events: &mut Vec<Event>) {
    let mut emit = |kind, time: Option<i64>| {
        events.push(Event::new(kind, Time::from_milliseconds(time.or(info.time.start)).0));
    };
    if let Some(messages) = messages {
        emit(Kind::SessionStart(SessionStart::new("opencode", info.directory)), None);
        return messages.into_iter().for_each(|message| decode_record(message, events));
    }
    if info.role == "user" {
        let compaction = parts.iter().find(|part| part.kind == "compaction");
        let compaction = compaction.map(|part| Kind::Compaction(Compaction::new(!part.auto)));
        return emit(compaction.unwrap_or_else(|| Kind::Prompt(prompt(&parts))), None);
    }

    let (text, calls) =
        (join_text(&parts), parts.iter().filter(|part| part.kind == "tool").count());
    let steps = parts.iter().filter(|part| part.kind == "step-finish");
    let mut usage = steps.map(|step| step.usage(info.model_id.clone()));
    let first = usage.next();
    if first.is_some() || calls > 0 || !text.is_empty() {
        let calls = calls.try_into().unwrap_or(u32::MAX);
        emit(Kind::ModelReply(ModelReply::new(&text, calls, first)), None);
    }
    usage.for_each(|usage| emit(Kind::Usage(usage), None));
    for Part { tool, call_id, mut state, .. } in
        parts.into_iter().filter(|part| part.kind == "tool")
    {
        state.remove_remedy();
        let result = state.result(&call_id);
        emit(Kind::ToolCall(ToolCall::new(call_id, tool, state.input)), state.time.start);
        if let Some(result) = result {
            emit(Kind::ToolResult(result), state.time.end);
        }
    }
    if info.error.get("name").is_some_and(|name| name == "MessageAbortedError") {
        emit(Kind::Interrupt, info.time.end);
    } else if calls == 0 && info.finish.as_deref() == Some("stop") && info.summary != true {
        emit(Event::finish_attempt(text).kind, info.time.end);
    }
}
