//! Adds the facts that follow from earlier events of the session.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::event::{Access, CallFacts, Event, FileTag, Fingerprint, Kind, Outcome, ToolResult};

const MAX_OPEN_CALLS: usize = 64;
const MAX_FILES: usize = 500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tracker {
    /// Calls without a result yet, oldest first.
    open: VecDeque<OpenCall>,
    /// The ids of the calls that ended last, which a client may report a second time.
    ended: VecDeque<Fingerprint>,
    /// The files that the session last touched, oldest first, and whether it created each.
    files: VecDeque<(Fingerprint, bool)>,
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
        match &mut event.kind {
            Kind::ToolCall(call) => {
                if let Some(facts) = &mut call.facts {
                    self.recognise_files(facts);
                    self.open.push_back(OpenCall {
                        id: call.id.clone(),
                        subagent: event.subagent.clone(),
                        facts: facts.clone(),
                    });
                    if self.open.len() > MAX_OPEN_CALLS {
                        self.open.pop_front();
                    }
                }
            }
            Kind::ToolResult(result) => self.close(result),
            _ => {}
        }
        events.push(event);
        events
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
        if let (Some(call), Outcome::Succeeded) = (&result.call, result.outcome) {
            self.remember_files(call);
        }
    }

    fn recognise_files(&self, call: &mut CallFacts) {
        for file in &mut call.effects.files {
            let key = Fingerprint::of(&file.path.resolved);
            let Some(&(_, is_own)) = self.files.iter().find(|&&(known, _)| known == key) else {
                continue;
            };
            if is_own {
                file.tags.insert(FileTag::Own);
            }
            if !file.has(FileTag::Missing) {
                file.tags.insert(FileTag::Exists);
            }
        }
    }

    fn remember_files(&mut self, call: &CallFacts) {
        for file in &call.effects.files {
            let key = Fingerprint::of(&file.path.resolved);
            self.files.retain(|&(known, _)| known != key);
            if file.access != Access::Delete {
                let is_own = file.has(FileTag::Own)
                    || (file.access == Access::Write && !file.has(FileTag::Exists));
                self.files.push_back((key, is_own));
            }
        }
        self.files.drain(..self.files.len().saturating_sub(MAX_FILES));
    }
}
