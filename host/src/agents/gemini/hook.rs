//! The hook protocol and settings of Gemini CLI.

use std::env;
use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Kind, ModelReply, Tokens, ToolResult, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::format::Transcripts;
use super::paths::config_dir;
use super::text::{is_synthetic, parse_tool_result};
use super::{permissions, settings, temp_home};
use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::hook::{Hook, HookContext, HookOutput, HookPhase, Objection, Payload, Reply};
use crate::agents::hook_file::{Handler, ManagedFile};
use crate::agents::json::Text;
use crate::agents::launch::Launch;
use crate::agents::process::Process;
use crate::agents::settings::SettingsFile;

const HOOKS: &[Hook] = &[
    Hook::new("SessionStart", HookPhase::SessionStart).shown_to_model().shown_to_user(),
    Hook::new("BeforeAgent", HookPhase::Prompt).shown_to_model().shown_to_user(),
    Hook::new("BeforeModel", HookPhase::BeforeModel),
    Hook::new("AfterModel", HookPhase::AfterModel),
    Hook::new("BeforeTool", HookPhase::BeforeTool).shown_to_user(),
    Hook::new("AfterTool", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("PreCompress", HookPhase::Compaction),
    Hook::new("AfterAgent", HookPhase::Finish).shown_to_user(),
    Hook::new("SessionEnd", HookPhase::SessionEnd),
];
const HEADLESS_OPTIONS: &[&str] =
    &["-p", "--prompt", "-o", "--output-format", "--acp", "--experimental-acp"];

pub(crate) struct GeminiCli;

impl Client for GeminiCli {
    fn display_name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn can_skip(&self, hook: &Hook, payload: &Payload) -> bool {
        match hook.phase {
            // This hook runs for each chunk of a reply, and only the last has the final usage.
            HookPhase::AfterModel => payload
                .llm_response
                .pointer("/candidates/0/finishReason")
                .is_none_or(Value::is_null),
            // This hook runs before every request, even if nothing is compressed.
            HookPhase::Compaction => payload.trigger != "manual",
            _ => false,
        }
    }

    fn events(
        &self,
        hook: &Hook,
        mut payload: Payload,
        context: &mut HookContext,
    ) -> anyhow::Result<Vec<Event>> {
        Ok(match hook.phase {
            HookPhase::AfterModel => {
                vec![payload.event(Kind::ModelReply(ModelReply::new("", 0, parse_usage(&payload))))]
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let response = &payload.tool_response;
                let text = response.get("llmContent").and_then(|text| Text::deserialize(text).ok());
                let failed = response.get("error").is_some_and(|error| !error.is_null());
                let result = match text {
                    None if !failed => ToolResult::unknown(&call.id),
                    text => {
                        parse_tool_result(&call.id, &call.tool, &text.unwrap_or_default().0, failed)
                    }
                };
                payload.result_events(call, result, context)
            }
            _ => Vec::from_iter(payload.common_event(hook, is_synthetic)?),
        })
    }

    fn is_unattended(&self, _: &Payload, process: Option<&Process>) -> bool {
        env::var_os("CI").is_some()
            || process.is_some_and(|client| {
                !client.is_on_terminal() || client.has_option(HEADLESS_OPTIONS)
            })
    }

    /// Without its terminal interface, Gemini CLI exits silently when a hook answers `ask`.
    fn can_ask(&self, payload: &Payload, process: Option<&Process>) -> bool {
        process.is_some() && !self.is_unattended(payload, process)
    }

    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Vec<Value> {
        let mut output = HookOutput::new(hook, reply);
        match (&reply.objection, hook.phase) {
            (Some(Objection::Ask(reason)), HookPhase::BeforeTool) => {
                output.set_decision("ask", reason);
                // The client's prompt shows this field instead of the reason.
                output.set(
                    "systemMessage",
                    &[reply.notice.as_deref(), Some(reason)]
                        .into_iter()
                        .flatten()
                        .collect::<Vec<_>>()
                        .join("\n"),
                );
            }
            (Some(objection), HookPhase::BeforeTool)
            | (Some(objection @ Objection::Refuse(_)), HookPhase::Finish) => {
                output.set_decision("deny", objection.reason())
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
            SettingsScope::Project { root } => root.join(".gemini/settings.json"),
        }
    }

    /// Gemini CLI has no setting for failing closed, but it blocks the call after exit code 2 with
    /// text on standard error.
    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler {
        let command = match hook.phase {
            HookPhase::BeforeTool => format!(
                "{command} || {{ echo 'Fusebox: the guard did not run. Run: fusebox doctor' \
                 >&2; exit 2; }}"
            ),
            // Most other exit codes also block, which would refuse prompts and finishes.
            _ => format!("{command} || exit 1"),
        };
        Handler {
            event: hook.name,
            command,
            timeout: timeout_seconds.saturating_mul(1000),
            blocks_on_failure: false,
        }
    }

    fn managed_file(&self) -> Option<ManagedFile> {
        let limitation =
            Some("`hooksConfig.disabled` in a project, or GEMINI_CLI_SYSTEM_SETTINGS_PATH");
        Some(ManagedFile {
            path: settings::SYSTEM_FILE.into(),
            format: self.hook_format(),
            limitation,
        })
    }

    fn enable_managed_hooks(&self, root: &Path, is_enabled: bool) -> anyhow::Result<()> {
        if is_enabled { settings::force_hooks_on(root) } else { Ok(()) }
    }

    fn managed_hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        self.hook_problems(home, project)
    }

    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        if let Some(option) = launch.find_option(&["-s", "--sandbox"]) {
            anyhow::bail!("`{option}` is given, {}; remove that option", settings::SANDBOX_EFFECT);
        }
        let obstacles = self.hook_problems(launch.home, launch.dir);
        anyhow::ensure!(obstacles.is_empty(), "{}", obstacles.join("; "));
        launch.environment.push(("GEMINI_CLI_HOME", temp_home::create(launch, handlers)?.into()));
        Ok(())
    }

    fn grant_permissions(&self, launch: &mut Launch) -> anyhow::Result<Option<String>> {
        permissions::grant(launch)
    }

    fn extra_dirs(&self, home: &Path, root: &Path) -> Vec<String> {
        SettingsFile::string_lists(
            [SettingsScope::User { home }, SettingsScope::Project { root }]
                .map(|place| self.settings_file(place)),
            "/context/includeDirectories",
        )
    }

    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        settings::problems(self.hook_settings_files(home, project))
    }
}

fn parse_usage(payload: &Payload) -> Option<Usage> {
    let raw_usage = payload.llm_response.get("usageMetadata")?;
    let count = |key| raw_usage.get(key).and_then(Value::as_u64).unwrap_or(0);
    let prompt = count("promptTokenCount").saturating_add(count("toolUsePromptTokenCount"));
    let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
    Some(Usage::new(
        payload.llm_request.model.clone(),
        Tokens::from_prompt(prompt, count("cachedContentTokenCount"), 0, output),
    ))
}
