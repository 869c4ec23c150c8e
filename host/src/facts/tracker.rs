//! Adds the facts that follow from earlier events of the session.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::acquaintance::Acquaintance;
use super::checks::{self, Rounds};
use super::plans::Tasks;
use crate::event::{CallFacts, CallTag, Event, Fingerprint, Kind, Outcome, ToolResult};

const MAX_OPEN_CALLS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tracker {
    /// Whether changes on disk are reported, so that they needn't be inferred from calls.
    pub(crate) sees_disk: bool,
    /// Calls without a result yet, oldest first.
    open: VecDeque<OpenCall>,
    /// The ids of the calls that ended last, which a client may report a second time.
    ended: VecDeque<Fingerprint>,
    files: Acquaintance,
    rounds: Rounds,
    tasks: Tasks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    id: String,
    subagent: Option<String>,
    facts: Box<CallFacts>,
}

impl Tracker {
    /// Returns the event, with the events that it implies, in the order in which they happened.
    pub(crate) fn follow(&mut self, mut event: Event) -> Vec<Event> {
        let mut events = Vec::new();
        if event.starts_turn() || matches!(event.kind, Kind::Interrupt | Kind::SessionEnd(_)) {
            events.extend(self.close_open_calls(&event));
        }
        if event.starts_turn() {
            self.rounds.start_turn();
        }
        let mut implied = None;
        match &mut event.kind {
            Kind::ToolCall(call) => {
                if call.facts.as_ref().is_some_and(|facts| facts.is_fresh) {
                    implied = self.tasks.after(call).map(Kind::Plan);
                }
                if let Some(facts) = &mut call.facts {
                    self.files.recognise(&mut facts.effects.files, self.sees_disk);
                    self.open.push_back(OpenCall {
                        id: call.id.clone(),
                        subagent: event.subagent.clone(),
                        facts: facts.clone(),
                    });
                    self.open.drain(..self.open.len().saturating_sub(MAX_OPEN_CALLS));
                }
            }
            Kind::ToolResult(result) => {
                let is_fresh = result.call.is_none();
                self.close(result);
                implied =
                    is_fresh.then(|| checks::of_result(result)).flatten().map(Kind::CheckResult);
            }
            Kind::FilesChanged(changed) => self.rounds.note_changes(&changed.changes),
            Kind::CheckResult(check) => self.rounds.place(check, self.sees_disk),
            Kind::FinishAttempt(finish) => finish.changed_files |= self.has_changed_files(),
            _ => {}
        }
        let implied = implied.map(|kind| self.follow(event.sibling(kind)));
        events.push(event);
        events.extend(implied.into_iter().flatten());
        events
    }

    /// Whether the agent has changed files in this turn.
    pub(crate) fn has_changed_files(&self) -> bool {
        self.rounds.has_changed_files
    }

    pub(crate) fn is_open(&self, id: &str) -> bool {
        self.open.iter().any(|call| call.id == id)
    }

    pub(crate) fn has_ended(&self, id: &str) -> bool {
        !self.is_open(id) && self.ended.contains(&Fingerprint::of(id))
    }

    /// The ids of one agent's calls that have no result yet.
    pub(crate) fn open_calls(&self, subagent: Option<&str>) -> impl Iterator<Item = &str> {
        self.open
            .iter()
            .filter(move |call| call.subagent.as_deref() == subagent)
            .map(|call| call.id.as_str())
    }

    /// The calls under way that could change files, with their ids.
    pub(crate) fn writers(&self) -> impl Iterator<Item = (&str, &CallFacts)> {
        self.open
            .iter()
            .filter(|call| call.facts.effects.could_write())
            .map(|call| (call.id.as_str(), &*call.facts))
    }

    /// A call that was cut short gets no result from the client. Subagents may run on through a prompt.
    fn close_open_calls(&mut self, cause: &Event) -> Vec<Event> {
        let ends_all = matches!(cause.kind, Kind::SessionEnd(_));
        let (closed, open): (VecDeque<_>, _) =
            self.open.drain(..).partition(|call| ends_all || call.subagent == cause.subagent);
        self.open = open;
        let interrupted = |call: OpenCall| {
            let result = ToolResult {
                call: Some(call.facts),
                ..ToolResult::new(call.id, Outcome::Interrupted, "")
            };
            Event { subagent: call.subagent, ..cause.sibling(Kind::ToolResult(result)) }
        };
        closed.into_iter().map(interrupted).collect()
    }

    fn close(&mut self, result: &mut ToolResult) {
        let open = self
            .open
            .iter()
            .position(|call| call.id == result.id)
            .and_then(|index| self.open.remove(index));
        self.ended.push_front(Fingerprint::of(&result.id));
        self.ended.truncate(MAX_OPEN_CALLS);
        result.call = result.call.take().or(open.map(|call| call.facts));
        let Some(call) = &result.call else { return };

        let found_nothing = call.tags.contains(&CallTag::Searches)
            && result.exit_code == Some(1)
            && result.fingerprint.is_none();
        if found_nothing && result.outcome == Outcome::Failed {
            result.outcome = Outcome::Succeeded;
        }
        // A command that fails has usually written its files first.
        if result.outcome == Outcome::Succeeded
            || (result.outcome == Outcome::Failed && call.effects.commands.len() > 1)
        {
            self.files.remember(&call.effects.files);
            self.rounds.note_call(call, self.sees_disk);
        }
    }
}
