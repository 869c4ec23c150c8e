//! Interprets the events that `extension.js` passes on from pi.

use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Kind, Outcome, ToolResult};
use serde::Deserialize;
use serde_json::Value;

use super::format::Transcripts;
use super::message::{Message, RawUsage, standard_input};
use super::paths::config_dir;
use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::hook::{Hook, HookContext, HookPhase, Payload, Reply};
use crate::agents::hook_file::{Handler, HookFormat, encode_plugin_reply};
use crate::agents::launch::Launch;
use crate::agents::process::Process;
use crate::agents::settings::SettingsFile;

const HOOKS: &[Hook] = &[
    Hook::new("input", HookPhase::Prompt).shown_to_user(),
    Hook::new("message_end", HookPhase::AfterModel).shown_to_user(),
    Hook::new("tool_call", HookPhase::BeforeTool).shown_to_user(),
    Hook::new("tool_declined", HookPhase::AfterBatch).shown_to_model().shown_to_user(),
    Hook::new("tool_result", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("session_compact", HookPhase::Compaction).shown_to_user(),
    Hook::new("agent_before_settle", HookPhase::Finish).shown_to_user(),
    Hook::new("session_shutdown", HookPhase::SessionEnd),
];

pub(crate) struct Pi;

impl Client for Pi {
    fn display_name(&self) -> &'static str {
        "pi"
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
        payload.tool_input = standard_input(payload.tool_input.take());
        Ok(match hook.phase {
            HookPhase::Prompt => {
                let mut prompt = payload.take_prompt(|_| false);
                prompt.synthetic |= payload.source == "extension";
                vec![Kind::Prompt(prompt).into()]
            }
            HookPhase::AfterModel => {
                let reply = Message::deserialize(&payload.details)?.reply();
                Vec::from_iter(reply.map(|reply| Kind::ModelReply(reply).into()))
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let result = Message::deserialize(&payload.details)?.result(&call.id, &call.tool);
                payload.unseen_result_events(call, result, context)
            }
            HookPhase::AfterBatch => {
                let call = payload.take_call()?;
                let result = ToolResult::new(&call.id, Outcome::Denied, "");
                payload.unseen_result_events(call, result, context)
            }
            HookPhase::Compaction => {
                let model = payload.model.as_str().map(str::to_owned);
                let usage = Option::<RawUsage>::deserialize(&payload.details)?
                    .and_then(|usage| usage.to_usage(model));
                let usage = usage.map(|usage| Kind::Usage(usage).into());
                usage.into_iter().chain(payload.common_event(hook, |_| false)?).collect()
            }
            _ => Vec::from_iter(payload.common_event(hook, |_| false)?),
        })
    }

    fn is_unattended(&self, payload: &Payload, _: Option<&Process>) -> bool {
        !payload.has_ui
    }

    fn can_ask(&self, payload: &Payload, _: Option<&Process>) -> bool {
        payload.has_ui
    }

    fn encode_reply(&self, _: &Hook, reply: &Reply) -> Vec<Value> {
        encode_plugin_reply(reply)
    }

    fn transcript_format(&self) -> Option<&'static dyn Format> {
        Some(&Transcripts)
    }

    fn user_dir(&self, home: &Path) -> PathBuf {
        config_dir(home)
    }

    fn hook_format(&self) -> HookFormat {
        HookFormat::Plugin(include_str!("extension.js"))
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        let dir = match place {
            SettingsScope::User { home } => config_dir(home),
            SettingsScope::Project { root } => root.join(".pi"),
        };
        dir.join("extensions/fusebox.js")
    }

    /// An extension on the command line is loaded even with `--no-extensions`.
    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        let path = launch.write_hooks("fusebox.js", self.hook_format(), handlers)?;
        launch.arguments.splice(..0, ["--extension".to_owned(), path.display().to_string()]);
        Ok(())
    }

    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        let is_only_in_project = !self.settings_file(SettingsScope::User { home }).exists();
        Vec::from_iter((is_only_in_project && !is_trusted(home, project)).then(|| {
            "the client skips a project's extension until the project is trusted; start `pi` here \
             and trust the project"
                .to_owned()
        }))
    }
}

/// The decision for the nearest directory applies, and otherwise the user's default.
fn is_trusted(home: &Path, project: &Path) -> bool {
    let read =
        |name, pointer| SettingsFile::read_or_log(&config_dir(home).join(name))?.value(pointer);
    let decisions = read("trust.json", "").unwrap_or_default();
    let decision = project.ancestors().find_map(|dir| decisions.get(dir.to_str()?)?.as_bool());
    decision
        .unwrap_or_else(|| read("settings.json", "/defaultProjectTrust") == Some("always".into()))
}
