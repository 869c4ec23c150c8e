//! The trait that each agent implements so that Fusebox can hook it.

use std::path::{Path, PathBuf};

use fusebox_core::event::Event;
use serde_json::{Value, json};

use super::decode::Format;
use super::hook::{Cursors, Hook, HookContext, Payload, Reply};
use super::hook_file::{Handler, HookFormat, JsonLayout, ManagedFile};
use super::launch::Launch;
use super::process::Process;

/// The hook protocol, the settings files and the transcripts of one agent's client.
///
/// `docs/adding-an-agent.md` describes how to implement and test it.
#[expect(private_interfaces, reason = "only this module reads transcripts")]
pub(crate) trait Client {
    /// Returns the name to show to the user, such as "Claude Code".
    fn display_name(&self) -> &'static str;

    /// Returns the events that Fusebox hooks.
    fn hooks(&self) -> &'static [Hook];

    /// Parses a hook's input. The default reads the fields that Claude Code sends.
    fn decode_payload(&self, json: &[u8]) -> serde_json::Result<Payload> {
        serde_json::from_slice(json)
    }

    /// Returns the input with which `doctor` tests the hook that runs before a call.
    fn probe_payload(&self, hook: &Hook, session: &str, cwd: &str) -> Value {
        json!({
            "hook_event_name": hook.name, "session_id": session, "cwd": cwd,
            "tool_name": "Bash", "tool_input": { "command": "true" }, "tool_use_id": "probe",
        })
    }

    /// Returns `true` if this client sent the payload to a hook that was installed for `agent`.
    fn is_running_hooks_of(&self, _agent: &str, _payload: &Payload) -> bool {
        false
    }

    /// Returns `true` if the payload can be ignored without opening the journal.
    fn can_skip(&self, _hook: &Hook, _payload: &Payload) -> bool {
        false
    }

    /// Returns the events since the previous hook, ending with the one that this hook is about.
    fn events(
        &self,
        hook: &Hook,
        payload: Payload,
        context: &mut HookContext,
    ) -> anyhow::Result<Vec<Event>>;

    /// Returns `true` if it is known that no person is attending the client.
    fn is_unattended(&self, payload: &Payload, process: Option<&Process>) -> bool;

    /// Returns `true` if the client can ask the user a question now.
    fn can_ask(&self, payload: &Payload, process: Option<&Process>) -> bool;

    /// Returns the lines of JSON that make the client carry out the reply at this hook.
    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> Vec<Value>;

    /// Returns `true` if a halt must let this call pass, because only a later hook for the same
    /// call can end the loop.
    fn defers_halt(&self, _hook: &Hook, _payload: &Payload, _process: Option<&Process>) -> bool {
        false
    }

    /// Returns `true` if a halt must interrupt this process, because no reply would end its loop.
    fn needs_interrupt(&self, _hook: &Hook, _process: &Process) -> bool {
        false
    }

    /// Stops the client from starting more turns by itself in a halted session, if no reply would
    /// do that. Returns a notice for the user if there was something to stop.
    fn stop_continuations(
        &self,
        _session: &str,
        _cursors: &Cursors,
        _process: Option<&Process>,
    ) -> anyhow::Result<Option<String>> {
        Ok(None)
    }

    /// Returns `None` if Fusebox cannot read the client's transcripts.
    fn transcript_format(&self) -> Option<&'static dyn Format>;

    /// Returns the directory whose existence shows that the user has run the client.
    fn user_dir(&self, home: &Path) -> PathBuf {
        let mut path = self.settings_file(SettingsScope::User { home });
        path.pop();
        path
    }

    fn hook_format(&self) -> HookFormat {
        HookFormat::Json(&JsonLayout::GROUPED)
    }

    /// Returns the path of the user's file of hooks, or of the one that a project commits.
    fn settings_file(&self, place: SettingsScope) -> PathBuf;

    /// Returns the administrator's file of hooks, if the client has one.
    fn managed_file(&self) -> Option<ManagedFile> {
        None
    }

    /// Writes whatever else the managed hooks need. `root` stands for the machine's `/`.
    fn enable_managed_hooks(&self, _root: &Path, _is_enabled: bool) -> anyhow::Result<()> {
        Ok(())
    }

    /// Like [`Self::hook_problems`], for managed hooks.
    fn managed_hook_problems(&self, _home: &Path, _project: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Returns the settings entry that runs `command`. It fails closed if the client supports that.
    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler {
        Handler {
            event: hook.name,
            command: command.to_owned(),
            timeout: timeout_seconds,
            blocks_on_failure: hook.phase.can_block_call(),
        }
    }

    /// Makes one launch of the client run these handlers, without changing its settings files.
    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()>;

    /// Lets one launch of the client edit the project and run the check, unless the user has chosen
    /// its permissions. Returns a description of what was granted.
    fn grant_permissions(&self, _launch: &mut Launch) -> anyhow::Result<Option<String>> {
        Ok(None)
    }

    /// Returns all of the client's files that affect which hooks run.
    fn hook_settings_files(&self, home: &Path, root: &Path) -> Vec<PathBuf> {
        [SettingsScope::User { home }, SettingsScope::Project { root }]
            .map(|place| self.settings_file(place))
            .into()
    }

    /// Marks the Fusebox hooks as trusted, if the client requires that. Returns `true` if anything
    /// changed.
    fn trust_hooks(&self, _home: &Path, _project: &Path) -> anyhow::Result<bool> {
        Ok(false)
    }

    /// Returns the directories outside the workspace that the client's settings let it use.
    fn extra_dirs(&self, _home: &Path, _project: &Path) -> Vec<String> {
        Vec::new()
    }

    /// Describes each problem that would prevent installed hooks from running, and its fix.
    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String>;
}

/// Selects the user's settings or a project's settings.
#[derive(Clone, Copy)]
pub(crate) enum SettingsScope<'a> {
    User { home: &'a Path },
    Project { root: &'a Path },
}
