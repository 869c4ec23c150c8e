//! The hook protocol of Copilot CLI.
//!
//! Only a reply to `permissionRequest` can end the loop, and a call that `preToolUse` denies never
//! gets there. A halt therefore lets a call pass the first hook if the second is certain to follow.

use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Outcome, ToolResult};
use serde_json::{Value, json};

use super::format::Transcripts;
use super::{launch, live, paths, payload, settings, tools, transcript};
use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::environment::is_enabled;
use crate::agents::hook::{Hook, HookContext, HookPhase, Objection, Payload, Reply};
use crate::agents::hook_file::{Handler, HookFormat, ManagedFile};
use crate::agents::json::to_plain_text;
use crate::agents::launch::Launch;
use crate::agents::process::Process;

const HOOKS: &[Hook] = &[
    Hook::new("sessionStart", HookPhase::SessionStart).shown_to_model().shown_to_user(),
    Hook::new("userPromptSubmitted", HookPhase::Prompt).shown_to_model().shown_to_user(),
    Hook::new("preToolUse", HookPhase::BeforeTool).shown_to_model().shown_to_user(),
    Hook::new("permissionRequest", HookPhase::Permission).shown_to_user(),
    Hook::new("postToolUse", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("postToolUseFailure", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("preCompact", HookPhase::Compaction),
    Hook::new("agentStop", HookPhase::Finish).shown_to_user(),
    Hook::new("sessionEnd", HookPhase::SessionEnd),
];
/// These tools cannot run without a `permissionRequest`.
const TOOLS_WITH_PERMISSION: &[&str] = &["bash", "create", "edit"];
const PROMPT_OPTIONS: &[&str] = &["-p", "--prompt"];

pub(crate) struct CopilotCli;

impl Client for CopilotCli {
    fn display_name(&self) -> &'static str {
        "Copilot CLI"
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn decode_payload(&self, json: &[u8]) -> serde_json::Result<Payload> {
        payload::decode(json)
    }

    fn probe_payload(&self, _: &Hook, session: &str, cwd: &str) -> Value {
        json!({ "sessionId": session, "cwd": cwd, "toolName": "view", "toolArgs": { "path": cwd } })
    }

    /// The variable alone would also match a Claude Code that this client's command started.
    fn is_running_hooks_of(&self, agent: &str, payload: &Payload) -> bool {
        agent == "claude" && !payload.timestamp.is_null() && is_enabled("COPILOT_CLI")
    }

    fn events(
        &self,
        hook: &Hook,
        mut payload: Payload,
        context: &mut HookContext,
    ) -> anyhow::Result<Vec<Event>> {
        let mut events = live::read_new(hook, &payload, context)?;
        if hook.phase == HookPhase::AfterTool {
            let call = payload.take_call()?;
            let text = payload.tool_result.get("textResultForLlm").and_then(Value::as_str);
            let result = match (text, &payload.error) {
                (Some(text), _)
                    if payload
                        .tool_result
                        .get("resultType")
                        .is_some_and(|kind| kind == "failure") =>
                {
                    ToolResult::new(&call.id, Outcome::Failed, text)
                }
                (Some(text), _) => tools::parse_result(&call.id, &call.tool, text),
                (None, Value::Null) => ToolResult::unknown(&call.id),
                (None, error) => ToolResult::new(&call.id, Outcome::Failed, to_plain_text(error)),
            };
            events.extend(payload.unseen_result_events(call, result, context));
            return Ok(events);
        }
        if hook.phase == HookPhase::Finish && payload.agent_id.is_none() {
            let text = payload.transcript_path.as_deref().and_then(transcript::last_reply);
            payload.last_assistant_message = text.unwrap_or_default();
        }
        events.extend(payload.common_event(hook, is_synthetic)?);
        Ok(events)
    }

    fn is_unattended(&self, _: &Payload, process: Option<&Process>) -> bool {
        process.is_some_and(|client| client.has_option(PROMPT_OPTIONS) || !client.is_on_terminal())
    }

    /// Without its terminal interface, the client denies the call and gives no approval code.
    fn can_ask(&self, payload: &Payload, process: Option<&Process>) -> bool {
        !self.is_unattended(payload, process)
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Vec<Value> {
        let decide = |decision: &str, reason: &str| json!({ "permissionDecision": decision, "permissionDecisionReason": reason });
        let answer = match (&reply.objection, hook.phase) {
            (Some(Objection::Ask(reason)), HookPhase::BeforeTool) => Some(decide("ask", reason)),
            (Some(objection), HookPhase::BeforeTool) => Some(decide("deny", objection.reason())),
            (Some(objection), HookPhase::Permission) => Some(json!({
                "behavior": "deny",
                "message": objection.reason(),
                "interrupt": matches!(objection, Objection::Halt(_)),
            })),
            (Some(Objection::Refuse(reason)), HookPhase::Finish) => {
                Some(json!({ "decision": "block", "reason": reason }))
            }
            // The loop ends at the next call, unless this makes the model stop first.
            (Some(Objection::Halt(reason)), HookPhase::Prompt | HookPhase::AfterTool) => {
                Some(json!({ "additionalContext": reason }))
            }
            _ => reply.context.as_ref().map(|context| json!({ "additionalContext": context })),
        };
        let notice =
            reply.notice.as_ref().map(|notice| json!({ "type": "progress", "message": notice }));
        notice.into_iter().chain(answer).collect()
    }

    fn defers_halt(&self, hook: &Hook, payload: &Payload, process: Option<&Process>) -> bool {
        hook.phase == HookPhase::BeforeTool
            && payload
                .tool_name
                .as_deref()
                .is_some_and(|tool| TOOLS_WITH_PERMISSION.contains(&tool))
            && !process.is_some_and(|client| self.needs_interrupt(hook, client))
    }

    /// A signal also ends subagents and loops of reads, but it would close the terminal interface.
    fn needs_interrupt(&self, hook: &Hook, process: &Process) -> bool {
        let is_in_loop = matches!(hook.phase, HookPhase::Prompt | HookPhase::AfterTool)
            || hook.phase.can_block_call();
        is_in_loop && process.has_option(PROMPT_OPTIONS)
    }

    fn transcript_format(&self) -> Option<&'static dyn Format> {
        Some(&Transcripts)
    }

    fn user_dir(&self, home: &Path) -> PathBuf {
        paths::config_dir(home)
    }

    fn hook_format(&self) -> HookFormat {
        settings::HOOK_FORMAT
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        match place {
            SettingsScope::User { home } => settings::user_hooks(home),
            SettingsScope::Project { root } => settings::project_hooks(root),
        }
    }

    fn managed_file(&self) -> Option<ManagedFile> {
        let path = "/etc/github-copilot/policy.d/fusebox.json".into();
        Some(ManagedFile { path, format: self.hook_format(), limitation: None })
    }

    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        launch::add_hooks(launch, handlers)
    }

    fn grant_permissions(&self, launch: &mut Launch) -> anyhow::Result<Option<String>> {
        Ok(launch::grant_permissions(launch))
    }

    fn hook_settings_files(&self, home: &Path, root: &Path) -> Vec<PathBuf> {
        settings::files(home, root)
    }

    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        settings::problems(home, project)
    }
}

/// The client announces the end of a background task with a prompt.
fn is_synthetic(prompt: &str) -> bool {
    prompt.starts_with("<system_notification>")
}
