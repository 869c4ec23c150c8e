//! The command that a client runs at an event.

use crate::agents::names::is_agent;

/// A settings entry that runs a command at an event.
pub(crate) struct Handler {
    pub(crate) event: &'static str,
    pub(crate) command: String,
    /// The timeout, in the unit that the client uses.
    pub(crate) timeout: u64,
    pub(crate) blocks_on_failure: bool,
}

/// Returns `true` if a hook's command runs Fusebox.
pub(in crate::agents) fn is_fusebox_hook(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    words.windows(3).any(|words| match words {
        [program, verb, agent] => {
            program.rsplit('/').next().is_some_and(|name| name.starts_with("fusebox"))
                && verb == "hook"
                && is_agent(agent)
        }
        _ => false,
    })
}
