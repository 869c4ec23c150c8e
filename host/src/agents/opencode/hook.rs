//! Interprets the events that `plugin.js` passes on from OpenCode.

use std::path::{Path, PathBuf};

use fusebox_core::event::{Event, Kind, ModelReply, ToolResult};
use serde::Deserialize;
use serde_json::Value;

use super::format::Transcripts;
use super::launch;
use super::managed;
use super::part::{CallState, Part, prompt};
use super::paths::config_dir;
use crate::agents::client::{Client, SettingsScope};
use crate::agents::decode::Format;
use crate::agents::hook::{Hook, HookContext, HookPhase, Payload, Reply};
use crate::agents::hook_file::{Handler, HookFormat, ManagedFile, encode_plugin_reply};
use crate::agents::launch::Launch;
use crate::agents::process::Process;

/// The names with a hyphen are not the client's hooks. The plugin derives them from its events.
const HOOKS: &[Hook] = &[
    Hook::new("chat.message", HookPhase::Prompt).shown_to_user(),
    Hook::new("chat.params", HookPhase::BeforeModel).shown_to_user(),
    Hook::new("tool.execute.before", HookPhase::BeforeTool).shown_to_user(),
    Hook::new("tool.execute.after", HookPhase::AfterTool).shown_to_model().shown_to_user(),
    Hook::new("tool-error", HookPhase::AfterTool).shown_to_user(),
    Hook::new("step-finish", HookPhase::AfterModel).shown_to_user(),
    Hook::new("session.compacted", HookPhase::Compaction).shown_to_user(),
    Hook::new("turn-finish", HookPhase::Finish).shown_to_user(),
    Hook::new("dispose", HookPhase::SessionEnd),
];

pub(crate) struct OpenCode;

impl Client for OpenCode {
    fn display_name(&self) -> &'static str {
        "OpenCode"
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
        Ok(match hook.phase {
            HookPhase::Prompt => {
                let parts = Vec::<Part>::deserialize(&payload.details)?;
                vec![payload.event(Kind::Prompt(prompt(&parts)))]
            }
            HookPhase::AfterModel => {
                let usage = Part::deserialize(&payload.details)?
                    .usage(payload.model.as_str().map(str::to_owned));
                vec![payload.event(Kind::ModelReply(ModelReply::new("", 0, Some(usage))))]
            }
            HookPhase::AfterTool => {
                let call = payload.take_call()?;
                let result = CallState::deserialize(&payload.details)?.result(&call.id);
                let result = result.unwrap_or_else(|| ToolResult::unknown(&call.id));
                payload.unseen_result_events(call, result, context)
            }
            _ => Vec::from_iter(payload.common_event(hook, |_| false)?),
        })
    }

    fn is_unattended(&self, payload: &Payload, _: Option<&Process>) -> bool {
        !payload.has_ui
    }

    /// Always returns `false`, because a plugin cannot raise a prompt for one call.
    fn can_ask(&self, _: &Payload, _: Option<&Process>) -> bool {
        false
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
        HookFormat::Plugin(include_str!("plugin.js"))
    }

    fn settings_file(&self, place: SettingsScope) -> PathBuf {
        let dir = match place {
            SettingsScope::User { home } => config_dir(home),
            SettingsScope::Project { root } => root.join(".opencode"),
        };
        dir.join("plugins/fusebox.js")
    }

    fn managed_file(&self) -> Option<ManagedFile> {
        let limitation = Some("`--pure`, or another plugin");
        Some(ManagedFile { path: managed::plugin_path(), format: self.hook_format(), limitation })
    }

    fn enable_managed_hooks(&self, root: &Path, is_enabled: bool) -> anyhow::Result<()> {
        managed::list_plugin(root, is_enabled)
    }

    fn managed_hook_problems(&self, home: &Path, project: &Path) -> Vec<String> {
        self.hook_problems(home, project)
    }

    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
        let plugin = launch.write_hooks("fusebox.js", self.hook_format(), handlers)?;
        launch::add_plugin(launch, &plugin)
    }

    fn hook_problems(&self, _: &Path, _: &Path) -> Vec<String> {
        Vec::from_iter(launch::pure_mode_problem())
    }
}
