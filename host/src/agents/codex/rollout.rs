//! Codex's rollouts.
//!
//! A response's usage comes after its calls. New versions write it once as a `token_usage_record`.
//! All versions write running totals as `token_count`, often the same ones twice.

use fusebox_core::event::{
    Compaction, Event, Kind, ModelReply, Outcome, SessionStart, Tokens, ToolCall, ToolResult, Usage,
};
use serde::Deserialize;
use serde_json::Value;

use super::RawUsage;
use crate::agents::json::{self, Text, Time, row_type};
use crate::agents::transcript::{Decoder, Seen};

pub(crate) const ROW_TYPES: [&str; 6] = [
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
];
const REFUSALS: &[&str] =
    &["Command blocked by", "Tool call blocked by", "exec command rejected", "patch rejected"];
const FAILURES: &[&str] = &[
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "failed to parse",
    "unsupported call",
    "execution error",
];

/// From the first row's payload: the session, and the subagent if the rollout is one's.
pub(crate) fn identity(meta: &Value) -> (Option<String>, Option<String>) {
    let text = |pointer| meta.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let thread = text("/id");
    let root = text("/session_id").filter(|root| Some(root) != thread.as_ref());
    match root.or_else(|| text("/source/subagent/thread_spawn/parent_thread_id")) {
        Some(parent) => (Some(parent), thread),
        None => (thread, None),
    }
}

