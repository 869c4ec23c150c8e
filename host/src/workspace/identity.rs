//! Finds the facts of a session's context that come from this machine.

use fusebox_core::event::SessionContext;
use fusebox_core::settings::Settings;

/// Adds the user and the machine if they are not known yet, and the current labels.
pub(crate) fn identify(context: &mut SessionContext, settings: &Settings) {
    context.user.get_or_insert_with(account);
    context.machine = context.machine.take().or_else(|| whoami::hostname().ok());
    context.labels.clone_from(&settings.labels);
}

/// This comes from the system, because an agent can set the environment of a client that it starts.
pub(crate) fn account() -> String {
    whoami::username().unwrap_or_else(|_| rustix::process::geteuid().as_raw().to_string())
}
