//! A call that starts another agent.

use fusebox_core::event::{CallTag, Command, CommandTag, Event, Kind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The latest call of a session that starts another agent.
#[derive(Serialize, Deserialize)]
pub(crate) struct AgentLaunch {
    pub(crate) call: String,
    pub(crate) time: Timestamp,
    pub(crate) programs: Vec<String>,
    /// Whether the agent can outlive the call.
    pub(crate) is_detached: bool,
}

impl AgentLaunch {
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let (Kind::ToolCall(call), Some(facts)) = (&event.kind, event.call()) else { return None };
        let starts_agent = |command: &&Command| {
            command.tags.contains(&CommandTag::StartsAgent)
                && !command.tags.contains(&CommandTag::Remote)
        };
        let commands = facts.effects.commands.iter().filter(starts_agent);
        let programs: Vec<_> = commands.map(|command| command.program.clone()).collect();
        Some(Self {
            call: call.id.clone(),
            time: event.time.filter(|_| !programs.is_empty())?,
            programs,
            is_detached: facts.tags.contains(&CallTag::Background),
        })
    }
}
