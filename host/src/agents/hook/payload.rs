//! The JSON object that a client writes to a hook's standard input.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use fusebox_core::event::{
    Compaction, Event, Fingerprint, FinishAttempt, Kind, Prompt, SessionEnd, SessionStart,
    ToolCall, ToolResult,
};
use serde::Deserialize;
use serde_json::Value;

use super::context::HookContext;
use super::definition::{Hook, HookPhase};
use super::reply::FINISH_REFUSAL_PREFIX;
use crate::agents::json::{self, or_default};

/// Gemini CLI sends the whole conversation, which with a full context window is a few megabytes.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 32 << 20;

/// The fields that Fusebox uses from any client's payload. Fields whose type varies are left as
/// JSON values.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Payload {
    #[serde(deserialize_with = "or_default")]
    pub(crate) hook_event_name: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) session_id: String,
    pub(crate) cwd: Option<String>,
    pub(crate) agent_id: Option<String>,
    pub(crate) transcript_path: Option<PathBuf>,
    pub(in crate::agents) permission_mode: Value,
    pub(in crate::agents) model: Value,
    pub(in crate::agents) context_window: Value,
    pub(in crate::agents) prompt: json::Text,
    pub(in crate::agents) prompt_id: Value,
    pub(in crate::agents) source: Value,
    pub(in crate::agents) trigger: Value,
    pub(in crate::agents) session_crons: Value,
    pub(in crate::agents) agent_transcript_path: Value,

    pub(in crate::agents) tool_name: Option<String>,
    pub(in crate::agents) tool_input: Value,
    pub(in crate::agents) tool_use_id: Option<String>,
    pub(in crate::agents) tool_response: Value,
    pub(in crate::agents) error: Value,
    pub(in crate::agents) is_interrupt: Value,
    #[serde(deserialize_with = "or_default")]
    pub(in crate::agents) tool_calls: Vec<Payload>,

    pub(in crate::agents) kind: Value,
    pub(in crate::agents) token_usage: Value,
    #[serde(deserialize_with = "or_default")]
    pub(in crate::agents) llm_request: LlmRequest,
    pub(in crate::agents) llm_response: Value,

    #[serde(alias = "prompt_response")]
    pub(in crate::agents) last_assistant_message: json::Text,
    pub(in crate::agents) background_tasks: Value,

    /// The client's own event, as a plugin passes it on. Only that client's module reads it.
    pub(in crate::agents) details: Value,
    /// Whether the client has an interface that a person can use. Only plugins report this.
    pub(in crate::agents) has_ui: bool,

    // Copilot CLI, Cursor and VS Code also run Claude Code's hooks, and use these fields.
    pub(in crate::agents) tool_result: Value,
    pub(in crate::agents) tool_output: Value,
    pub(in crate::agents) error_message: Value,
    pub(in crate::agents) timestamp: Value,
    pub(in crate::agents) conversation_id: Value,
    #[serde(rename = "sessionId")]
    pub(in crate::agents) camel_case_session_id: Value,
    pub(in crate::agents) workspace_roots: Value,
    pub(in crate::agents) status: Value,
    pub(in crate::agents) failure_type: Value,
}

#[derive(Debug, Default, Deserialize)]
pub(in crate::agents) struct LlmRequest {
    pub(in crate::agents) model: Option<String>,
}

impl Payload {
    /// Checks the input, and parses it with the client's `decode` function.
    pub(crate) fn parse(
        json: &mut Vec<u8>,
        decode: impl FnOnce(&[u8]) -> serde_json::Result<Self>,
    ) -> anyhow::Result<Self> {
        ensure!(
            json.len() <= MAX_PAYLOAD_BYTES,
            "the hook's input is larger than {} MiB, which is the most that Fusebox reads",
            MAX_PAYLOAD_BYTES >> 20
        );
        json::sanitize(json);
        ensure!(json.trim_ascii_start().starts_with(b"{"), "the hook's input is not a JSON object");
        let mut payload = decode(json).context("the hook's input is not valid")?;
        if payload.session_id.is_empty() {
            let id = payload.conversation_id.as_str().or(payload.camel_case_session_id.as_str());
            payload.session_id = id.unwrap_or_default().to_owned();
        }
        if payload.cwd.as_ref().is_none_or(String::is_empty) {
            payload.cwd = payload.workspace_roots.get(0).and_then(Value::as_str).map(str::to_owned);
        }
        Ok(payload)
    }

