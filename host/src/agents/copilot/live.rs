//! Reads what no hook reports from Copilot CLI's transcript: usage, and the client's own refusals.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use fusebox_core::event::{Event, Kind, ModelReply, Outcome, ToolResult};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tools::standard_name;
use super::usage::{self, RawUsage};
use crate::agents::decode::{Decoder, ResumableDecoder};
use crate::agents::hook::{
    Hook, HookContext, HookPhase, Payload, SIGNATURE, Transcript, derive_call_id,
};

const STATE_NAME: &str = "copilot";
const MAX_CALLS_WITHOUT_USAGE: u8 = 1;
const MAX_WAIT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The limit on calls without a result, which an interrupted client leaves behind.
const MAX_STARTED_CALLS: usize = 64;

/// Returns the replies and the refusals that were recorded since the previous hook.
///
/// The client writes the transcript only when it has been idle for a moment. This waits for that at
/// a finish, and if a fast loop has made several calls without any usage being written.
pub(super) fn read_new(
    hook: &Hook,
    payload: &Payload,
    context: &mut HookContext,
) -> anyhow::Result<Vec<Event>> {
    let Some(path) = &payload.transcript_path else { return Ok(Vec::new()) };
    let finders = [usage::ROW_TYPE, "tool.execution_"].map(memchr::memmem::Finder::new);
    let transcript = Transcript { path, name: &payload.session_id };
    let mut read = || {
        context.cursors.read_new_events::<LiveDecoder>(transcript, |row| {
            finders.iter().any(|finder| finder.find(row).is_some())
        })
    };
    let mut events = read()?;

    let earlier: u8 = context.client_states.load(STATE_NAME)?;
    let mut calls = if events.iter().all(|event| event.usage().is_none()) {
        earlier + u8::from(hook.phase == HookPhase::BeforeTool)
    } else {
        0
    };
    if calls > MAX_CALLS_WITHOUT_USAGE || hook.phase == HookPhase::Finish {
        wait_for_write(path, context.now);
        events.extend(read()?);
        calls = 0;
    }
    context.client_states.store(STATE_NAME, &calls)?;
    events.retain(|event| match &event.kind {
        Kind::ToolResult(result) => context.calls.is_open(&result.id),
        _ => true,
    });
    Ok(events)
}

/// A write is always pending, because the client also records that it has started this hook.
fn wait_for_write(path: &Path, since: Timestamp) {
    let is_written = || {
        path.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| Timestamp::try_from(time).is_ok_and(|time| time >= since))
    };
    let deadline = Instant::now() + MAX_WAIT;
    while path.parent().is_some_and(Path::is_dir) && !is_written() && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
    }
}

/// The names in JSON are part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
struct LiveDecoder {
    /// For the transcript's id of each call that has not ended, the id that the hooks derive.
    started: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    agent_id: Option<String>,
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    usage: Option<RawUsage>,
    tool_call_id: String,
    tool_name: String,
    arguments: Value,
    error: Value,
}

impl Decoder for LiveDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        let Row { kind, agent_id, data } = serde_json::from_slice(json)?;
        let kind = match kind.as_str() {
            usage::ROW_TYPE => {
                Some(Kind::ModelReply(ModelReply::new("", 0, data.usage.map(Into::into))))
            }
            "tool.execution_start" => {
                let id = derive_call_id(&standard_name(data.tool_name), &data.arguments)?;
                self.started.insert(data.tool_call_id, id);
                None
            }
            "tool.execution_complete" => {
                let field = |key| data.error.get(key).and_then(Value::as_str).unwrap_or_default();
                // Fusebox has already recorded its own refusals.
                let is_refusal = field("code") == "denied" && !field("message").contains(SIGNATURE);
                let id = self.started.remove(&data.tool_call_id).filter(|_| is_refusal);
                id.map(|id| {
                    Kind::ToolResult(ToolResult::new(id, Outcome::Denied, field("message")))
                })
            }
            _ => None,
        };
        events.extend(kind.map(|kind| Event::from(kind).in_subagent(agent_id)));
        Ok(())
    }
}

impl ResumableDecoder for LiveDecoder {
    fn pause(&mut self, _: &mut Vec<Event>) {
        if self.started.len() > MAX_STARTED_CALLS {
            self.started.clear();
        }
    }
}