#[derive(Default)]
pub(crate) struct Rollout {
    thread: Option<String>,
    has_started: bool,
    model: Option<String>,
    cwd: Option<String>,
    context_window: Option<u64>,
    /// The last running total, once there has been one.
    total: Option<Tokens>,
    /// The responses whose usage was recorded. If there are any, running totals add nothing.
    recorded: Option<Seen<()>>,
    /// What is known of the response whose usage has not come yet.
    reply: ModelReply,
    /// How commands ended, for outputs that don't say.
    exit_codes: Seen<Option<i32>>,
    /// A prompt is written in two ways. The first way seen is the one to count.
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
enum Notice {
    UserMessage {
        message: Text,
    },
    ItemCompleted {
        item: Completed,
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
enum Completed {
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

impl Decoder for Rollout {
    fn record(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        fn read<'a, T: Deserialize<'a>>(
            json: &'a [u8],
            decode: impl FnOnce(T) -> Option<Kind>,
        ) -> serde_json::Result<Option<Event>> {
            let row: Row<T> = serde_json::from_slice(json)?;
            Ok(decode(row.payload).map(|kind| Event::new(kind, row.timestamp.0)))
        }
        events.extend(match row_type(json)?.as_str() {
            "session_meta" | "turn_context" => read(json, |context| self.context(context))?,
            "response_item" => read(json, |item| self.item(item))?,
            "event_msg" => read(json, |notice| self.notice(notice))?,
            "token_usage_record" => read(json, |record| self.usage_record(record))?,
            "compacted" => {
                read(json, |serde::de::IgnoredAny| Some(Kind::Compaction(Compaction::default())))?
            }
            _ => None,
        });
        Ok(())
    }
}

impl Rollout {
    fn context(&mut self, context: Context) -> Option<Kind> {
        self.thread = self.thread.take().or(context.id);
        self.model = context.model.or(self.model.take());
        self.cwd = context.cwd.or(self.cwd.take());
        let is_first = !std::mem::replace(&mut self.has_started, true);
        is_first.then(|| Kind::SessionStart(SessionStart::new("codex", self.cwd.clone())))
    }

    fn item(&mut self, item: Item) -> Option<Kind> {
        let call = match item {
            Item::Message { role, content } if role == "assistant" => {
                self.reply.text.push_str(&content.0);
                return None;
            }
            Item::FunctionCall { call_id, name, namespace, arguments } => {
                let input = json::arguments(arguments);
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
                return Some(Kind::ToolResult(tool_result(&call_id, &output.0, exit_code)));
            }
            _ => return None,
        };
        self.reply.tool_calls = self.reply.tool_calls.saturating_add(1);
        Some(Kind::ToolCall(call.in_directory(self.cwd.clone())))
    }

    fn notice(&mut self, notice: Notice) -> Option<Kind> {
        match notice {
            Notice::UserMessage { message } => self.prompt(message, false),
            Notice::ItemCompleted { item: Completed::UserMessage { content } } => {
                self.prompt(content, true)
            }
            Notice::ItemCompleted { item: Completed::CommandExecution { id, exit_code } } => {
                *self.exit_codes.entry(&id).0 = exit_code;
                None
            }
            Notice::TokenCount { info } => self.running_total(&info?),
            Notice::TaskStarted { model_context_window } => {
                self.context_window = model_context_window.or(self.context_window);
                None
            }
            Notice::TaskComplete { last_agent_message } => {
                Some(Event::finish_attempt(last_agent_message.unwrap_or_default()).kind)
            }
            Notice::TurnAborted {} => Some(Kind::Interrupt),
            _ => None,
        }
    }

    fn prompt(&mut self, Text(text): Text, is_item: bool) -> Option<Kind> {
        (*self.prompts_are_items.get_or_insert(is_item) == is_item)
            .then(|| Event::prompt(text).kind)
    }

    fn usage_record(&mut self, record: UsageRecord) -> Option<Kind> {
        let recorded = self.recorded.get_or_insert_default();
        // A subagent's rollout may begin with a copy of its parent's.
        let is_inherited = record
            .thread_id
            .as_ref()
            .zip(self.thread.as_ref())
            .is_some_and(|(theirs, ours)| theirs != ours);
        if is_inherited || record.response_id.is_some_and(|id| !recorded.is_new(&id)) {
            return None;
        }
        Some(self.reply_costing(record.usage?.tokens(), record.model))
    }

    fn running_total(&mut self, totals: &Totals) -> Option<Kind> {
        self.context_window = totals.model_context_window.or(self.context_window);
        let total = totals.total_token_usage?.tokens();
        let spent = match self.total.replace(total) {
            Some(before) if before.total() <= total.total() => total - before,
            // The first total may be carried over from another rollout, and a lower one starts anew.
            _ => totals.last_token_usage.map_or(total, RawUsage::tokens),
        };
        (self.recorded.is_none() && spent.total() > 0).then(|| self.reply_costing(spent, None))
    }

    fn reply_costing(&mut self, tokens: Tokens, model: Option<String>) -> Kind {
        let usage = Usage::new(model.or_else(|| self.model.clone()), tokens)
            .with_context_window(self.context_window);
        Kind::ModelReply({
            self.reply.usage = Some(usage);
            std::mem::take(&mut self.reply)
        })
    }
}

/// How a command ended, if this row says.
pub(super) fn exit_code_in(row: &[u8], call: &str) -> Option<i32> {
    match serde_json::from_slice::<Row<Notice>>(row).ok()?.payload {
        Notice::ItemCompleted { item: Completed::CommandExecution { id, exit_code } }
            if id == call =>
        {
            exit_code
        }
        _ => None,
    }
}

/// What came of a call, if this row says, and it isn't still running.
pub(super) fn result_in(row: &[u8], call: &str) -> Option<ToolResult> {
    match serde_json::from_slice::<Row<Item>>(row).ok()?.payload {
        Item::FunctionCallOutput { call_id, output: Text(output) } if call_id == call => {
            let is_running = output.lines().take(4).any(|line| line.starts_with("Process running"));
            (!is_running).then(|| tool_result(call, &output, None))
        }
        _ => None,
    }
}

pub(super) fn context_window_in(row: &[u8]) -> Option<u64> {
    match serde_json::from_slice::<Row<Notice>>(row).ok()?.payload {
        Notice::TokenCount { info } => info?.model_context_window,
        Notice::TaskStarted { model_context_window } => model_context_window,
        _ => None,
    }
}

/// Takes the output out of its wrapping, whose ids and timings differ every time.
pub(super) fn tool_result(id: &str, wrapped: &str, mut exit_code: Option<i32>) -> ToolResult {
    #[derive(Deserialize)]
    struct Structured {
        output: String,
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        exit_code: i32,
    }
    if let Ok(Structured { output, metadata }) = serde_json::from_str(wrapped) {
        return ToolResult::exited(id, metadata.exit_code, output);
    }

    let mut output = wrapped;
    while ["Chunk ID: ", "Wall time: ", "Exit code: "].iter().any(|start| output.starts_with(start))
        && let Some((header, rest)) = output.split_once("\nOutput:")
    {
        let code_in = |line: &str| {
            line.strip_prefix("Exit code: ")
                .or(line.strip_prefix("Process exited with code "))?
                .parse()
                .ok()
        };
        exit_code = header.lines().find_map(code_in).or(exit_code);
        output = rest.strip_prefix('\n').unwrap_or(rest);
    }
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| wrapped.starts_with(start));
    match exit_code {
        _ if starts_with_any(REFUSALS) => ToolResult::new(id, Outcome::Denied, output),
        _ if wrapped.starts_with("aborted") => ToolResult::new(id, Outcome::Interrupted, output),
        Some(exit_code) => ToolResult::exited(id, exit_code, output),
        None if starts_with_any(FAILURES) => ToolResult::new(id, Outcome::Failed, output),
        None => ToolResult::new(id, Outcome::Succeeded, output),
    }
}