    /// Finds the name of the event in input that may be truncated or invalid.
    pub(crate) fn find_event_name(json: &[u8]) -> Option<&str> {
        let key = b"\"hook_event_name\"";
        let after_key = json.get(memchr::memmem::find(json, key)? + key.len()..)?;
        str::from_utf8(after_key.split(|&byte| byte == b'"').nth(1)?).ok()
    }

    pub(in crate::agents) fn event(&self, kind: Kind) -> Event {
        Event::from(kind).in_subagent(self.agent_id.clone())
    }

    pub(in crate::agents) fn take_call(&mut self) -> anyhow::Result<ToolCall> {
        let tool =
            self.tool_name.clone().context("the hook's input names no tool in `tool_name`")?;
        let id = match &self.tool_use_id {
            Some(id) => id.clone(),
            None => derive_call_id(&tool, &self.tool_input)?,
        };
        Ok(ToolCall::new(id, tool, self.tool_input.take()).in_directory(self.cwd.clone()))
    }

    pub(in crate::agents) fn take_prompt(&mut self, is_synthetic: fn(&str) -> bool) -> Prompt {
        let text = std::mem::take(&mut self.prompt.0);
        // Clients submit the refusal of a finish as the next prompt.
        let is_finish_refusal = text.starts_with(FINISH_REFUSAL_PREFIX);
        let synthetic = text.trim().is_empty() || is_finish_refusal || is_synthetic(&text);
        Prompt::new(text, synthetic)
    }

    /// Returns the event for a result. The call comes first if no earlier hook reported it.
    pub(in crate::agents) fn result_events(
        &self,
        call: ToolCall,
        result: ToolResult,
        context: &HookContext,
    ) -> Vec<Event> {
        let call = (!context.calls.is_open(&call.id)).then_some(Kind::ToolCall(call));
        call.into_iter().chain([Kind::ToolResult(result)]).map(|kind| self.event(kind)).collect()
    }

    /// Like [`Self::result_events`], for a client that also reports the calls that Fusebox refused.
    pub(in crate::agents) fn unseen_result_events(
        &self,
        call: ToolCall,
        result: ToolResult,
        context: &HookContext,
    ) -> Vec<Event> {
        if context.calls.has_ended(&call.id) {
            return Vec::new();
        }
        self.result_events(call, result, context)
    }

    /// Returns the event for a phase that means the same in every client.
    pub(in crate::agents) fn common_event(
        &mut self,
        hook: &Hook,
        is_synthetic: fn(&str) -> bool,
    ) -> anyhow::Result<Option<Event>> {
        let kind = match hook.phase {
            HookPhase::SessionStart => Kind::SessionStart(SessionStart::default()),
            HookPhase::Prompt => Kind::Prompt(self.take_prompt(is_synthetic)),
            HookPhase::BeforeModel => Kind::ModelRequest,
            HookPhase::BeforeTool => Kind::ToolCall(self.take_call()?),
            HookPhase::Compaction => Kind::Compaction(Compaction::new(self.trigger == "manual")),
            HookPhase::Interrupt => Kind::Interrupt,
            HookPhase::Finish => {
                let tasks = self.background_tasks.as_array().into_iter().flatten();
                let running = tasks
                    .filter(|task| task.get("status").is_none_or(|status| status == "running"));
                let name = |task: &Value| {
                    ["description", "command", "id"]
                        .iter()
                        .find_map(|key| task.get(key)?.as_str().map(str::to_owned))
                };
                let background_tasks = running.filter_map(name).collect();
                Kind::FinishAttempt(FinishAttempt::new(
                    std::mem::take(&mut self.last_assistant_message.0),
                    background_tasks,
                ))
            }
            HookPhase::SessionEnd => Kind::SessionEnd(SessionEnd::default()),
            HookPhase::AfterModel
            | HookPhase::Permission
            | HookPhase::AfterTool
            | HookPhase::AfterBatch
            | HookPhase::SubagentEnd => {
                return Ok(None);
            }
        };
        Ok(Some(self.event(kind)))
    }
}

/// Returns an id for a call that has none. Identical calls share one, and their results are matched
/// in order.
pub(in crate::agents) fn derive_call_id(tool: &str, input: &Value) -> serde_json::Result<String> {
    Ok(Fingerprint::of(serde_json::to_vec(&(tool, input))?).to_string())
}
