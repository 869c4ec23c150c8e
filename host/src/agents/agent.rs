//! The agents that Fusebox can guard, and the [`Client`] of each.

use std::path::Path;

use super::client::{Client, SettingsScope};
use super::hook::{Hook, HookPhase, Payload};
use super::hook_file::{Handler, HookFile};
use super::{claude, codex, copilot, cursor, gemini, opencode, pi};

/// Programs that run the rest of their command line.
const WRAPPERS: &[&str] = &["env", "nice", "nohup", "npx", "stdbuf", "timeout"];
/// This is longer than the hook's own deadline, so that Fusebox reports the cause of a timeout.
const TIMEOUT_SECONDS: u64 = 30;
/// The hook for a finish waits for the check, which can take a long time.
const FINISH_TIMEOUT_SECONDS: u64 = 3600;

fusebox_core::string_enum! {
    /// A coding agent that Fusebox can guard.
    pub(crate) enum Agent {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Copilot = "copilot",
        OpenCode = "opencode",
        Pi = "pi",
        Cursor = "cursor",
    }
}

impl Agent {
    pub(crate) const ALL: [Self; 7] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::Copilot,
        Self::OpenCode,
        Self::Pi,
        Self::Cursor,
    ];

    /// Returns a settings entry for each hooked event. `program` and `options` are shell text.
    pub(crate) fn handlers(self, program: &str, options: &str) -> Vec<Handler> {
        let handler = |hook: &Hook| {
            let timeout = if hook.phase == HookPhase::Finish {
                FINISH_TIMEOUT_SECONDS
            } else {
                TIMEOUT_SECONDS
            };
            self.client().handler(
                hook,
                &format!("{program} hook {self} --event {}{options}", hook.name),
                timeout,
            )
        };
        self.client().hooks().iter().map(handler).collect()
    }

    pub(crate) fn client(self) -> &'static dyn Client {
        match self {
            Self::Claude => &claude::ClaudeCode,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::GeminiCli,
            Self::Copilot => &copilot::CopilotCli,
            Self::OpenCode => &opencode::OpenCode,
            Self::Pi => &pi::Pi,
            Self::Cursor => &cursor::Cursor,
        }
    }

    pub(crate) fn read_hooks(self, scope: SettingsScope) -> anyhow::Result<Box<dyn HookFile>> {
        self.client().hook_format().read(&self.client().settings_file(scope))
    }

    /// Returns `true` if any of the client's files has the hook that runs before a call.
    pub(crate) fn has_hooks(self, home: &Path, root: &Path) -> bool {
        let has_hook = |scope| self.read_hooks(scope).is_ok_and(|file| self.guards_calls(&*file));
        [SettingsScope::User { home }, SettingsScope::Project { root }].into_iter().any(has_hook)
            || self.managed_hooks().is_some()
    }

    /// Returns the administrator's file if it has the hook that runs before a call.
    pub(crate) fn managed_hooks(self) -> Option<Box<dyn HookFile>> {
        let managed = self.client().managed_file().filter(|managed| managed.path.exists())?;
        managed.format.read(&managed.path).ok().filter(|file| self.guards_calls(&**file))
    }

    /// Returns `true` if the administrator's hooks also get this payload, which must count once.
    ///
    /// The copies of a plugin settle that themselves, and other clients run only a user's hooks.
    pub(crate) fn defers_to_managed_hooks(self, payload: &Payload) -> bool {
        !self.client().hook_format().is_plugin()
            && self.managed_hooks().is_some()
            && !Self::ALL
                .iter()
                .any(|other| other.client().is_running_hooks_of(self.as_str(), payload))
    }

    fn guards_calls(self, file: &dyn HookFile) -> bool {
        let hook = self.client().hooks().iter().find(|hook| hook.phase == HookPhase::BeforeTool);
        file.damage().is_none() && hook.is_some_and(|hook| file.command(hook.name).is_some())
    }

    /// Returns the agent that a command line starts, and the index of the word that names it.
    pub(crate) fn from_command_line(words: &[String]) -> Option<(Self, usize)> {
        let mut names = words.iter().map(|word| word.rsplit('/').next().unwrap_or(word)).peekable();
        let searched = if WRAPPERS.contains(names.peek()?) { words.len() } else { 1 };
        names.take(searched).enumerate().find_map(|(index, name)| {
            Some((Self::ALL.into_iter().find(|agent| agent.as_str() == name)?, index))
        })
    }
}

impl AsRef<str> for Agent {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::names::AGENTS;

    #[test]
    fn list_of_names_matches_the_agents() {
        assert_eq!(Agent::ALL.map(Agent::as_str), AGENTS.map(|names| names.agent));
    }
}
