//! Notices when a client's hooks have been changed, or have fallen silent.

use std::path::{Path, PathBuf};

use fusebox_core::event::Kind;
use fusebox_core::pipeline::{Halt, HaltCause};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::agents::transcript::{self, SessionReader};
use crate::agents::{Agent, SettingsFile};
use crate::store::run::LastHook;

/// Clients rewrite their settings for reasons of their own, so only these parts are compared.
const HOOK_KEYS: [&str; 3] = ["/hooks", "/disableAllHooks", "/hooksConfig"];
/// Each client runs a hook as its session starts.
const LONGEST_START: SignedDuration = SignedDuration::from_mins(2);
const QUIET: SignedDuration = SignedDuration::from_secs(3);
/// A client writes a result to its transcript after the hook for it, so the last few prove nothing.
const LAG: SignedDuration = SignedDuration::from_secs(1);
const UNHEARD_CALLS: usize = 2;

pub(super) struct HookMonitor {
    agent: Agent,
    settings: Vec<(PathBuf, Vec<Option<Value>>)>,
    started: Timestamp,
    transcript_size: u64,
}

impl HookMonitor {
    pub(super) fn watch(agent: Agent, files: Vec<PathBuf>) -> Self {
        let settings = files
            .into_iter()
            .map(|path| {
                let keys = hook_keys(&path);
                (path, keys)
            })
            .collect();
        Self { agent, settings, started: Timestamp::now(), transcript_size: 0 }
    }

    /// `last_words` is what the client printed, once it has exited.
    pub(super) fn check(
        &mut self,
        last_hook: Option<&LastHook>,
        exit_output: Option<&str>,
    ) -> Option<Halt> {
        if let Some((path, _)) = self.settings.iter().find(|(path, keys)| hook_keys(path) != *keys)
        {
            return Some(Halt::new(
                HaltCause::HooksChanged,
                format!("the hook settings in {} were changed", path.display()),
            ));
        }
        let (now, title) = (Timestamp::now(), self.agent.client().title());
        let seen = match (last_hook, exit_output) {
            (None, Some(words)) => {
                format!("{title} exited, and none of its hooks had fired; it printed: {words}")
            }
            (None, None) if now.duration_since(self.started) > LONGEST_START => {
                format!("none of the hooks of {title} has fired")
            }
            (Some(last_hook), _)
                if (exit_output.is_some() || now.duration_since(last_hook.at) > QUIET)
                    && self.works_unheard(last_hook) =>
            {
                format!("{title} went on calling tools after its hooks had stopped firing")
            }
            _ => return None,
        };
        Some(Halt::new(HaltCause::HooksSilent, seen))
    }

    /// A slow call or a slow model is silent too, so it takes the transcript to tell.
    fn works_unheard(&mut self, last_hook: &LastHook) -> bool {
        let Some(path) = &last_hook.transcript else { return false };
        let size = path.metadata().map_or(0, |file| file.len());
        if std::mem::replace(&mut self.transcript_size, size) == size {
            return false;
        }
        let found = transcript::discover(std::slice::from_ref(path));
        let Some(Ok(mut reader)) = found.sessions.first().map(SessionReader::open) else {
            return false;
        };
        let events = std::iter::from_fn(|| reader.next_event().ok().flatten());
        events
            .filter(|event| {
                matches!(event.kind, Kind::ToolResult(_)) && event.time > Some(last_hook.at + LAG)
            })
            .count()
            >= UNHEARD_CALLS
    }
}

fn hook_keys(path: &Path) -> Vec<Option<Value>> {
    let file = SettingsFile::read(path).ok();
    HOOK_KEYS.iter().map(|key| file.as_ref()?.value(key)).collect()
}
