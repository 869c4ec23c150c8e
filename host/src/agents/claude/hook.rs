//! The hook protocol and settings of Claude Code.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use fusebox_core::event::{Event, Kind, ModelReply, Outcome, ToolResult};
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::paths::config_dir;
use super::text::{INTERRUPTED, REFUSALS, is_synthetic, parse_tool_result};
use super::transcript::TranscriptDecoder;
use crate::agents::client::{Client, SettingsScope};
use crate::agents::hook::{
    Cursors, Hook, HookContext, HookOutput, HookPhase, Objection, Payload, Reply,
};
use crate::agents::json::{self, Text};
use crate::agents::launch::{Launch, add_handlers};
use crate::agents::process::Process;
use crate::agents::settings::{Handler, SettingsFile};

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
        let mut events = read_usage(&payload, context.cursors)?;
        match hook.phase {
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let result = match payload.error.as_str() {
                    Some(error) if payload.is_interrupt == true => {
                        ToolResult::new(&call.id, Outcome::Interrupted, error)
                    }
                    // The client reports a failure only for a tool that ran, so this is not a
                    // refusal, whatever the text says.
                    Some(error) if !error.starts_with("Exit code") => {
                        ToolResult::new(&call.id, Outcome::Failed, error)
                    }
                    Some(error) => parse_tool_result(&call.id, error, true),
                    None => ToolResult::new(
                        &call.id,
                        Outcome::Succeeded,
                        response_text(&payload.tool_response),
                    ),
                };
                events.extend(payload.result_events(call, result, context));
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
            _ => events.extend(payload.common_event(hook, is_synthetic)?),
        }
        Ok(events)
    }

    fn can_ask(&self, payload: &Payload, _: Option<&Process>) -> bool {
        payload.permission_mode != "dontAsk"
            && env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_none_or(|attended| attended != "0")
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Map<String, Value> {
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
        output.fields
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        match place {
            SettingsScope::User { home } => config_dir(home).join("settings.json"),
            SettingsScope::Project { root } => root.join(".claude/settings.json"),
        }
    }

    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler {
        Handler {
            event: hook.name,
            command: command.to_owned(),
            timeout: timeout_seconds,
            blocks_on_failure: hook.phase == HookPhase::BeforeTool,
        }
    }

    /// Uses `--settings`, which overrides the user's and the project's files, and which the agent
    /// cannot edit.
    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        ensure!(
            !launch.arguments.iter().any(|word| word == "--bare"),
            "`--bare` switches hooks off, so the run cannot be guarded; remove that option"
        );
        let mut settings = match take_option(&mut launch.arguments, "--settings") {
            Some(json) if json.trim_start().starts_with('{') => serde_json::from_str(&json)
                .context("the value of `--settings` is not valid JSON")?,
            Some(path) => {
                SettingsFile::read(&launch.dir.join(&path))?.value("").with_context(|| {
                    format!("{path} contains no settings; give `--settings` a JSON object")
                })?
            }
            None => Value::Object(Map::new()),
        };
        add_handlers(&mut settings, handlers)?;
        settings
            .as_object_mut()
            .map(|settings| settings.insert("disableAllHooks".to_owned(), false.into()));
        launch.arguments.splice(..0, ["--settings".to_owned(), settings.to_string()]);
        Ok(())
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
        // The last file that has this setting takes precedence.
        let mut results = self.hook_settings_files(home, project).into_iter().filter_map(|path| {
            let is_disabled =
                SettingsFile::read_or_log(&path)?.value("/disableAllHooks")?.as_bool()?;
            Some(is_disabled.then(|| {
                format!(
                    "`disableAllHooks` is set in {}, so no hooks run; remove that setting",
                    path.display()
                )
            }))
        });
        Vec::from_iter(results.next_back().flatten())
    }
}

fn take_option(arguments: &mut Vec<String>, name: &str) -> Option<String> {
    let index = arguments.iter().position(|word| word.split('=').next() == Some(name))?;
    match arguments.remove(index).split_once('=') {
        Some((_, value)) => Some(value.to_owned()),
        None => (index < arguments.len()).then(|| arguments.remove(index)),
    }
}

/// Reads new usage from the transcripts, because no payload contains it. It may be one request
/// late.
fn read_usage(payload: &Payload, cursors: &mut Cursors) -> anyhow::Result<Vec<Event>> {
    let Some(main) = &payload.transcript_path else { return Ok(Vec::new()) };
    // A session that started without Fusebox has turns that no hook reported.
    let is_catching_up = cursors.is_empty();
    let is_relevant = |row: &[u8]| is_catching_up || memmem::find(row, b"\"usage\"").is_some();

    let subagents = main.with_extension("").join("subagents");
    let entries = fs::read_dir(&subagents).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
        .collect();
    files.extend([subagents.join("model-calls/calls.jsonl.record"), main.clone()]);

    let mut events = Vec::new();
    for file in files {
        events.extend(
            cursors
                .read_new_events::<TranscriptDecoder>(&file, is_relevant)
                .with_context(|| format!("cannot read the transcript {}", file.display()))?,
        );
    }
    let context_window = payload.context_window.get("context_window_size").and_then(Value::as_u64);
    events.retain_mut(|event| match &mut event.kind {
        Kind::ModelReply(ModelReply { usage: Some(usage), .. })
            if event.subagent == payload.agent_id =>
        {
            usage.context_window = context_window;
            true
        }
        Kind::ModelReply(_) | Kind::Usage(_) => true,
        _ => is_catching_up && event.starts_turn(),
    });
    // A prompt with no work after it is reported by its own hook.
    while events.pop_if(|event| event.starts_turn()).is_some() {}
    events.sort_by_key(|event| event.time);
    Ok(events)
}

/// Approximates the text that a successful call showed to the model, from its structured response.
fn response_text(response: &Value) -> String {
    let text = |pointer| response.pointer(pointer).and_then(Value::as_str);
    match (text("/stdout"), text("/stderr")) {
        (Some(stdout), Some(stderr)) if !stderr.is_empty() => format!("{stdout}\n{stderr}"),
        (Some(stdout), _) => stdout.to_owned(),
        // An edit's response holds the whole file, which the model never sees.
        _ if response.get("structuredPatch").is_some() => String::new(),
        _ => text("")
            .or(text("/file/content"))
            .map_or_else(|| json::to_plain_text(response), str::to_owned),
    }
}

/// Returns the result of a call that was refused or that failed before it ran. Only the text
/// distinguishes the two.
fn unreported_result(id: &str, response: &Value) -> ToolResult {
    let Text(text) = Text::deserialize(response).unwrap_or_default();
    let is_error = ["<tool_use_error>", "Exit code ", "Error", INTERRUPTED]
        .iter()
        .chain(REFUSALS)
        .any(|start| text.starts_with(start));
    parse_tool_result(id, &text, is_error)
}
