//! What a hook is asked to do, and what it answers.

use std::time::Duration;

use fusebox_core::pipeline::Halt;
use fusebox_core::settings::Settings;

use crate::agents::hook::{Hook, Objection, Reply};
use crate::agents::{Agent, Process};
use crate::messages;

/// The command line of a hook.
pub(crate) struct HookOptions<'a> {
    pub(crate) agent: Agent,
    /// The client's name for the event, if the command line gives it.
    pub(crate) event: Option<&'a str>,
    /// The time after which the hook gives up and refuses the call.
    pub(crate) deadline: Duration,
    /// The id of the supervised run that installed the hook.
    pub(crate) run: Option<&'a str>,
    /// Whether an administrator installed the hook.
    pub(crate) is_managed: bool,
    /// Loads the configuration that the command line names, if any. It does not need to be trusted.
    pub(crate) named_settings: &'a dyn Fn() -> anyhow::Result<Option<Settings>>,
}

/// One run of a hook whose event is known.
pub(super) struct Invocation<'a> {
    pub(super) options: &'a HookOptions<'a>,
    pub(super) hook: &'a Hook,
    /// Postpones the deadline by the time that the check may take.
    pub(super) extend_deadline: fn(Duration),
}

#[derive(Default)]
pub(super) struct Response {
    pub(super) reply: Reply,
    /// The client process to interrupt after the reply, and the reason to print.
    pub(super) interrupt: Option<(Process, String)>,
}

impl Response {
    pub(super) fn new(
        reply: Reply,
        invocation: &Invocation,
        process: Option<Process>,
        halt: Option<&Halt>,
    ) -> Self {
        let client = invocation.options.agent.client();
        let process = process.filter(|process| client.needs_interrupt(invocation.hook, process));
        Self { reply, interrupt: process.zip(halt.map(messages::halt)) }
    }

    /// Returns the response to an error in Fusebox itself.
    ///
    /// Only a call is refused. Refusing a finish would trap the agent, and refusing a prompt would
    /// lock the user out.
    pub(super) fn for_failure(hook: &Hook, cause: &str) -> Self {
        let is_call = hook.phase.can_block_call();
        let text = messages::failure(cause, is_call);
        let reply = Reply {
            notice: hook.reaches_user.then(|| text.clone()),
            objection: is_call.then_some(Objection::Refuse(text)),
            context: None,
        };
        Self { reply, interrupt: None }
    }
}
