//! Decodes Codex's transcripts, which it calls rollouts.
//!
//! The usage of a response comes after its calls. New versions write it once, as a
//! `token_usage_record`. All versions write running totals as `token_count`, and often repeat them.

use std::collections::HashMap;

use fusebox_core::event::{
    Compaction, Event, Kind, ModelReply, Prompt, ResultTag, SessionContext, SessionStart, Tokens,
    ToolCall, ToolResult, Usage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::code_mode::{CodeMode, INNER_ID_PREFIX, SCRIPT_TOOL};
use super::row::{CompletedItem, EventMsg, Item, Output, Row, Totals};
use super::text::{is_synthetic, parse_tool_result, running_session};
use super::usage::RawUsage;
use crate::agents::decode::{Decoder, Fields, IdMap, Origin, TranscriptIds};
use crate::agents::json::{self, Text, row_type};

const ROW_TYPES: [&str; 6] = [
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
];

/// Returns the rollout's ids if Codex wrote this record.
pub(super) fn detect(fields: &Fields) -> Option<TranscriptIds> {
    if !fields.has(&["payload"]) || !ROW_TYPES.contains(&fields.text("type").as_str()) {
        return None;
    }
    let meta: Value = fields.get("payload").unwrap_or_default();
    let text = |pointer| meta.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let thread = text("/id");
    let root = text("/session_id").filter(|root| Some(root) != thread.as_ref());
    let origin = text("/forked_from_id").map(Origin::ForkOf);
    Some(match root.or_else(|| text("/source/subagent/thread_spawn/parent_thread_id")) {
        Some(parent) => TranscriptIds { session: Some(parent), subagent: thread, origin },
        None => TranscriptIds { session: thread, subagent: None, origin },
    })
}

#[derive(Default)]
pub(super) struct RolloutDecoder {
    thread: Option<String>,
    has_started: bool,
    model: Option<String>,
    cwd: Option<String>,
    /// The branch at the start of the session, until the first call has reported it.
    branch: Option<String>,
    context_window: Option<u64>,
    is_fast: bool,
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
    code_mode: CodeMode,
    /// The call that started the command in each terminal session that is still running.
    running: HashMap<u64, String>,
    /// The terminal session that each open call polls.
    polls: HashMap<String, u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    id: Option<String>,
    cwd: Option<String>,
    model: Option<String>,
    git: Value,
    source: Value,
}

#[derive(Deserialize)]
struct UsageRecord {
    thread_id: Option<String>,
    response_id: Option<String>,
    model: Option<String>,
    usage: Option<RawUsage>,
}

impl Decoder for RolloutDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        fn read<'a, T: Deserialize<'a>, K: IntoIterator<Item = Kind>>(
            json: &'a [u8],
            events: &mut Vec<Event>,
            decode: impl FnOnce(T) -> K,
        ) -> serde_json::Result<()> {
            let Row { timestamp, payload } = serde_json::from_slice(json)?;
            events.extend(decode(payload).into_iter().map(|kind| Event::new(kind, timestamp.0)));
            Ok(())
        }
        match row_type(json)?.as_str() {
            "session_meta" | "turn_context" => {
                let Row { timestamp, payload } = serde_json::from_slice(json)?;
                let start = self.decode_context(payload);
                events
                    .extend(start.map(|(kind, context)| {
                        Event::new(kind, timestamp.0).with_context(context)
                    }));
                Ok(())
            }
            "response_item" => read(json, events, |item| self.decode_item(item)),
            "event_msg" => read(json, events, |event_msg| self.decode_event_msg(event_msg)),
            "token_usage_record" => read(json, events, |record| self.decode_usage_record(record)),
            "compacted" => {
                read(json, events, |IgnoredAny| [Kind::Compaction(Compaction::default())])
            }
            _ => Ok(()),
        }
    }
}

impl RolloutDecoder {
    fn decode_context(&mut self, context: Context) -> Option<(Kind, SessionContext)> {
        self.thread = self.thread.take().or(context.id);
        self.model = context.model.or(self.model.take());
        self.cwd = context.cwd.or(self.cwd.take());
        let branch = context.git.get("branch").and_then(serde_json::Value::as_str);
        self.branch = branch.map(str::to_owned).or(self.branch.take());
        let is_first = !std::mem::replace(&mut self.has_started, true);
        is_first.then(|| {
            let mut facts = SessionContext::default();
            facts.unattended = context.source == "exec";
            context
                .git
                .get("repository_url")
                .and_then(Value::as_str)
                .inspect(|url| facts.set_remote_url(url));
            (Kind::SessionStart(SessionStart::new("codex", self.cwd.clone())), facts)
        })
    }

