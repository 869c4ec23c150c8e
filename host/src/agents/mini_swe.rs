//! Decodes mini-swe-agent's trajectories, in which each reply runs a shell command.

use std::path::Path;

use fusebox_core::event::{
    Event, Kind, ModelReply, Outcome, SessionEnd, SessionStart, Tokens, ToolCall, ToolResult, Usage,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::decode::{Decoder, Fields, Format, TranscriptIds};
use super::json::{self, Text, Time, or_default};

const FENCES: [&str; 2] = ["```bash", "```mswea_bash_command"];

pub(super) struct Trajectories;

impl Format for Trajectories {
    fn name(&self) -> &'static str {
        "mini-swe-agent"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        let is_named = fields.text("trajectory_format").starts_with("mini-swe-agent");
        // Old versions name no format. OpenCode's export has the same keys, and an id in `info`.
        let is_unnamed = fields.has(&["messages"])
            && fields.get::<Value>("info").is_some_and(|info| info.get("id").is_none());
        (is_named || is_unnamed).then(TranscriptIds::default)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(TrajectoryDecoder)
    }
}

struct TrajectoryDecoder;

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    info: Value,
    messages: Vec<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: String,
    content: Text,
    timestamp: Time,
    #[serde(deserialize_with = "or_default")]
    tool_calls: Vec<Call>,
    tool_call_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    extra: Extra,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    cost: Option<f64>,
    timestamp: Time,
    #[serde(deserialize_with = "or_default")]
    response: Response,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    model: Option<String>,
    created: Time,
    usage: Option<RawUsage>,
}

#[derive(Deserialize)]
struct RawUsage {
    prompt_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
    cache_creation_input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

impl Decoder for TrajectoryDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        let Document { info, messages } = serde_json::from_slice(json)?;
        let text = |pointer| {
            info.pointer(pointer)
                .and_then(Value::as_str)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let start = SessionStart::new("mini-swe-agent", text("/config/environment/cwd"));
        events.push(Kind::SessionStart(start).into());

        let mut time = None;
        let mut open_call = None;
        let mut is_first_prompt = true;
        for (index, message) in messages.into_iter().enumerate() {
            time = message
                .timestamp
                .0
                .or(message.extra.timestamp.0)
                .or(message.extra.response.created.0)
                .or(time);
            let event = |kind| Event::new(kind, time);
            match message.role.as_str() {
                "assistant" => {
                    let calls = parse_calls(&message, index);
                    open_call = calls
                        .first()
                        .filter(|_| message.tool_calls.is_empty())
                        .map(|call| call.id.clone());
                    let usage = parse_usage(&message.extra, text("/config/model/model_name"));
                    let tool_calls = calls.len().try_into().unwrap_or(u32::MAX);
                    let mut reply = ModelReply::new(message.content.0, tool_calls, usage);
                    reply.malformed = tool_calls == 0;
                    events.push(event(Kind::ModelReply(reply)));
                    events.extend(calls.into_iter().map(Kind::ToolCall).map(event));
                }
                "user" if std::mem::take(&mut is_first_prompt) => {
                    events.push(event(Event::prompt(message.content.0).kind))
                }
                "user" | "tool" | "exit" => {
                    let id = message.tool_call_id.or(open_call.take());
                    events.extend(id.map(|id| {
                        event(Kind::ToolResult(parse_observation(&id, &message.content.0)))
                    }));
                }
                _ => {}
            }
        }

        if text("/exit_status").is_some_and(|status| status == "Submitted") {
            events.push(Event::new(Event::finish_attempt("").kind, time));
        }
        // The agent reports a cost of zero for a model whose price it does not know.
        let cost_usd = info
            .pointer("/model_stats/instance_cost")
            .and_then(Value::as_f64)
            .filter(|&cost| cost > 0.0);
        let total = cost_usd.map(|_| Usage::default().with_cost(cost_usd));
        events.push(Event::new(Kind::SessionEnd(SessionEnd::new(total)), time));
        Ok(())
    }
}

