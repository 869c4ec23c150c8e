//! The hook protocol and settings of Codex.

use std::path::{Path, PathBuf};

use anyhow::Context;
use fusebox_core::event::{Event, Kind, ModelReply, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::app_server::AppServer;
use super::format::Transcripts;
use super::live::{self, LiveDecoder};
use super::paths::config_dir;
use super::text::is_synthetic;
use super::usage::RawUsage;
use super::{launch, settings, trust};
use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::hook::{
    Cursors, Hook, HookContext, HookOutput, HookPhase, Objection, Payload, Reply,
};
use crate::agents::hook_file::{Handler, HookFormat, ManagedFile};
use crate::agents::launch::Launch;
use crate::agents::process::Process;

/// `PreToolUse` shows no message to the user, because an extra field can cancel a deny.
const HOOKS: &[Hook] = &[
    Hook::new("SessionStart", HookPhase::SessionStart).shown_to_model().shown_to_user(),
    Hook::new("UserPromptSubmit", HookPhase::Prompt).shown_to_model().shown_to_user(),
    Hook::new("PreModelRequest", HookPhase::BeforeModel),
    Hook::new("PostModelRequest", HookPhase::AfterModel),
    Hook::new("PreToolUse", HookPhase::BeforeTool).shown_to_model(),
    Hook::new("PostToolUse", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("PostCompact", HookPhase::Compaction),
    Hook::new("Interrupt", HookPhase::Interrupt),
    Hook::new("Stop", HookPhase::Finish).shown_to_user(),
    Hook::new("SessionEnd", HookPhase::SessionEnd),
];
/// Codex warns about a longer timeout on the events that it does not wait for.
const SHORT_TIMEOUT_SECONDS: u64 = 3;
/// The options that may come before the subcommand, and take a value.
const OPTIONS_WITH_VALUE: &[&str] = &[
    "-c",
    "--config",
    "-m",
    "--model",
    "-p",
    "--profile",
    "-s",
    "--sandbox",
    "-a",
    "--ask-for-approval",
    "-C",
    "--cd",
    "-i",
    "--image",
    "--enable",
    "--disable",
    "--add-dir",
];

pub(crate) struct Codex;

impl Client for Codex {
    fn display_name(&self) -> &'static str {
        "Codex"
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
        let rollout = payload.transcript_path.take().unwrap_or_default();
        let mut events = Vec::new();
        match hook.phase {
            HookPhase::AfterModel => {
                let (scripts, state) = LiveDecoder::advance(&rollout, &payload, context.cursors)?;
                let usage = usage_event(&payload, &rollout, state.is_fast);
                events.extend(usage.map(|kind| payload.event(kind)).into_iter().chain(scripts));
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let result = live::reported_result(&call, &payload.tool_response, &rollout);
                events.extend(payload.result_events(call, result, context));
            }
            HookPhase::BeforeModel | HookPhase::Finish => {
                (events, _) = LiveDecoder::advance(&rollout, &payload, context.cursors)?;
                let mut results =
                    live::unreported_results(context.calls, payload.agent_id.as_deref(), &rollout);
                results.retain(|result| {
                    !events.iter().any(|event| matches!(&event.kind, Kind::ToolResult(known) if known.id == result.id))
                });
                events.extend(
                    results.into_iter().map(|result| payload.event(Kind::ToolResult(result))),
                );
            }
            _ => {}
        }
        events.extend(payload.common_event(hook, is_synthetic)?);
        Ok(events)
    }

    fn is_unattended(&self, _: &Payload, process: Option<&Process>) -> bool {
        process.is_some_and(is_exec)
    }

    /// Always returns `false`, because Codex runs the tool when a hook answers `ask`.
    fn can_ask(&self, _: &Payload, _: Option<&Process>) -> bool {
        false
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Vec<Value> {
        let mut output = HookOutput::new(hook, reply);
        match (&reply.objection, hook.phase) {
            // Asking to end the loop as well would cancel the deny.
            (Some(objection), HookPhase::BeforeTool) => {
                output.set_permission_decision("deny", objection.reason())
            }
            (Some(Objection::Refuse(reason)), HookPhase::Finish) => {
                output.set_decision("block", reason)
            }
            // After a tool, this does not end the loop, but it replaces the output with the reason.
            (
                Some(Objection::Halt(reason)),
                HookPhase::Prompt | HookPhase::AfterTool | HookPhase::Finish,
            ) => output.end_loop(reason),
            _ => {}
        }
        output.into_lines()
    }

    /// Only `codex exec` is interrupted. In the interactive client, the user can press Escape.
    fn needs_interrupt(&self, hook: &Hook, process: &Process) -> bool {
        let is_in_loop = matches!(
            hook.phase,
            HookPhase::BeforeModel
                | HookPhase::AfterModel
                | HookPhase::BeforeTool
                | HookPhase::AfterTool
        );
        is_in_loop && is_exec(process)
    }

    /// Codex starts a turn towards an active goal whenever one ends, whatever `Stop` answers.
    fn stop_continuations(
        &self,
        session: &str,
        cursors: &Cursors,
        process: Option<&Process>,
    ) -> anyhow::Result<Option<String>> {
        if !cursors.decoder::<LiveDecoder>(session)?.has_goal {
            return Ok(None);
        }
        let program = process.and_then(Process::command).filter(|path| path.starts_with('/'));
        let was_active = AppServer::start(&[program.unwrap_or("codex").to_owned()])
            .and_then(|mut server| server.pause_goal(session))
            .context("Codex may continue towards its goal; pause it with `/goal pause`")?;
        let notice = "Fusebox has paused Codex's goal. To continue it, use `/goal resume`.";
        Ok(was_active.then(|| notice.to_owned()))
    }

    fn transcript_format(&self) -> Option<&'static dyn Format> {
        Some(&Transcripts)
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        match place {
            SettingsScope::User { home } => config_dir(home).join("hooks.json"),
            SettingsScope::Project { root } => root.join(".codex/hooks.json"),
        }
    }

    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler {
        let is_short = matches!(hook.phase, HookPhase::Interrupt | HookPhase::SessionEnd);
        let timeout = if is_short { SHORT_TIMEOUT_SECONDS } else { timeout_seconds };
        Handler {
            event: hook.name,
            command: command.to_owned(),
            timeout,
            blocks_on_failure: hook.phase == HookPhase::BeforeTool,
        }
    }

    fn managed_file(&self) -> Option<ManagedFile> {
        let path = settings::REQUIREMENTS_FILE.into();
        Some(ManagedFile { path, format: HookFormat::Toml, limitation: None })
    }

    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        launch::add_hooks(launch, handlers)
    }

    fn grant_permissions(&self, launch: &mut Launch) -> anyhow::Result<Option<String>> {
        Ok(launch::grant_permissions(launch))
    }

    fn trust_hooks(&self, home: &Path, project: &Path) -> anyhow::Result<bool> {
        trust::grant(home, project)
    }

    fn extra_dirs(&self, home: &Path, _: &Path) -> Vec<String> {
        let roots = settings::user_setting(home, "sandbox_workspace_write.writable_roots");
        roots.and_then(|roots| roots.try_into().ok()).unwrap_or_default()
    }

    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        let problems = settings::problems(home, project);
        if problems.is_empty() {
            Vec::from_iter(trust::find_obstacle(home, project))
        } else {
            problems
        }
    }
}

fn usage_event(payload: &Payload, rollout: &Path, is_fast: bool) -> Option<Kind> {
    let tokens = RawUsage::deserialize(&payload.token_usage).ok()?.tokens();
    let mut usage = Usage::new(payload.model.as_str().map(str::to_owned), tokens);
    usage.fast = is_fast;
    if payload.kind.as_str().is_some_and(|kind| kind.contains("compaction")) {
        return Some(Kind::Usage(usage));
    }
    let context_window = live::context_window(rollout);
    Some(Kind::ModelReply(ModelReply::new("", 0, Some(usage.with_context_window(context_window)))))
}

/// Returns `true` if the process is `codex exec`.
fn is_exec(process: &Process) -> bool {
    let mut arguments = process.arguments();
    while let Some(argument) = arguments.next() {
        if OPTIONS_WITH_VALUE.contains(&argument) {
            arguments.next();
        } else if !argument.starts_with('-') {
            return matches!(argument, "exec" | "e");
        }
    }
    false
}
