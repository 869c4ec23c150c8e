//! Decides when to scan the workspace, and who made the changes that a scan finds.

use std::collections::BTreeMap;
use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::{Author, CallFacts, CallTag, Event, Kind, Outcome, ResultTag};
use crate::facts::disk::Watch;
use crate::facts::disk::checkpoints::Turn;
use crate::facts::{Tracker, redact};
use crate::text::one_line;

const MAX_CAUSE_CHARS: usize = 200;

/// What a session remembers between scans. The names in JSON are part of the journal's format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct WatchState {
    pub(super) watch: Watch,
    #[serde(rename = "last_look")]
    pub(super) last_scan: Option<Timestamp>,
    /// When a call that could write last ended. Other sessions in the workspace read this.
    pub(super) last_write: Option<Timestamp>,
    /// Whether this turn has run anything that could have left a process behind.
    ran_opaque: bool,
    /// Whether anything is known to have been left running.
    has_background_work: bool,
    /// Whether the agent has made no call since it said that it was done.
    pub(super) has_finished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failed_scan: Option<FailedScan>,
    /// The worktree of each open call that did not start in the session's own workspace.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) call_worktrees: BTreeMap<String, String>,
    /// The worktree that was scanned last, unless that was the session's own workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_worktree: Option<String>,
    /// The current turn. Each worktree gets a checkpoint for it when it is next scanned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) turn: Option<Turn>,
}

/// A failure to inspect the workspace that no successful scan has followed.
///
/// The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedScan {
    pub(super) reason: String,
    /// The changes that the next scan finds are the agent's, even if the user has prompted since.
    pub(super) was_agent_working: bool,
}

impl FailedScan {
    pub(super) fn new(error: &io::Error, presumed: Author) -> Self {
        let mut cause = error.to_string();
        redact(&mut cause);
        let cause = one_line(cause.lines().next().unwrap_or_default(), MAX_CAUSE_CHARS);
        let reason = format!("the latest changes on disk could not be checked: {cause}");
        Self { reason, was_agent_working: presumed == Author::Agent }
    }
}

impl WatchState {
    /// Returns the open calls that could write, and that started in `worktree`. `None` stands for
    /// the session's own workspace, here and in the other methods.
    pub(super) fn writers_in<'a>(
        &'a self,
        tracker: &'a Tracker,
        worktree: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a str, &'a CallFacts)> {
        let writers = tracker.writers();
        writers.filter(move |(id, _)| self.call_worktrees.get(*id).map(String::as_str) == worktree)
    }

    /// Records which worktree a call starts in.
    pub(super) fn record_worktree(
        &mut self,
        tracker: &Tracker,
        call: &str,
        worktree: Option<&str>,
    ) {
        self.call_worktrees.retain(|id, _| id != call && tracker.is_open(id));
        self.call_worktrees.extend(worktree.map(|root| (call.to_owned(), root.to_owned())));
    }

    /// Updates the state for an event. `was_scanned` says whether the event caused a scan.
    pub(super) fn record(&mut self, event: &Event, was_scanned: bool, now: Timestamp) {
        match &event.kind {
            Kind::FinishAttempt(_) => self.has_finished |= event.subagent.is_none(),
            Kind::ToolCall(call) => {
                self.has_finished = false;
                if let Some(facts) = &call.facts {
                    self.ran_opaque |= !facts.effects.opaque.is_empty();
                    self.has_background_work |= facts.tags.contains(&CallTag::Background);
                }
            }
            Kind::ToolResult(result) => {
                self.has_background_work |= result.has(ResultTag::Running);
                if was_scanned && self.last_worktree.is_none() {
                    self.last_write = Some(now);
                }
            }
            Kind::Prompt(prompt) if !prompt.synthetic => self.ran_opaque = false,
            _ => {}
        }
    }

    /// Returns who is assumed to have made the changes before an event that no call names.
    pub(super) fn presumed_author(
        &self,
        tracker: &Tracker,
        kind: &Kind,
        worktree: Option<&str>,
    ) -> Author {
        let writers = || self.writers_in(tracker, worktree);
        let runs_opaque = writers().any(|(_, call)| !call.effects.opaque.is_empty());
        match kind {
            // People keep working in one worktree while the agent works in another.
            _ if self.last_worktree.as_deref() != worktree && writers().next().is_none() => {
                Author::Person
            }
            // The call was interrupted, and the user may have edited files since then.
            Kind::Prompt(_) | Kind::SessionStart(_) if runs_opaque => Author::Unattributed,
            Kind::FinishAttempt(_) if self.ran_opaque => Author::Agent,
            _ if runs_opaque => Author::Agent,
            _ if self.has_background_work => Author::Unattributed,
            _ => Author::Person,
        }
    }
}

/// Returns `true` if the workspace has to be scanned before this event is evaluated.
pub(super) fn needs_scan(tracker: &Tracker, event: &Event) -> bool {
    match &event.kind {
        Kind::SessionStart(_) | Kind::FinishAttempt(_) => true,
        Kind::ToolCall(_) => event.call().is_some_and(|call| {
            let mut commands = call.effects.commands.iter();
            call.effects.could_write() || commands.any(|command| command.git.discarded.is_some())
        }),
        Kind::ToolResult(result) => {
            result.outcome != Outcome::Denied && tracker.writers().any(|(id, _)| id == result.id)
        }
        _ => event.starts_turn(),
    }
}