    fn decode_item(&mut self, item: Item) -> Vec<Kind> {
        let call = match item {
            Item::Message { role, content } if role == "assistant" => {
                self.reply.text.push_str(&content.0);
                return Vec::new();
            }
            Item::FunctionCall { call_id, name, namespace, arguments } => {
                let input = json::parse_arguments(arguments);
                self.reply.malformed |= input.is_err();
                let input = input.unwrap_or_else(|text| text);
                match (name.as_str(), input.get("session_id").and_then(Value::as_u64)) {
                    ("wait", _) => self.code_mode.wait(&call_id, &input),
                    ("write_stdin", Some(session)) => {
                        _ = self.polls.insert(call_id.clone(), session)
                    }
                    _ => {}
                }
                Some(ToolCall::new(call_id, namespace.unwrap_or_default() + &name, input))
            }
            Item::CustomToolCall { call_id, name, input: Value::String(source) }
                if name == SCRIPT_TOOL =>
            {
                self.code_mode.start(call_id, source);
                None
            }
            Item::CustomToolCall { call_id, name, input } => {
                Some(ToolCall::new(call_id, name, input))
            }
            Item::LocalShellCall { call_id, action } => {
                Some(ToolCall::new(call_id.unwrap_or_default(), "local_shell", action))
            }
            Item::FunctionCallOutput { call_id, output } => {
                return self.decode_output(&call_id, &output);
            }
            _ => return Vec::new(),
        };
        self.reply.tool_calls = self.reply.tool_calls.saturating_add(1);
        Vec::from_iter(call.map(|call| self.call(call)))
    }

    fn decode_output(&mut self, id: &str, Output(parts): &Output) -> Vec<Kind> {
        let (inner_calls, is_script) = self.code_mode.finish(id, parts);
        let mut kinds = Vec::new();
        if !is_script {
            let output = parts.join("\n");
            let result = parse_tool_result(id, &output, *self.exit_codes.entry(id).0);
            let late = match (self.polls.remove(id), running_session(&output)) {
                (None, Some(session)) => self.running.insert(session, id.to_owned()).and(None),
                (Some(session), None) => self.running.remove(&session),
                _ => None,
            };
            // The last poll of a command has its exit code, but only the end of its output.
            let late = late.zip(result.exit_code).map(|(started_by, exit_code)| {
                let late = ToolResult::exited(started_by, exit_code, &result.output);
                late.tagged(ResultTag::Late).tagged(ResultTag::Truncated)
            });
            kinds.extend([result].into_iter().chain(late).map(Kind::ToolResult));
        }
        for (call, result) in inner_calls {
            kinds.extend([self.call(call), Kind::ToolResult(result)]);
        }
        kinds
    }

    fn decode_event_msg(&mut self, event_msg: EventMsg) -> Vec<Kind> {
        self.code_mode.records_every_call |= matches!(event_msg, EventMsg::ItemCompleted { .. });
        Vec::from_iter(match event_msg {
            EventMsg::UserMessage { message } => self.prompt(message, false),
            EventMsg::ItemCompleted { item: CompletedItem::UserMessage { content } } => {
                self.prompt(content, true)
            }
            EventMsg::ItemCompleted { item: CompletedItem::CommandExecution(command) }
            | EventMsg::ExecCommandEnd(command) => {
                if command.id.starts_with(INNER_ID_PREFIX) {
                    return self.inner_call(command.call(), command.result());
                }
                *self.exit_codes.entry(&command.id).0 = command.exit_code;
                None
            }
            EventMsg::ItemCompleted { item: CompletedItem::FileChange(patch) }
            | EventMsg::PatchApplyEnd(patch)
                if patch.id.starts_with(INNER_ID_PREFIX) =>
            {
                return self.inner_call(patch.call(), patch.result());
            }
            EventMsg::TokenCount { info } => info.and_then(|info| self.decode_running_total(&info)),
            EventMsg::TaskStarted { model_context_window, .. } => {
                self.context_window = model_context_window.or(self.context_window);
                None
            }
            EventMsg::ThreadSettingsApplied { thread_settings } => {
                self.is_fast = thread_settings.is_fast();
                None
            }
            EventMsg::TaskComplete { last_agent_message } => {
                Some(Event::finish_attempt(last_agent_message.unwrap_or_default()).kind)
            }
            EventMsg::TurnAborted {} => Some(Kind::Interrupt),
            _ => None,
        })
    }

    /// Returns the events for a call that a script made, unless an earlier row recorded it too.
    fn inner_call(&mut self, call: ToolCall, result: ToolResult) -> Vec<Kind> {
        if !self.exit_codes.insert(&call.id) {
            return Vec::new();
        }
        self.code_mode.record(&call.tool);
        vec![self.call(call), Kind::ToolResult(result)]
    }

    fn call(&mut self, mut call: ToolCall) -> Kind {
        call.branch = self.branch.take();
        let cwd = call.cwd.clone().or_else(|| self.cwd.clone());
        Kind::ToolCall(call.in_directory(cwd))
    }

    fn prompt(&mut self, Text(text): Text, is_item: bool) -> Option<Kind> {
        let synthetic = is_synthetic(&text);
        (*self.prompts_are_items.get_or_insert(is_item) == is_item)
            .then(|| Kind::Prompt(Prompt::new(text, synthetic)))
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
        let mut usage = Usage::new(model.or_else(|| self.model.clone()), tokens)
            .with_context_window(self.context_window);
        usage.fast = self.is_fast;
        self.reply.usage = Some(usage);
        Kind::ModelReply(std::mem::take(&mut self.reply))
    }
}
