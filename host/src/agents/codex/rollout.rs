//! Decodes Codex's transcripts, which it calls rollouts.
//!
//! The usage of a response comes after its calls. New versions write it once, as a
//! `token_usage_record`. All versions write running totals as `token_count`, and often repeat them.

use fusebox_core::event::{
    Compaction, Event, Kind, ModelReply, SessionStart, Tokens, ToolCall, ToolResult, Usage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::text::parse_tool_result;
use super::usage::RawUsage;
use crate::agents::decode::{Decoder, Fields, IdMap, TranscriptIds};
use crate::agents::json::{self, Text, Time, row_type};

const ROW_TYPES: [&str; 6] = [
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
];

/// Returns the rollout's ids if Codex wrote this record.
pub(in crate::agents) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    if !fields.has(&["payload"]) || !ROW_TYPES.contains(&fields.text("type").as_str()) {
        return None;
    }
    let meta: Value = fields.get("payload").unwrap_or_default();
    let text = |pointer| meta.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let thread = text("/id");
    let root = text("/session_id").filter(|root| Some(root) != thread.as_ref());
    Some(match root.or_else(|| text("/source/subagent/thread_spawn/parent_thread_id")) {
        Some(parent) => TranscriptIds { session: Some(parent), subagent: thread },
        None => TranscriptIds { session: thread, subagent: None },
    })
}

#[derive(Default)]
pub(in crate::agents) struct RolloutDecoder {
    thread: Option<String>,
    has_started: bool,
    model: Option<String>,
    cwd: Option<String>,
    context_window: Option<u64>,
    /// The last running total, once there has been one.
    total: Option<Tokens>,
    /// The responses that have a usage record. After the first record, running totals are ignored.
    recorded: Option<IdMap<()>>,
    /// The response whose usage has not arrived yet.
    reply: ModelReply,
    /// The exit codes of commands, for outputs that do not include one.
    exit_codes: IdMap<Option<i32>>,
    /// Codex writes each prompt in two forms. Only the form that appears first is counted.
    prompts_are_items: Option<bool>,
}

#[derive(Deserialize)]
struct Row<T> {
    #[serde(default)]
    timestamp: Time,
    payload: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    id: Option<String>,
    cwd: Option<String>,
    model: Option<String>,
}

