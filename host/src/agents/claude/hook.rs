//! The hook protocol and settings of Claude Code.

use std::env;
use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Kind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::format::Transcripts;
use super::paths::config_dir;
use super::prompts::{Schedule, late_results};
use super::results::{repeats_failure, reported_result, unreported_result};
use super::text::is_synthetic;
use super::{launch, live_usage, settings};
use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::hook::{Hook, HookContext, HookOutput, HookPhase, Objection, Payload, Reply};
use crate::agents::hook_file::{Handler, ManagedFile};
use crate::agents::launch::Launch;
use crate::agents::process::Process;
use crate::agents::settings::SettingsFile;

/// `Stop` shows no text to the model, because that would make the agent continue.
const HOOKS: &[Hook] = &[
    Hook::new("SessionStart", HookPhase::SessionStart).shown_to_model().shown_to_user(),
    Hook::new("UserPromptSubmit", HookPhase::Prompt).shown_to_model().shown_to_user(),
    Hook::new("PreToolUse", HookPhase::BeforeTool).shown_to_model().shown_to_user(),
    Hook::new("PostToolUse", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("PostToolUseFailure", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("PostToolBatch", HookPhase::AfterBatch).shown_to_model().shown_to_user(),
    Hook::new("PostCompact", HookPhase::Compaction),
    Hook::new("SubagentStop", HookPhase::SubagentEnd),
    Hook::new("Stop", HookPhase::Finish).shown_to_user(),
    Hook::new("SessionEnd", HookPhase::SessionEnd),
];

const STATE_NAME: &str = "claude";

/// What one hook leaves for the next. The names in JSON are part of the journal's format.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct State {
    forked_at: Option<Timestamp>,
    schedule: Schedule,
}

pub(crate) struct ClaudeCode;

impl Client for ClaudeCode {
    fn display_name(&self) -> &'static str {
        "Claude Code"
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn events(
        &self,
        hook: &Hook,
        mut payload: Payload,
        context: &mut HookContext,
    ) -> anyhow::Result<Vec<Event>> {
        let mut state: State = context.client_states.load(STATE_NAME)?;
        if hook.phase == HookPhase::SessionStart && payload.source == "fork" {
            state.forked_at = Some(context.now);
        }
        state.schedule.record_waiting_jobs(&payload);
        let mut events = Vec::new();
        // A subagent's hook can run before the prompt has a row, and a prompt would close the call
        // whose result this hook reports.
        if payload.agent_id.is_none()
            && !matches!(hook.phase, HookPhase::AfterTool | HookPhase::AfterBatch)
            && let Some(prompt) = state.schedule.take_deferred(payload.transcript_path.as_deref())
        {
            events.push(Kind::Prompt(prompt).into());
        }
        events.extend(live_usage::read(&payload, context.cursors, state.forked_at)?);
        match hook.phase {
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let has_ended =
                    context.calls.has_ended(&call.id) && !context.calls.is_open(&call.id);
                if !(has_ended && repeats_failure(&payload)) {
                    state.schedule.record_call(&call);
                    let result = reported_result(&call.id, &payload);
                    events.extend(payload.result_events(call, result, context));
                }
            }
            HookPhase::AfterBatch => {
                for mut entry in std::mem::take(&mut payload.tool_calls) {
                    entry.cwd.clone_from(&payload.cwd);
                    let call = entry.take_call()?;
                    if !context.calls.has_ended(&call.id) {
                        let result = unreported_result(&call.id, &entry.tool_response);
                        events.extend(payload.result_events(call, result, context));
                    }
                }
            }
            HookPhase::Prompt => {
                let prompt = payload.take_prompt(is_synthetic);
                events.extend(late_results(&prompt.text, context.calls));
                let prompt = state.schedule.submit(prompt, &payload, context);
                events.extend(prompt.map(|prompt| payload.event(Kind::Prompt(prompt))));
            }
            _ => events.extend(payload.common_event(hook, is_synthetic)?),
        }
        context.client_states.store(STATE_NAME, &state)?;
        Ok(events)
    }

    fn is_unattended(&self, _: &Payload, _: Option<&Process>) -> bool {
        env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|attended| attended == "0")
    }

    fn can_ask(&self, payload: &Payload, process: Option<&Process>) -> bool {
        payload.permission_mode != "dontAsk" && !self.is_unattended(payload, process)
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Vec<Value> {
        let mut output = HookOutput::new(hook, reply);
        match (&reply.objection, hook.phase) {
            (Some(Objection::Ask(reason)), HookPhase::BeforeTool) => {
                output.set_permission_decision("ask", reason)
            }
            // A halt also denies the call, because ending the loop does not prevent it.
            (Some(objection), HookPhase::BeforeTool) => {
                output.set_permission_decision("deny", objection.reason())
            }
            (Some(Objection::Refuse(reason)), HookPhase::Finish) => {
                output.set_decision("block", reason)
            }
            _ => {}
        }
        if let Some(Objection::Halt(reason)) = &reply.objection {
            output.end_loop(reason);
        }
        output.into_lines()
    }

    fn transcript_format(&self) -> Option<&'static dyn Format> {
        Some(&Transcripts)
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        match place {
            SettingsScope::User { home } => config_dir(home).join("settings.json"),
            SettingsScope::Project { root } => root.join(".claude/settings.json"),
        }
    }

    fn managed_file(&self) -> Option<ManagedFile> {
        let path = Path::new(settings::MANAGED_DIR).join("managed-settings.d/fusebox.json");
        Some(ManagedFile { path, format: self.hook_format(), limitation: None })
    }

    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        launch::add_hooks(launch, handlers)
    }

    fn grant_permissions(&self, launch: &mut Launch) -> anyhow::Result<Option<String>> {
        launch::grant_permissions(launch)
    }

    /// Returns the files in order of increasing precedence.
    fn hook_settings_files(&self, home: &Path, root: &Path) -> Vec<PathBuf> {
        vec![
            self.settings_file(SettingsScope::User { home }),
            self.settings_file(SettingsScope::Project { root }),
            root.join(".claude/settings.local.json"),
        ]
    }

    fn extra_dirs(&self, home: &Path, project: &Path) -> Vec<String> {
        SettingsFile::string_lists(
            self.hook_settings_files(home, project),
            "/permissions/additionalDirectories",
        )
    }

    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        let files = self.hook_settings_files(home, project);
        let mut problems = settings::machine_problems();
        problems.extend(settings::file_problems(&files));
        problems.extend(settings::invalid_values(&files, project));
        problems
    }
}
