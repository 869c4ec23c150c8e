//! The trait that each agent implements so that Fusebox can hook it.

use std::path::{Path, PathBuf};

use fusebox_core::event::Event;
use serde_json::Value;

use super::hook::{Cursors, Hook, HookContext, Payload, Reply};
use super::launch::Launch;
use super::process::Process;
use super::settings::Handler;

/// The hook protocol and the settings files of one agent's client.
///
/// `docs/agents.md` describes the behaviour that each implementation provides.
pub(crate) trait Client {
    /// Returns the name to show to the user, such as "Claude Code".
    fn display_name(&self) -> &'static str;

    /// Returns the events that Fusebox hooks.
    fn hooks(&self) -> &'static [Hook];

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
    fn is_unattended(&self, process: Option<&Process>) -> bool;

    /// Returns `true` if the client can ask the user a question now.
    fn can_ask(&self, payload: &Payload, process: Option<&Process>) -> bool;

    /// Returns the JSON fields that make the client carry out the reply at this hook.
    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> serde_json::Map<String, Value>;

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

    /// Returns the path of the user's settings file, or of the one that a project commits.
    fn settings_file(&self, place: SettingsScope) -> PathBuf;

    /// Returns the settings entry that runs `command`. It fails closed if the client supports that.
    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler;

    /// Makes one launch of the client run these handlers, without changing its settings files.
    fn add_hooks_to_launch(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()>;

    /// Lets one launch of the client edit the project and run the check, unless the user has chosen
    /// its permissions. Returns a description of what was granted.
    fn grant_permissions(&self, launch: &mut Launch) -> anyhow::Result<Option<String>>;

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
    fn extra_dirs(&self, home: &Path, project: &Path) -> Vec<String>;

    /// Describes each problem that would prevent installed hooks from running, and its fix.
    fn hook_problems(&self, home: &Path, project: &Path) -> Vec<String>;
}

/// Selects the user's settings or a project's settings.
#[derive(Clone, Copy)]
pub(crate) enum SettingsScope<'a> {
    User { home: &'a Path },
    Project { root: &'a Path },
}
