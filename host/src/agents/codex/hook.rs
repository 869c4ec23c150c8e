//! Codex's hooks.

use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Kind, ModelReply, Usage};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{RawUsage, config_folder, rollout, trust};
use crate::agents::hook::{Answer, Hook, HookPhase, Objection, Payload, Reply, last_row_with};
use crate::agents::{Client, Handler, HookContext, Launch, Place, Process};

/// Any field beside a deny may cancel it, so `PreToolUse` shows no messages.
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
/// Codex warns of a longer one on the events that it doesn't wait for.
const BRIEF_TIMEOUT_SECONDS: u64 = 3;
/// The options that may come before the subcommand, and take a value.
const VALUED_OPTIONS: &[&str] = &[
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
    fn title(&self) -> &'static str {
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
                events.extend(spending(&payload, &rollout).map(|kind| payload.event(kind)))
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let exit_code = (call.tool == "Bash").then(|| {
                    last_row_with(&rollout, &call.id, |row| rollout::exit_code_in(row, &call.id))
                });
                let output = crate::agents::json::all_text(&payload.tool_response);
                let result = rollout::tool_result(&call.id, &output, exit_code.flatten());
                events.extend(payload.ended(call, result, context));
            }
            // A patch that doesn't apply, or a command that the sandbox refuses, gets no hook of its own.
            HookPhase::BeforeModel | HookPhase::Finish => {
                let open = context.calls.open_calls(payload.agent_id.as_deref());
                let results = open.filter_map(|id| {
                    last_row_with(&rollout, id, |row| rollout::result_in(row, id))
                });
                events.extend(results.map(|result| payload.event(Kind::ToolResult(result))));
            }
            _ => {}
        }
        events.extend(payload.common_event(hook, |prompt| {
            prompt.starts_with("<hook_prompt") || prompt.starts_with("<subagent_notification")
        })?);
        Ok(events)
    }

    /// Codex runs the tool when a hook answers `ask`.
    fn can_ask(&self, _: &Payload, _: Option<&Process>) -> bool {
        false
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Map<String, Value> {
        let mut answer = Answer::new(hook, reply);
        match (&reply.objection, hook.phase) {
            // Asking to end the loop as well would cancel the deny.
            (Some(objection), HookPhase::BeforeTool) => {
                answer.decide_permission("deny", objection.reason())
            }
            (Some(Objection::Refuse(reason)), HookPhase::Finish) => answer.decide("block", reason),
            // After a tool this ends nothing, but it puts the reason in place of the output.
            (
                Some(Objection::Halt(reason)),
                HookPhase::Prompt | HookPhase::AfterTool | HookPhase::Finish,
            ) => answer.end_loop(reason),
            _ => {}
        }
        answer.fields
    }

    /// Only `codex exec`: in the interactive client, a person is there to press Escape.
    fn needs_interrupt(&self, hook: &Hook, process: &Process) -> bool {
        let mut arguments = process.arguments();
        while let Some(argument) = arguments.next() {
            if VALUED_OPTIONS.contains(&argument) {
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

    fn settings_file(&self, place: Place) -> PathBuf {
        match place {
            Place::User { home } => config_folder(home).join("hooks.json"),
            Place::Project { root } => root.join(".codex/hooks.json"),
        }
    }

    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler {
        let is_brief = matches!(hook.phase, HookPhase::Interrupt | HookPhase::SessionEnd);
        let timeout = if is_brief { BRIEF_TIMEOUT_SECONDS } else { timeout_seconds };
        Handler {
            event: hook.name,
            command: command.to_owned(),
            timeout,
            blocks_on_failure: hook.phase == HookPhase::BeforeTool,
        }
    }

    fn wire(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        let mut options = Vec::new();
        for handler in handlers {
            let groups = toml::Value::try_from([handler.group()])?;
            options.extend(["-c".to_owned(), format!("hooks.{}={groups}", handler.event)]);
        }
        let trust = trust::for_one_run(launch, &options)?;
        options.extend(["-c".to_owned(), trust]);
        // Options before the subcommand are dropped if it has any `-c` of its own.
        let place = launch
            .arguments
            .iter()
            .position(|word| word == "exec" || word == "e")
            .map_or(0, |place| place + 1);
        launch.arguments.splice(place..place, options);
        Ok(())
    }

    fn trust_hooks(&self, home: &Path, project: &Path) -> anyhow::Result<bool> {
        trust::grant(home, project)
    }

    fn given_folders(&self, home: &Path, _: &Path) -> Vec<String> {
        let read = || {
            let config: toml::Table =
                std::fs::read_to_string(config_folder(home).join("config.toml"))
                    .ok()?
                    .parse()
                    .ok()?;
            config.get("sandbox_workspace_write")?.get("writable_roots")?.clone().try_into().ok()
        };
        read().unwrap_or_default()
    }

    fn obstacles(&self, home: &Path, project: &Path) -> Vec<String> {
        Vec::from_iter(trust::obstacle(home, project))
    }
}

fn spending(payload: &Payload, rollout: &Path) -> Option<Kind> {
    let tokens = RawUsage::deserialize(&payload.token_usage).ok()?.tokens();
    let usage = Usage::new(payload.model.as_str().map(str::to_owned), tokens);
    if payload.kind.as_str().is_some_and(|kind| kind.contains("compaction")) {
        return Some(Kind::Usage(usage));
    }
    let context_window = last_row_with(rollout, "model_context_window", rollout::context_window_in);
    Some(Kind::ModelReply(ModelReply::new("", 0, Some(usage.with_context_window(context_window)))))
}
