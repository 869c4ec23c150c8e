//! Decodes Copilot CLI's transcripts.

use std::collections::BTreeMap;
use std::path::Path;

use fusebox_core::event::{
    Compaction, Event, Kind, ModelReply, Outcome, Prompt, SessionStart, ToolCall, ToolResult, Usage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::tools::{parse_result, standard_name, without_guidance};
use super::usage::{self, RawUsage};
use crate::agents::decode::{Decoder, Fields, TranscriptIds};
use crate::agents::hook::{FINISH_REFUSAL_PREFIX, SIGNATURE, find_last_row};
use crate::agents::json::{Text, Time, or_default, parse_arguments, row_type};

const REPLY: &str = "assistant.message";
const KNOWN_ROWS: &[&str] = &[
    "session.start",
    "user.message",
    usage::ROW_TYPE,
    REPLY,
    "tool.execution_start",
    "tool.execution_complete",
    "session.compaction_complete",
    "abort",
];

pub(super) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    let is_row = fields.has(&["data"]) && KNOWN_ROWS.contains(&fields.text("type").as_str());
    let session = || fields.get::<Data>("data")?.session_id;
    is_row.then(|| TranscriptIds { session: session(), ..TranscriptIds::default() })
}

/// Returns the text of the main agent's latest reply, which `agentStop` leaves out.
pub(super) fn last_reply(path: &Path) -> Option<Text> {
    find_last_row(path, REPLY, |json| {
        let row: Row = serde_json::from_slice(json).ok()?;
        (row.kind == REPLY && row.agent_id.is_none()).then_some(row.data.content)
    })
}

#[derive(Default)]
pub(super) struct EventsDecoder {
    /// The usage of each agent's latest request, which is recorded before its reply.
    usage: BTreeMap<Option<String>, Usage>,
    /// The tool of each call that has no result yet.
    tools: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    timestamp: Time,
    agent_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    session_id: Option<String>,
    context: Value,
    content: Text,
    /// This is set if the client wrote a prompt itself.
    source: Option<String>,
    usage: Option<RawUsage>,
    #[serde(deserialize_with = "or_default")]
    tool_requests: Vec<IgnoredAny>,
    tool_call_id: String,
    tool_name: String,
    arguments: Value,
    success: bool,
    result: Value,
    error: Value,
}

impl Decoder for EventsDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        if !KNOWN_ROWS.contains(&row_type(json)?.as_str()) {
            return Ok(());
        }
        let Row { kind, timestamp, agent_id, data } = serde_json::from_slice(json)?;
        let mut emit =
            |kind| events.push(Event::new(kind, timestamp.0).in_subagent(agent_id.clone()));
        match kind.as_str() {
            "session.start" => {
                let root =
                    ["gitRoot", "cwd"].iter().find_map(|key| data.context.get(key)?.as_str());
                emit(Kind::SessionStart(SessionStart::new("copilot", root.map(str::to_owned))));
            }
            "user.message" => {
                let Text(text) = data.content;
                let synthetic = data.source.is_some_and(|source| source != "user")
                    || text.starts_with(FINISH_REFUSAL_PREFIX);
                emit(Kind::Prompt(Prompt::new(text, synthetic)));
            }
            usage::ROW_TYPE => {
                // A request without a reply, such as one for a summary, is still paid for.
                let earlier =
                    data.usage.and_then(|usage| self.usage.insert(agent_id.clone(), usage.into()));
                earlier.map(Kind::Usage).into_iter().for_each(emit);
            }
            REPLY => {
                let (Text(text), calls) = (data.content, data.tool_requests.len());
                let finish = (calls == 0).then(|| Event::finish_attempt(&text).kind);
                let (calls, usage) =
                    (calls.try_into().unwrap_or(u32::MAX), self.usage.remove(&agent_id));
                emit(Kind::ModelReply(ModelReply::new(text, calls, usage)));
                finish.into_iter().for_each(emit);
            }
            "tool.execution_start" => {
                let tool = standard_name(data.tool_name);
                self.tools.insert(data.tool_call_id.clone(), tool.clone());
                let input = parse_arguments(data.arguments).unwrap_or_else(|text| text);
                emit(Kind::ToolCall(ToolCall::new(data.tool_call_id, tool, input)));
            }
            "tool.execution_complete" => emit(Kind::ToolResult(self.result(&data))),
            "abort" => emit(Kind::Interrupt),
            _ => emit(Kind::Compaction(Compaction::new(false))),
        }
        Ok(())
    }

    fn finish(&mut self, events: &mut Vec<Event>) {
        let unreported = std::mem::take(&mut self.usage).into_iter();
        events.extend(
            unreported.map(|(agent, usage)| Event::from(Kind::Usage(usage)).in_subagent(agent)),
        );
    }
}

impl EventsDecoder {
    fn result(&mut self, data: &Data) -> ToolResult {
        let (id, tool) = (&data.tool_call_id, self.tools.remove(&data.tool_call_id));
        let text = |value: &Value, key| {
            value.get(key).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        if data.success {
            let (tool, content) = (tool.unwrap_or_default(), text(&data.result, "content"));
            return parse_result(id, &tool, without_guidance(&tool, &content));
        }
        let message = text(&data.error, "message");
        let was_denied = ["denied", "rejected"].contains(&text(&data.error, "code").as_str())
            || message.starts_with(SIGNATURE);
        ToolResult::new(id, if was_denied { Outcome::Denied } else { Outcome::Failed }, message)
    }
}
