//! One module for each agent: its hooks, its replies, its transcripts and its settings file.

mod atif;
mod claude;
mod codex;
mod gemini;
pub(crate) mod hook;
mod json;
mod launch;
mod mini_swe;
mod process;
mod settings;
pub(crate) mod transcript;

use std::path::{Path, PathBuf};

use fusebox_core::event::Event;
use hook::{Cursors, Hook, HookPhase, Payload, Reply};
pub(crate) use launch::Launch;
pub(crate) use process::Process;
use serde_json::Value;
pub(crate) use settings::{Handler, SettingsFile};

/// Longer than the hook's own deadline, so that it is we who say what went wrong.
const TIMEOUT_SECONDS: u64 = 30;
/// A finish waits for the check.
const FINISH_TIMEOUT_SECONDS: u64 = 3600;

fusebox_core::vocabulary! {
    /// A coding agent that Fusebox can guard.
    pub(crate) enum Agent {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
    }
}

impl Agent {
    pub(crate) const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// An entry for each of its events. `program` and `options` are shell text.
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
        }
    }
}

/// How one agent's client talks to hooks. `docs/agents.md` has the behaviour that this is built to.
pub(crate) trait Client {
    /// Its name for people.
    fn title(&self) -> &'static str;

    /// The events that are worth a hook.
    fn hooks(&self) -> &'static [Hook];

    /// Whether a payload can be passed over without opening the journal.
    fn is_idle(&self, _hook: &Hook, _payload: &Payload) -> bool {
        false
    }

    /// What has happened since the last hook, ending with what this one is about.
    fn events(
        &self,
        hook: &Hook,
        payload: Payload,
        context: &mut HookContext,
    ) -> anyhow::Result<Vec<Event>>;

    /// Whether the client can put a question to a person now.
    fn can_ask(&self, payload: &Payload, process: Option<&Process>) -> bool;

    /// The fields that make this client do what the reply says, at this event.
    fn encode_reply(&self, hook: &Hook, reply: &Reply) -> serde_json::Map<String, Value>;

    /// Whether a halt has to interrupt this process, because no reply would end its loop.
    fn needs_interrupt(&self, _hook: &Hook, _process: &Process) -> bool {
        false
    }

    /// The user's own settings file, or the one that a project commits.
    fn settings_file(&self, place: Place) -> PathBuf;

    /// The entry in that file that runs `command`, failing closed where the client can.
    fn handler(&self, hook: &Hook, command: &str, timeout_seconds: u64) -> Handler;

    /// Has one launch of the client run these handlers, leaving its settings as they are.
    fn wire(&self, launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()>;

    /// Every file of its own that has a say in which hooks run.
    fn hook_settings(&self, home: &Path, root: &Path) -> Vec<PathBuf> {
        [Place::User { home }, Place::Project { root }]
            .map(|place| self.settings_file(place))
            .into()
    }

    /// Tells the client to trust our hooks, if it needs telling. Returns whether it did.
    fn trust_hooks(&self, _home: &Path, _project: &Path) -> anyhow::Result<bool> {
        Ok(false)
    }

    /// The folders beside the workspace that its settings give it.
    fn given_folders(&self, home: &Path, project: &Path) -> Vec<String>;

    /// What would keep installed hooks from running, each with its cure.
    fn obstacles(&self, home: &Path, project: &Path) -> Vec<String>;
}

/// Whose settings.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    User { home: &'a Path },
    Project { root: &'a Path },
}

/// What a session remembers that a client needs, to make sense of a payload.
pub(crate) struct HookContext<'a> {
    pub(crate) cursors: &'a mut Cursors,
    pub(crate) calls: &'a fusebox_core::facts::Tracker,
}