/// Returns the calls in a reply.
///
/// New versions use the API's tool calls. Old versions run the reply's code block, if it has
/// exactly one.
fn parse_calls(message: &Message, index: usize) -> Vec<ToolCall> {
    if !message.tool_calls.is_empty() {
        let input = |call: &Call| {
            json::parse_arguments(call.function.arguments.clone()).unwrap_or_else(|text| text)
        };
        return message
            .tool_calls
            .iter()
            .map(|call| ToolCall::new(&call.id, &call.function.name, input(call)))
            .collect();
    }
    match FENCES.iter().flat_map(|fence| code_blocks(&message.content.0, fence)).collect::<Vec<_>>()
        [..]
    {
        [command] => {
            vec![ToolCall::new(index.to_string(), "bash", json!({ "command": command.trim() }))]
        }
        _ => Vec::new(),
    }
}

fn code_blocks<'a>(mut text: &'a str, fence: &str) -> Vec<&'a str> {
    let mut blocks = Vec::new();
    while let Some((_, opened)) = text.split_once(fence) {
        text = opened;
        if let Some(body) = opened.trim_start_matches([' ', '\t', '\r']).strip_prefix('\n') {
            let Some((block, rest)) = body.split_once("\n```") else { break };
            blocks.push(block);
            text = rest;
        }
    }
    blocks
}

fn parse_usage(extra: &Extra, configured_model: Option<String>) -> Option<Usage> {
    let raw_usage = extra.response.usage.as_ref()?;
    let tokens = Tokens::from_prompt(
        raw_usage.prompt_tokens?,
        raw_usage
            .prompt_tokens_details
            .as_ref()
            .and_then(|details| details.cached_tokens)
            .unwrap_or(0),
        raw_usage.cache_creation_input_tokens.unwrap_or(0),
        raw_usage.completion_tokens.unwrap_or(0),
    );
    let cost_usd = raw_usage.cost.or(extra.cost).filter(|&cost| cost > 0.0);
    Some(Usage::new(extra.response.model.clone().or(configured_model), tokens).with_cost(cost_usd))
}

/// Parses a command's result from XML-like tags or from JSON. Any other text is used unchanged.
pub(super) fn parse_observation(id: &str, text: &str) -> ToolResult {
    #[derive(Deserialize)]
    struct Structured {
        returncode: i32,
        output: Option<String>,
        output_head: Option<String>,
        output_tail: Option<String>,
        exception_info: Option<String>,
    }
    let between = |tag: &str| {
        Some(
            text.split_once(&format!("<{tag}>"))?
                .1
                .rsplit_once(&format!("</{tag}>"))?
                .0
                .trim_matches('\n'),
        )
    };
    let tagged_output = || {
        ["output", "output_head", "output_tail"]
            .into_iter()
            .filter_map(between)
            .collect::<Vec<_>>()
            .join("\n")
    };

    if let Ok(structured) = serde_json::from_str::<Structured>(text) {
        let was_not_run = structured.exception_info.as_deref() == Some("action was not executed");
        let output: Vec<_> = [
            structured.output,
            structured.output_head,
            structured.output_tail,
            structured.exception_info,
        ]
        .into_iter()
        .flatten()
        .collect();
        let result = ToolResult::exited(id, structured.returncode, output.join("\n"));
        return if was_not_run {
            ToolResult::new(id, Outcome::Interrupted, result.output)
        } else {
            result
        };
    }
    let exit_code =
        text.strip_prefix("<returncode>").and_then(|rest| rest.split_once('<')?.0.parse().ok());
    match exit_code {
        Some(exit_code) => ToolResult::exited(id, exit_code, tagged_output()),
        None if text.starts_with("The last command") => {
            ToolResult::new(id, Outcome::Failed, tagged_output() + "\ntimed out")
        }
        None => ToolResult::new(id, Outcome::Succeeded, text),
    }
}
