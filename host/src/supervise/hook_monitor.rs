//! Detects when a client's hooks have been changed or have stopped firing.

use std::path::{Path, PathBuf};

use fusebox_core::event::Kind;
use fusebox_core::pipeline::{Halt, HaltCause};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::agents::transcript::{self, SessionReader};
use crate::agents::{Agent, SettingsFile};
use crate::store::run::LastHook;

/// Clients also rewrite their settings for unrelated reasons, so only these parts are compared.
const HOOK_KEYS: [&str; 3] = ["/hooks", "/disableAllHooks", "/hooksConfig"];
/// The time allowed for the first hook. Every client runs one when its session starts.
const FIRST_HOOK_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);
/// The time without a hook after which the transcript is checked.
const QUIET_PERIOD: SignedDuration = SignedDuration::from_secs(3);
/// A client writes a result to its transcript after the hook for it has run. Results within this
/// time of the last hook are therefore not counted as missed.
const TRANSCRIPT_LAG: SignedDuration = SignedDuration::from_secs(1);
/// The number of tool results without a hook that halts the run.
const MISSED_CALL_LIMIT: usize = 2;

pub(super) struct HookMonitor {
    agent: Agent,
    settings: Vec<(PathBuf, Vec<Option<Value>>)>,
    started: Timestamp,
    transcript_size: u64,
}

impl HookMonitor {
    pub(super) fn new(agent: Agent, files: Vec<PathBuf>) -> Self {
        let settings = files
            .into_iter()
            .map(|path| {
                let values = read_hook_settings(&path);
                (path, values)
            })
            .collect();
        Self { agent, settings, started: Timestamp::now(), transcript_size: 0 }
    }

    /// Returns a halt if the hooks have been changed or have stopped firing.
    ///
    /// `exit_output` is what the client printed, and is set only after it has exited.
    pub(super) fn check(
        &mut self,
        last_hook: Option<&LastHook>,
        exit_output: Option<&str>,
    ) -> Option<Halt> {
        if let Some((path, _)) =
            self.settings.iter().find(|(path, values)| read_hook_settings(path) != *values)
        {
            return Some(Halt::new(
                HaltCause::HooksChanged,
                format!("the hook settings in {} were changed", path.display()),
            ));
        }
        let (now, title) = (Timestamp::now(), self.agent.client().display_name());
        let message = match (last_hook, exit_output) {
            (None, Some(output)) => {
                format!("{title} exited, and none of its hooks had fired; it printed: {output}")
            }
            (None, None) if now.duration_since(self.started) > FIRST_HOOK_TIMEOUT => {
                format!("none of the hooks of {title} has fired")
            }
            (Some(last_hook), _)
                if (exit_output.is_some() || now.duration_since(last_hook.at) > QUIET_PERIOD)
                    && self.has_missed_calls(last_hook) =>
            {
                format!("{title} continued to call tools after its hooks had stopped firing")
            }
            _ => return None,
        };
        Some(Halt::new(HaltCause::HooksSilent, message))
    }

    /// Returns `true` if the transcript has tool results that no hook reported.
    ///
    /// Silence alone proves nothing, because a slow call or a slow model also fires no hooks.
    fn has_missed_calls(&mut self, last_hook: &LastHook) -> bool {
        let Some(path) = &last_hook.transcript else { return false };
        let size = path.metadata().map_or(0, |file| file.len());
        if std::mem::replace(&mut self.transcript_size, size) == size {
            return false;
        }
        let found = transcript::discover(std::slice::from_ref(path));
        let Some(files) = found.sessions.first() else { return false };
        // The error is not logged, because it could quote the transcript.
        let Ok(mut reader) = SessionReader::open(files) else {
            tracing::debug!("cannot open the transcript {}", path.display());
            return false;
        };
        // The client may still be writing the last line, so an error only ends the events.
        let events = std::iter::from_fn(|| reader.next_event().ok().flatten());
        events
            .filter(|event| {
                matches!(event.kind, Kind::ToolResult(_))
                    && event.time > Some(last_hook.at + TRANSCRIPT_LAG)
            })
            .count()
            >= MISSED_CALL_LIMIT
    }
}

fn read_hook_settings(path: &Path) -> Vec<Option<Value>> {
    let file = SettingsFile::read(path)
        .inspect_err(|error| tracing::debug!("cannot read the hook settings: {error}"))
        .ok();
    HOOK_KEYS.iter().map(|key| file.as_ref()?.value(key)).collect()
}
