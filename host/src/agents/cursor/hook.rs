//! The hook protocol and settings of Cursor.

use std::path::{Path, PathBuf};

use anyhow::bail;
use fusebox_core::event::{Event, Kind, Outcome, ResultTag, ToolResult};
use serde_json::{Value, json};

use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::hook::{Hook, HookContext, HookPhase, Objection, Payload, Reply};
use crate::agents::hook_file::{Handler, HookFormat, JsonLayout, ManagedFile};
use crate::agents::json::{parse_arguments, to_plain_text};
use crate::agents::launch::Launch;
use crate::agents::process::Process;

/// Cursor discards the whole file if it does not know one event, so only documented ones are used.
const HOOKS: &[Hook] = &[
    Hook::new("sessionStart", HookPhase::SessionStart).shown_to_model(),
    Hook::new("beforeSubmitPrompt", HookPhase::Prompt),
    Hook::new("preToolUse", HookPhase::BeforeTool),
    Hook::new("postToolUse", HookPhase::AfterTool).shown_to_model(),
    Hook::new("postToolUseFailure", HookPhase::AfterTool),
    Hook::new("preCompact", HookPhase::Compaction).shown_to_user(),
    Hook::new("stop", HookPhase::Finish),
    Hook::new("sessionEnd", HookPhase::SessionEnd),
];
const LAYOUT: JsonLayout = JsonLayout {
    is_grouped: false,
    version: Some(1),
    command_key: "command",
    entry: |handler| json!({ "command": handler.command, "timeout": handler.timeout, "failClosed": handler.blocks_on_failure }),
};

pub(crate) struct Cursor;

impl Client for Cursor {
    fn display_name(&self) -> &'static str {
        "Cursor"
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn decode_payload(&self, json: &[u8]) -> serde_json::Result<Payload> {
        let mut payload: Payload = serde_json::from_slice(json)?;
        if let Some(conversation) = payload.conversation_id.as_str() {
            conversation.clone_into(&mut payload.session_id);
        }
        if let Some(name) = payload.tool_name.as_deref().and_then(|tool| tool.strip_prefix("MCP:"))
        {
            payload.tool_name = Some(format!("mcp__{name}"));
        }
        payload.tool_input = parse_arguments(payload.tool_input.take()).unwrap_or_else(|text| text);
        Ok(payload)
    }

    fn is_running_hooks_of(&self, agent: &str, payload: &Payload) -> bool {
        agent == "claude" && payload.conversation_id.is_string()
    }

    fn events(
        &self,
        hook: &Hook,
        mut payload: Payload,
        context: &mut HookContext,
    ) -> anyhow::Result<Vec<Event>> {
        Ok(match hook.phase {
            HookPhase::AfterTool if hook.name == "postToolUse" => {
                let call = payload.take_call()?;
                let result = parse_output(&call.id, payload.tool_output.take());
                payload.result_events(call, result, context)
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let result = parse_failure(&call.id, &payload);
                payload.unseen_result_events(call, result, context)
            }
            HookPhase::Finish if payload.status == "aborted" => {
                vec![payload.event(Kind::Interrupt)]
            }
            HookPhase::Finish if payload.status == "error" => Vec::new(),
            _ => Vec::from_iter(payload.common_event(hook, |_| false)?),
        })
    }

    fn is_unattended(&self, _: &Payload, process: Option<&Process>) -> bool {
        process.is_some_and(|client| client.has_option(&["-p", "--print"]))
    }

    /// Always returns `false`, because Cursor does not enforce `ask` at `preToolUse`.
    fn can_ask(&self, _: &Payload, _: Option<&Process>) -> bool {
        false
    }

    /// There is always a reply, because Cursor can take empty output for a failure.
    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Vec<Value> {
        vec![match (&reply.objection, hook.phase) {
            (Some(objection), HookPhase::BeforeTool) => {
                let reason = objection.reason();
                json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
            }
            (None, HookPhase::BeforeTool) => json!({ "permission": "allow" }),
            (Some(Objection::Halt(reason)), HookPhase::Prompt) => {
                json!({ "continue": false, "user_message": reason })
            }
            (_, HookPhase::Prompt) => json!({ "continue": true }),
            (Some(Objection::Refuse(reason)), HookPhase::Finish) => {
                json!({ "followup_message": reason })
            }
            (Some(Objection::Halt(reason)), _) if hook.reaches_model => {
                json!({ "additional_context": reason })
            }
            _ => match (&reply.context, &reply.notice) {
                (Some(context), _) => json!({ "additional_context": context }),
                (None, Some(notice)) => json!({ "user_message": notice }),
                (None, None) => json!({}),
            },
        }]
    }

    /// Returns `None`, because the format is not documented.
    fn transcript_format(&self) -> Option<&'static dyn Format> {
        None
    }

    fn hook_format(&self) -> HookFormat {
        HookFormat::Json(&LAYOUT)
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        let (SettingsScope::User { home: dir } | SettingsScope::Project { root: dir }) = place;
        dir.join(".cursor/hooks.json")
    }

    fn managed_file(&self) -> Option<ManagedFile> {
        let path = if cfg!(target_os = "macos") {
            "/Library/Application Support/Cursor/hooks.json"
        } else {
            "/etc/cursor/hooks.json"
        };
        Some(ManagedFile { path: path.into(), format: self.hook_format(), limitation: None })
    }

    fn add_hooks_to_launch(&self, _: &mut Launch, _: &[Handler]) -> anyhow::Result<()> {
        bail!(
            "it takes no hooks for one launch; run `fusebox init cursor`, and supervise `cursor-agent`"
        )
    }

    fn hook_problems(&self, _: &Path, _: &Path) -> Vec<String> {
        Vec::new()
    }
}

fn parse_output(id: &str, output: Value) -> ToolResult {
    let output = parse_arguments(output).unwrap_or_else(|text| text);
    let code = output.get("exitCode").and_then(Value::as_i64).and_then(|code| code.try_into().ok());
    match code {
        Some(code) => {
            let streams =
                ["output", "stdout", "stderr"].iter().filter_map(|key| output.get(key)?.as_str());
            ToolResult::exited(id, code, streams.collect::<Vec<_>>().join("\n").trim())
        }
        None if output.is_null() => ToolResult::unknown(id),
        None => ToolResult::new(id, Outcome::Succeeded, to_plain_text(&output)),
    }
}

fn parse_failure(id: &str, payload: &Payload) -> ToolResult {
    let outcome = match payload.failure_type.as_str() {
        _ if payload.is_interrupt == true => Outcome::Interrupted,
        Some("permission_denied") => Outcome::Denied,
        _ => Outcome::Failed,
    };
    ToolResult::new(id, outcome, payload.error_message.as_str().unwrap_or_default())
        .tagged_if(payload.failure_type == "timeout", ResultTag::Truncated)
}
