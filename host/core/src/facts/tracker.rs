//! Adds the facts that follow from earlier events of the session.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::checks::{self, Rounds};
use super::downloads::UnreadDownloads;
use super::earlier_switches::EarlierSwitches;
use super::git_history::GitHistory;
use super::known_files::KnownFiles;
use super::plans::Tasks;
use crate::event::{
    Access, CallFacts, CallTag, Check, Event, FileTag, Fingerprint, Kind, Opaque, Outcome,
    ResultTag, ToolResult, Zone, is_default,
};
use crate::queue::push_bounded;

/// The facts of at most this many open calls are kept.
const MAX_OPEN_CALLS: usize = 64;

/// At most this many checks are expected to report their result later.
const MAX_RUNNING_CHECKS: usize = 8;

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
    /// The checks that moved to the background, and whose code the agent has not changed since.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    running_checks: VecDeque<OpenCall>,
    /// The number of fingerprints that have been made up for incomplete outputs.
    #[serde(skip_serializing_if = "is_default")]
    unique_fingerprints: u64,
    files: KnownFiles,
    rounds: Rounds,
    tasks: Tasks,
    #[serde(skip_serializing_if = "crate::event::is_default")]
    switches: EarlierSwitches,
    #[serde(skip_serializing_if = "is_default")]
    git: GitHistory,
    #[serde(skip_serializing_if = "is_default")]
    downloads: UnreadDownloads,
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
                        self.downloads.annotate(&mut facts.effects.commands);
                        self.git.annotate(
                            &mut facts.effects,
                            call.branch.as_deref(),
                            self.reports_changes,
                        );
                        // A scan reports what a script deletes, so only a real loss is worth a question.
                        facts.effects.files.retain(|file| {
                            !file.is_from_script
                                || file.access == Access::Read
                                || file.path.zone != Zone::Workspace
                                || file.has(FileTag::Unsaved)
                        });
                    }
                    self.files.annotate(&mut facts.effects.files, self.reports_changes);
                    self.rounds.failing.annotate(&mut facts.effects.files);
                    self.add_open_call(OpenCall {
                        id: call.id.clone(),
                        subagent: event.subagent.clone(),
                        facts: facts.clone(),
                    });
                }
            }
            Kind::ToolResult(result) if result.has(ResultTag::Late) => {
                let check = self.finish_running_check(result).map(Kind::CheckResult);
                return check.map_or_else(Vec::new, |kind| self.record(event.sibling(kind)));
            }
            Kind::ToolResult(result) => {
                let is_fresh = result.call.is_none();
                self.close(result);
                if is_fresh {
                    implied = self.check_of(result, event.subagent.clone()).map(Kind::CheckResult);
                    if is_incomparable(result) {
                        result.fingerprint = Some(self.unique_fingerprint());
                    }
                }
            }
            Kind::FilesChanged(changed) => {
                let has_code_changed = self.rounds.record_changes(&changed.changes);
                self.running_checks.retain(|_| !has_code_changed);
            }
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

    /// Returns whether every file that the agent has changed in this turn is documentation.
    pub(crate) fn has_changed_only_docs(&self) -> bool {
        self.rounds.has_changed_only_docs
    }

    /// Returns whether a call has no result yet and its facts are still known. If they are not, the
    /// caller sends the call again before its result.
    pub fn is_open(&self, id: &str) -> bool {
        self.open_call(id).is_some()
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

    /// Returns the facts about a call that has no result yet.
    pub fn open_call(&self, id: &str) -> Option<&CallFacts> {
        self.open.iter().find(|call| call.id == id).map(|call| &*call.facts)
    }

    /// Returns the ids of the checks whose result is expected to arrive [late](ResultTag::Late).
    pub fn running_checks(&self) -> impl Iterator<Item = &str> {
        self.running_checks.iter().map(|call| call.id.as_str())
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
        self.git.record(&call.effects.commands, result.outcome, &result.output);
        // A command that fails has usually written its files first.
        if result.outcome == Outcome::Succeeded
            || (result.outcome == Outcome::Failed && call.effects.commands.len() > 1)
        {
            self.files.record(&call.effects.files);
            self.downloads.record(&call.effects.files);
            self.switches.record(&call.effects.commands);
            if self.rounds.record_call(call, self.reports_changes) {
                self.running_checks.clear();
            }
        }
    }

    /// Returns the check that a call ran. A check that is still running is kept for its late result.
    fn check_of(&mut self, result: &ToolResult, subagent: Option<String>) -> Option<Check> {
        let facts = result.call.as_ref().filter(|call| call.tags.contains(&CallTag::Checks))?;
        let has_started_in_background =
            facts.tags.contains(&CallTag::Background) && result.outcome == Outcome::Succeeded;
        if result.has(ResultTag::Running) || has_started_in_background {
            let call = OpenCall { id: result.id.clone(), subagent, facts: facts.clone() };
            push_bounded(&mut self.running_checks, call, MAX_RUNNING_CHECKS);
            return None;
        }
        self.finished_check(facts, result)
    }

    fn finish_running_check(&mut self, result: &ToolResult) -> Option<Check> {
        let index = self.running_checks.iter().position(|call| call.id == result.id)?;
        let call = self.running_checks.remove(index)?;
        self.finished_check(&call.facts, result)
    }

    fn finished_check(&mut self, call: &CallFacts, result: &ToolResult) -> Option<Check> {
        let mut check = checks::from_result(call, result)?;
        if !check.passed && is_incomplete(result) {
            check.fingerprint = Some(self.unique_fingerprint());
        }
        Some(check)
    }

    /// Returns a fingerprint that equals no other in the session.
    fn unique_fingerprint(&mut self) -> Fingerprint {
        self.unique_fingerprints += 1;
        Fingerprint::of(format!("\0incomplete output {}", self.unique_fingerprints))
    }
}

fn is_incomplete(result: &ToolResult) -> bool {
    result.has(ResultTag::Truncated) || result.has(ResultTag::UnknownOutput)
}

/// A success that was cut short can still be compared, because the model saw nothing new in it.
fn is_incomparable(result: &ToolResult) -> bool {
    result.has(ResultTag::UnknownOutput)
        || (result.has(ResultTag::Truncated) && result.outcome == Outcome::Failed)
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
