//! Adds the facts that follow from earlier events of the session.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::checks::{self, Rounds};
use super::earlier_switches::EarlierSwitches;
use super::known_files::KnownFiles;
use super::plans::Tasks;
use crate::event::{CallFacts, CallTag, Event, Fingerprint, Kind, Opaque, Outcome, ToolResult};

/// The facts of at most this many open calls are kept.
const MAX_OPEN_CALLS: usize = 64;

/// These replace the facts of an evicted call, which may change any file.
static EVICTED_FACTS: LazyLock<CallFacts> = LazyLock::new(|| {
    let mut facts = CallFacts::default();
    facts.effects.opaque.push(Opaque { access: None, cause: "too many open calls".to_owned() });
    facts
});

/// What is known about a session's calls, files, checks and plan.
///
/// The names in JSON are part of the journal's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracker {
    /// Whether changes on disk are reported, so that they do not have to be inferred from calls.
    #[serde(rename = "sees_disk")]
    pub reports_changes: bool,
    /// The calls that have no result yet, oldest first.
    open: VecDeque<OpenCall>,
    /// The calls that could write and no longer fit in `open`, by id, each with its subagent. They
    /// still count as running, so that their changes are not attributed to the user.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    evicted: BTreeMap<String, Option<String>>,
    /// The ids of the calls that ended last, which a client may report a second time.
    ended: VecDeque<Fingerprint>,
    files: KnownFiles,
    rounds: Rounds,
    tasks: Tasks,
    #[serde(skip_serializing_if = "crate::event::is_default")]
    switches: EarlierSwitches,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    id: String,
    subagent: Option<String>,
    facts: Box<CallFacts>,
}

impl Tracker {
    /// Returns the event and the events that it implies, in the order in which they happened.
    pub(crate) fn record(&mut self, mut event: Event) -> Vec<Event> {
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
                    implied = self.tasks.apply(call).map(Kind::Plan);
                }
                if let Some(facts) = &mut call.facts {
                    if facts.is_fresh {
                        self.switches.annotate(&mut facts.effects.commands);
                    }
                    self.files.annotate(&mut facts.effects.files, self.reports_changes);
                    self.add_open_call(OpenCall {
                        id: call.id.clone(),
                        subagent: event.subagent.clone(),
                        facts: facts.clone(),
                    });
                }
            }
            Kind::ToolResult(result) => {
                let is_fresh = result.call.is_none();
                self.close(result);
                implied =
                    is_fresh.then(|| checks::from_result(result)).flatten().map(Kind::CheckResult);
            }
            Kind::FilesChanged(changed) => self.rounds.record_changes(&changed.changes),
            Kind::CheckResult(check) => self.rounds.record_check(check, self.reports_changes),
            Kind::FinishAttempt(finish) => finish.changed_files |= self.has_changed_files(),
            _ => {}
        }
        let implied = implied.map(|kind| self.record(event.sibling(kind)));
        events.push(event);
        events.extend(implied.into_iter().flatten());
        events
    }

    /// Returns whether the agent has changed files in this turn.
    pub(crate) fn has_changed_files(&self) -> bool {
        self.rounds.has_changed_files
    }

    /// Returns whether a call has no result yet and its facts are still known. If they are not, the
    /// caller sends the call again before its result.
    pub fn is_open(&self, id: &str) -> bool {
        self.open.iter().any(|call| call.id == id)
    }

    /// Returns whether the call is one of those that ended most recently.
    pub fn has_ended(&self, id: &str) -> bool {
        !self.is_open(id) && self.ended.contains(&Fingerprint::of(id))
    }

    /// Returns the ids of one agent's calls that have no result yet.
    pub fn open_calls(&self, subagent: Option<&str>) -> impl Iterator<Item = &str> {
        let open = self.open.iter().map(|call| (&call.id, &call.subagent));
        let all = self.evicted.iter().chain(open);
        all.filter(move |(_, owner)| owner.as_deref() == subagent).map(|(id, _)| id.as_str())
    }

    /// Returns the running calls that could change files, with their ids.
    pub(crate) fn writers(&self) -> impl Iterator<Item = (&str, &CallFacts)> {
        let evicted = self.evicted.keys().map(|id| (id.as_str(), &*EVICTED_FACTS));
        let open = self.open.iter().map(|call| (call.id.as_str(), &*call.facts));
        evicted.chain(open.filter(|(_, facts)| facts.effects.could_write()))
    }

    fn add_open_call(&mut self, call: OpenCall) {
        self.evicted.remove(&call.id);
        self.open.push_back(call);
        if self.open.len() > MAX_OPEN_CALLS
            && let Some(oldest) = self.open.pop_front()
            && oldest.facts.effects.could_write()
        {
            self.evicted.insert(oldest.id, oldest.subagent);
        }
    }

    /// Ends the calls that `cause` interrupts, because the client sends no result for them. The
    /// calls of subagents can continue after a prompt.
    fn close_open_calls(&mut self, cause: &Event) -> Vec<Event> {
        let ends_all = matches!(cause.kind, Kind::SessionEnd(_));
        self.evicted.retain(|_, subagent| !ends_all && *subagent != cause.subagent);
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
        self.evicted.remove(&result.id);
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
            self.files.record(&call.effects.files);
            self.switches.record(&call.effects.commands);
            self.rounds.record_call(call, self.reports_changes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::{Analyzer, PathResolver, Prices};

    /// Starts a script, and then enough read-only calls to evict it.
    fn tracker_with_evicted_script() -> Tracker {
        let (paths, prices) = (PathResolver::recorded(Some("/project")), Prices::default());
        let reads = (0..MAX_OPEN_CALLS).map(|id| Event::shell(id.to_string(), "cat a.txt"));
        let mut tracker = Tracker::default();
        for mut event in [Event::shell("script", "./fix")].into_iter().chain(reads) {
            Analyzer { paths: &paths, prices: &prices, check: None }.analyze(&mut event);
            tracker.record(event);
        }
        tracker
    }

    #[test]
    fn an_evicted_call_counts_as_a_writer_until_it_ends() {
        for end in [Event::tool_result("script", Outcome::Succeeded, ""), Event::prompt("Stop.")] {
            let mut tracker = tracker_with_evicted_script();
            let writers = tracker.writers().map(|(id, call)| (id, call.effects.opaque.len()));
            assert_eq!(writers.collect::<Vec<_>>(), [("script", 1)]);
            tracker.record(end);
            assert_eq!(tracker.writers().count(), 0);
        }
    }
}
