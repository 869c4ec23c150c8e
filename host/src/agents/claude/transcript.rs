//! Decodes Claude Code's transcripts.
//!
//! A reply is written as one row for each of its blocks, and every row has the reply's usage so
//! far. Tools start while the reply is still streaming, so their results may appear between those
//! rows.

use fusebox_core::event::{
    Compaction, Event, FinishAttempt, Kind, ModelReply, Prompt, SessionContext, SessionEnd,
    SessionStart, ToolCall, Usage,
};
use serde::{Deserialize, Serialize};

use super::row::{Attachment, Block, ModelResponse, Row};
use super::text::{INTERRUPTED, TaskNotification, is_synthetic, parse_tool_result};
use super::usage::TokenCounts;
use crate::agents::decode::{Decoder, Fields, IdMap, Origin, ResumableDecoder, TranscriptIds};
use crate::agents::json::{Text, row_type};

const ROW_TYPES: [&str; 5] = ["user", "assistant", "system", "attachment", "cost-state"];
/// The model of a message that the client wrote itself, such as an error from the API.
const SYNTHETIC_MODEL: &str = "<synthetic>";

/// The number of recent replies to which a late row may belong.
const MESSAGES_IN_FLIGHT: usize = 4;

/// Returns the transcript's ids if Claude Code wrote this record.
pub(super) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    let is_match = ROW_TYPES.contains(&fields.text("type").as_str())
        && (fields.has(&["sessionId"]) || fields.has(&["message"]));
    let subagent = fields.get("agentId").filter(|_| fields.get("isSidechain") == Some(true));
    let origin = match subagent {
        Some(_) => Some(Origin::Session),
        None => fields.get("uuid").map(Origin::FirstRow),
    };
    is_match.then(|| TranscriptIds { session: fields.get("sessionId"), subagent, origin })
}

/// The names in JSON are part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TranscriptDecoder {
    has_started: bool,
    /// The usage that has been counted for each message.
    counted: IdMap<Counted>,
    /// The ids of calls, results and prompts, which a resumed session may write again.
    seen: IdMap<()>,
    /// The id, event and calls of a reply, which are buffered until its last row.
    #[serde(skip)]
    pending: Option<(String, Event, Vec<Event>)>,
    /// The finish attempt for the last reply. It is dropped if a later row calls a tool.
    #[serde(skip)]
    pending_finish: Option<Event>,
    /// The session is a fork, so the cost that the client reports includes its parent's.
    #[serde(skip)]
    has_copies: bool,
}

/// The names in JSON are part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
struct Counted {
    #[serde(flatten)]
    own: TokenCounts,
    #[serde(default)]
    advisor_requests: usize,
}

impl Decoder for TranscriptDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        let row_type = row_type(json)?;
        if !ROW_TYPES.contains(&row_type.as_str()) {
            return Ok(());
        }
        let row: Row = serde_json::from_slice(json)?;
        if !std::mem::replace(&mut self.has_started, true) {
            let mut context = SessionContext::default();
            // This is how Claude Code records `-p`.
            context.unattended = row.entrypoint.as_deref() == Some("sdk-cli");
            let start = Kind::SessionStart(SessionStart::new("claude", row.cwd.clone()));
            events.push(row.event(start).with_context(context));
        }
        match (row_type.as_str(), row.subtype.as_deref()) {
            _ if row.is_inherited() => self.skip_copy(),
            ("assistant", _) => self.decode_assistant(&row, events)?,
            ("user", _) => self.decode_user(&row, events)?,
            ("system", Some("compact_boundary")) => {
                self.flush_reply(events);
                let manual =
                    row.compact_metadata.get("trigger").is_some_and(|trigger| trigger == "manual");
                events.push(row.event(Kind::Compaction(Compaction::new(manual))));
            }
            ("system", Some("stop_hook_summary")) => self.finish(events),
            ("attachment", _) => match row.attachment() {
                Some(Attachment {
                    response: Some(ModelResponse { model, usage: Some(raw_usage) }),
                    ..
                }) => events.push(row.event(Kind::Usage(raw_usage.usage(model)))),
                Some(Attachment { prompt: Text(text), .. }) => {
                    events.extend(late_results(&row, &text))
                }
                None => {}
            },
            ("cost-state", _) => {
                self.finish(events);
                let is_exact = row.has_unknown_model_cost != Some(true) && !self.has_copies;
                let cost_usd = row.total_cost_usd.filter(|_| is_exact);
                let total = cost_usd.map(|_| Usage::default().with_cost(cost_usd));
                events.push(row.event(Kind::SessionEnd(SessionEnd::new(total))));
            }
            _ => {}
        }
        Ok(())
    }

    fn skip_copy(&mut self) {
        self.has_copies = true;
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
            let (usage, before) = (raw_usage.usage(message.model), counted.own.tokens());
            match &mut reply.kind {
                Kind::ModelReply(reply) => {
                    (reply.usage, counted.own) = (Some(usage), raw_usage.counts)
                }
                // The reply has already been emitted, so only the increase is counted.
                Kind::Usage(late) if usage.tokens.total() > before.total() => {
                    let tokens = late.tokens + (usage.tokens - before);
                    *late = usage;
                    (late.tokens, late.cache_write_1h) = (tokens, 0);
                    counted.own = raw_usage.counts;
                }
                _ => {}
            }
            for advice in raw_usage.advisor_usage().skip(counted.advisor_requests) {
                counted.advisor_requests += 1;
                events.push(row.event(Kind::Usage(advice)));
            }
        }
        for block in blocks {
            match (block, &mut reply.kind) {
                (Block::Text { text }, Kind::ModelReply(reply)) => reply.text.push_str(&text),
                (Block::ToolUse { id, name, input }, _) if self.seen.insert(&id) => {
                    let mut call = ToolCall::new(id, name, input).in_directory(row.cwd.clone());
                    call.branch.clone_from(&row.git_branch);
                    calls.push(row.event(Kind::ToolCall(call)));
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
            events.extend(late_results(row, &text));
            let synthetic = row.is_from_client() || is_synthetic(&text);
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

fn late_results(row: &Row, prompt: &str) -> impl Iterator<Item = Event> {
    TaskNotification::parse_all(prompt).map(|task| row.event(Kind::ToolResult(task.result)))
}

#[cfg(test)]
mod tests {
    use fusebox_core::event::Fingerprint;

    use super::*;
    use crate::agents::hook::{Cursors, Transcript};

    #[test]
    fn cursor_in_the_released_format_is_continued() {
        let row = |output| {
            let message = format!(r#"{{"id":"m","usage":{{"output_tokens":{output}}}}}"#);
            format!("{{\"type\":\"assistant\",\"message\":{message}}}\n")
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, row(10) + &row(25)).unwrap();
        let stored = serde_json::json!({
            Fingerprint::of(file.path().to_str().unwrap()).to_string(): {
                "offset": row(10).len(),
                "decoder": {
                    "has_started": true,
                    "counted": {
                        "entries": {Fingerprint::of("m").to_string(): [1, {"output_tokens": 10}]},
                        "count": 1,
                    },
                    "seen": {"entries": {}, "count": 0},
                },
            },
        });
        let mut cursors: Cursors = serde_json::from_str(&stored.to_string()).unwrap();
        let transcript = Transcript { path: file.path(), name: "s1" };
        let events = cursors.read_new_events::<TranscriptDecoder>(transcript, |_| true).unwrap();
        let outputs = events.iter().map(|event| event.usage().unwrap().tokens.output);
        assert_eq!(outputs.collect::<Vec<_>>(), [15]);
    }
}