#[derive(Deserialize)]
struct UsageRecord {
    thread_id: Option<String>,
    response_id: Option<String>,
    model: Option<String>,
    usage: Option<RawUsage>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        role: String,
        #[serde(default)]
        content: Text,
    },
    FunctionCall {
        call_id: String,
        name: String,
        namespace: Option<String>,
        #[serde(default)]
        arguments: Value,
    },
    CustomToolCall {
        call_id: String,
        name: String,
        #[serde(default)]
        input: Value,
    },
    LocalShellCall {
        call_id: Option<String>,
        action: Value,
    },
    #[serde(alias = "custom_tool_call_output")]
    FunctionCallOutput {
        call_id: String,
        #[serde(default)]
        output: Text,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum EventMsg {
    UserMessage {
        message: Text,
    },
    ItemCompleted {
        item: CompletedItem,
    },
    TokenCount {
        info: Option<Totals>,
    },
    TaskStarted {
        model_context_window: Option<u64>,
    },
    TaskComplete {
        last_agent_message: Option<String>,
    },
    TurnAborted {},
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum CompletedItem {
    UserMessage {
        content: Text,
    },
    CommandExecution {
        id: String,
        exit_code: Option<i32>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Totals {
    total_token_usage: Option<RawUsage>,
    last_token_usage: Option<RawUsage>,
    model_context_window: Option<u64>,
}

impl Decoder for RolloutDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        fn read<'a, T: Deserialize<'a>>(
            json: &'a [u8],
            decode: impl FnOnce(T) -> Option<Kind>,
        ) -> serde_json::Result<Option<Event>> {
            let row: Row<T> = serde_json::from_slice(json)?;
            Ok(decode(row.payload).map(|kind| Event::new(kind, row.timestamp.0)))
        }
        events.extend(match row_type(json)?.as_str() {
            "session_meta" | "turn_context" => read(json, |context| self.decode_context(context))?,
            "response_item" => read(json, |item| self.decode_item(item))?,
            "event_msg" => read(json, |event_msg| self.decode_event_msg(event_msg))?,
            "token_usage_record" => read(json, |record| self.decode_usage_record(record))?,
            "compacted" => read(json, |IgnoredAny| Some(Kind::Compaction(Compaction::default())))?,
            _ => None,
        });
        Ok(())
    }
}

impl RolloutDecoder {
    fn decode_context(&mut self, context: Context) -> Option<Kind> {
        self.thread = self.thread.take().or(context.id);
        self.model = context.model.or(self.model.take());
        self.cwd = context.cwd.or(self.cwd.take());
        let is_first = !std::mem::replace(&mut self.has_started, true);
        is_first.then(|| Kind::SessionStart(SessionStart::new("codex", self.cwd.clone())))
    }

    fn decode_item(&mut self, item: Item) -> Option<Kind> {
        let call = match item {
            Item::Message { role, content } if role == "assistant" => {
                self.reply.text.push_str(&content.0);
                return None;
            }
            Item::FunctionCall { call_id, name, namespace, arguments } => {
                let input = json::parse_arguments(arguments);
                self.reply.malformed |= input.is_err();
                ToolCall::new(
                    call_id,
                    namespace.unwrap_or_default() + &name,
                    input.unwrap_or_else(|text| text),
                )
            }
            Item::CustomToolCall { call_id, name, input } => ToolCall::new(call_id, name, input),
            Item::LocalShellCall { call_id, action } => {
                ToolCall::new(call_id.unwrap_or_default(), "local_shell", action)
            }
            Item::FunctionCallOutput { call_id, output } => {
                let exit_code = *self.exit_codes.entry(&call_id).0;
                return Some(Kind::ToolResult(parse_tool_result(&call_id, &output.0, exit_code)));
            }
            _ => return None,
        };
        self.reply.tool_calls = self.reply.tool_calls.saturating_add(1);
        Some(Kind::ToolCall(call.in_directory(self.cwd.clone())))
    }

    fn decode_event_msg(&mut self, event_msg: EventMsg) -> Option<Kind> {
        match event_msg {
            EventMsg::UserMessage { message } => self.prompt(message, false),
            EventMsg::ItemCompleted { item: CompletedItem::UserMessage { content } } => {
                self.prompt(content, true)
            }
            EventMsg::ItemCompleted { item: CompletedItem::CommandExecution { id, exit_code } } => {
                *self.exit_codes.entry(&id).0 = exit_code;
                None
            }
            EventMsg::TokenCount { info } => self.decode_running_total(&info?),
            EventMsg::TaskStarted { model_context_window } => {
                self.context_window = model_context_window.or(self.context_window);
                None
            }
            EventMsg::TaskComplete { last_agent_message } => {
                Some(Event::finish_attempt(last_agent_message.unwrap_or_default()).kind)
            }
            EventMsg::TurnAborted {} => Some(Kind::Interrupt),
            _ => None,
        }
    }

    fn prompt(&mut self, Text(text): Text, is_item: bool) -> Option<Kind> {
        (*self.prompts_are_items.get_or_insert(is_item) == is_item)
            .then(|| Event::prompt(text).kind)
    }

    fn decode_usage_record(&mut self, record: UsageRecord) -> Option<Kind> {
        let recorded = self.recorded.get_or_insert_default();
        // A subagent's rollout may begin with a copy of its parent's.
        let is_inherited = record
            .thread_id
            .as_ref()
            .zip(self.thread.as_ref())
            .is_some_and(|(owner, thread)| owner != thread);
        if is_inherited || record.response_id.is_some_and(|id| !recorded.insert(&id)) {
            return None;
        }
        Some(self.finish_reply(record.usage?.tokens(), record.model))
    }

    fn decode_running_total(&mut self, totals: &Totals) -> Option<Kind> {
        self.context_window = totals.model_context_window.or(self.context_window);
        let total = totals.total_token_usage?.tokens();
        let spent = match self.total.replace(total) {
            Some(before) if before.total() <= total.total() => total - before,
            // The first total may be carried over from another rollout, and a lower total means
            // that counting has restarted.
            _ => totals.last_token_usage.map_or(total, RawUsage::tokens),
        };
        (self.recorded.is_none() && spent.total() > 0).then(|| self.finish_reply(spent, None))
    }

    fn finish_reply(&mut self, tokens: Tokens, model: Option<String>) -> Kind {
        let usage = Usage::new(model.or_else(|| self.model.clone()), tokens)
            .with_context_window(self.context_window);
        self.reply.usage = Some(usage);
        Kind::ModelReply(std::mem::take(&mut self.reply))
    }
}

/// Returns the exit code of a call, if this row contains it.
pub(super) fn parse_exit_code(row: &[u8], call: &str) -> Option<i32> {
    match serde_json::from_slice::<Row<EventMsg>>(row).ok()?.payload {
        EventMsg::ItemCompleted { item: CompletedItem::CommandExecution { id, exit_code } }
            if id == call =>
        {
            exit_code
        }
        _ => None,
    }
}

/// Returns the result of a call, if this row contains it and the call has finished.
pub(super) fn parse_finished_result(row: &[u8], call: &str) -> Option<ToolResult> {
    match serde_json::from_slice::<Row<Item>>(row).ok()?.payload {
        Item::FunctionCallOutput { call_id, output: Text(output) } if call_id == call => {
            let is_running = output.lines().take(4).any(|line| line.starts_with("Process running"));
            (!is_running).then(|| parse_tool_result(call, &output, None))
        }
        _ => None,
    }
}

pub(super) fn parse_context_window(row: &[u8]) -> Option<u64> {
    match serde_json::from_slice::<Row<EventMsg>>(row).ok()?.payload {
        EventMsg::TokenCount { info } => info?.model_context_window,
        EventMsg::TaskStarted { model_context_window } => model_context_window,
        _ => None,
    }
}
