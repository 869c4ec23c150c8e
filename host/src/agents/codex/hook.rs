//! The hook protocol and settings of Codex.

use std::fs;
use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Kind, ModelReply, Usage};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::paths::config_dir;
use super::text::{is_synthetic, parse_tool_result};
use super::usage::RawUsage;
use super::{rollout, trust};
use crate::agents::client::{Client, SettingsScope};
use crate::agents::hook::{
    Hook, HookContext, HookOutput, HookPhase, Objection, Payload, Reply, find_last_row,
};
use crate::agents::json;
use crate::agents::launch::Launch;
use crate::agents::process::Process;
use crate::agents::settings::Handler;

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
                events.extend(usage_event(&payload, &rollout).map(|kind| payload.event(kind)))
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let exit_code = (call.tool == "Bash").then(|| {
                    find_last_row(&rollout, &call.id, |row| rollout::parse_exit_code(row, &call.id))
                });
                let output = json::to_plain_text(&payload.tool_response);
                let result = parse_tool_result(&call.id, &output, exit_code.flatten());
                events.extend(payload.result_events(call, result, context));
            }
            // No hook reports a patch that fails to apply, or a command that the sandbox refuses.
            HookPhase::BeforeModel | HookPhase::Finish => {
                let open = context.calls.open_calls(payload.agent_id.as_deref());
                let results = open.filter_map(|id| {
                    find_last_row(&rollout, id, |row| rollout::parse_finished_result(row, id))
                });
                events.extend(results.map(|result| payload.event(Kind::ToolResult(result))));
            }
            _ => {}
        }
        events.extend(payload.common_event(hook, is_synthetic)?);
        Ok(events)
    }

    /// Always returns `false`, because Codex runs the tool when a hook answers `ask`.
    fn can_ask(&self, _: &Payload, _: Option<&Process>) -> bool {
        false
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Map<String, Value> {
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
        output.fields
    }

    /// Only `codex exec` is interrupted. In the interactive client, the user can press Escape.
    fn needs_interrupt(&self, hook: &Hook, process: &Process) -> bool {
        let mut arguments = process.arguments();
        while let Some(argument) = arguments.next() {
            if OPTIONS_WITH_VALUE.contains(&argument) {
                arguments.next();
            } else if !argument.starts_with('-') {
                let is_in_loop = matches!(
                    hook.phase,
                    HookPhase::BeforeModel
                        | HookPhase::AfterModel
                        | HookPhase::BeforeTool
                        | HookPhase::AfterTool
                );
                return is_in_loop && matches!(argument, "exec" | "e");
            }
        }
        false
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

    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        let mut options = Vec::new();
        for handler in handlers {
            let groups = toml::Value::try_from([handler.group()])?;
            options.extend(["-c".to_owned(), format!("hooks.{}={groups}", handler.event)]);
        }
        let trust = trust::run_override(launch, &options)?;
        options.extend(["-c".to_owned(), trust]);
        // Codex drops the options before the subcommand if the subcommand has its own `-c`.
        let index = launch
            .arguments
            .iter()
            .position(|word| word == "exec" || word == "e")
            .map_or(0, |index| index + 1);
        launch.arguments.splice(index..index, options);
        Ok(())
    }

    fn trust_hooks(&self, home: &Path, project: &Path) -> anyhow::Result<bool> {
        trust::grant(home, project)
    }

    fn extra_dirs(&self, home: &Path, _: &Path) -> Vec<String> {
        let read = || {
            let config = fs::read_to_string(config_dir(home).join("config.toml")).ok()?;
            // The error's message quotes the file, which can contain credentials.
            let log = |_: &_| tracing::warn!("Codex's config.toml is not valid TOML");
            let config = config.parse::<toml::Table>().inspect_err(log).ok()?;
            config.get("sandbox_workspace_write")?.get("writable_roots")?.clone().try_into().ok()
        };
        read().unwrap_or_default()
    }

    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        Vec::from_iter(trust::find_obstacle(home, project))
    }
}

fn usage_event(payload: &Payload, rollout: &Path) -> Option<Kind> {
    let tokens = RawUsage::deserialize(&payload.token_usage).ok()?.tokens();
    let usage = Usage::new(payload.model.as_str().map(str::to_owned), tokens);
    if payload.kind.as_str().is_some_and(|kind| kind.contains("compaction")) {
        return Some(Kind::Usage(usage));
    }
    let context_window =
        find_last_row(rollout, "model_context_window", rollout::parse_context_window);
    Some(Kind::ModelReply(ModelReply::new("", 0, Some(usage.with_context_window(context_window)))))
}
