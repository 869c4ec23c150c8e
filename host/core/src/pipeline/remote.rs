//! The interface to a server that evaluates policies in place of the local sandbox.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::halt::Halt;
use crate::event::{Action, Decision, Event, Finding, Kind, Runner, is_default};

/// No call runs during an outage, so only the end of earlier work is kept.
const MAX_UNSENT_EVENTS: usize = 1000;

/// Evaluates the events of one session on a server.
pub trait RemoteEvaluator: Send + Sync {
    /// Sends one event, and returns the server's answer. The error is a [`ServerUnavailable`] if a
    /// later attempt could succeed.
    fn evaluate(&self, request: &RemoteRequest<'_>) -> anyhow::Result<RemoteVerdict>;
}

/// The server gave no answer, for a reason that has nothing to do with the event.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ServerUnavailable(pub String);

/// One event for the server.
pub struct RemoteRequest<'a> {
    /// The event, with its facts.
    pub event: &'a Event,
    /// The number of events that the server has answered before. A retry has the same number.
    pub sequence: u64,
    /// Whether changes on disk are sent as events.
    pub reports_changes: bool,
}

/// The server's answer to one event.
pub struct RemoteVerdict {
    /// The decision, after the server has applied its approvals.
    pub decision: Decision,
    /// The halt that is in force on the server.
    pub halt: Option<Halt>,
    /// Whether one of the server's policies wants the check to run before a finish.
    pub wants_check: bool,
    /// Whether one of the server's policies uses the result of the original tests.
    pub wants_verification: bool,
}

/// What a session remembers about its server. The names in JSON are part of the journal's format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub(super) struct ServerState {
    #[serde(rename = "postings", skip_serializing_if = "is_default")]
    pub(super) events_answered: u64,
    #[serde(rename = "server_wants_check", skip_serializing_if = "is_default")]
    pub(super) wants_check: bool,
    #[serde(rename = "server_wants_verification", skip_serializing_if = "is_default")]
    pub(super) wants_verification: bool,
    #[serde(rename = "server_has_halted", skip_serializing_if = "is_default")]
    pub(super) is_halted: bool,
    /// Whether the session's halt is a copy of the server's, which the server can therefore end.
    #[serde(rename = "is_halt_the_servers", skip_serializing_if = "is_default")]
    pub(super) owns_halt: bool,
    /// The events that happened while the server was unavailable, oldest first.
    #[serde(rename = "unsent_events", skip_serializing_if = "VecDeque::is_empty")]
    pub(super) unsent: VecDeque<Event>,
    /// The cause of an outage that has just begun.
    #[serde(skip)]
    pub(super) new_outage: Option<String>,
}

impl ServerState {
    /// Sends the unsent events and then this one. Returns `None` if it is kept for later instead.
    pub(super) fn exchange(
        &mut self,
        server: &dyn RemoteEvaluator,
        event: Event,
        reports_changes: bool,
    ) -> anyhow::Result<Option<RemoteVerdict>> {
        let answer = self.send_unsent(server, reports_changes).and_then(|late| {
            let verdict = self.send(server, &event, reports_changes)?;
            Ok(RemoteVerdict { decision: verdict.decision.merge(late), ..verdict })
        });
        match answer {
            Err(error)
                if error.is::<ServerUnavailable>()
                    && !needs_answer_now(&event)
                    && self.unsent.len() < MAX_UNSENT_EVENTS =>
            {
                if self.unsent.is_empty() {
                    self.new_outage = Some(format!("{error:#}"));
                }
                self.unsent.push_back(event);
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    /// Returns the findings about those events as warnings. The next answer repeats any halt.
    pub(super) fn send_unsent(
        &mut self,
        server: &dyn RemoteEvaluator,
        reports_changes: bool,
    ) -> anyhow::Result<Decision> {
        let mut late = Decision::default();
        while let Some(event) = self.unsent.pop_front() {
            match self.send(server, &event, reports_changes) {
                Ok(verdict) => late = late.merge(verdict.decision),
                Err(error) if error.is::<ServerUnavailable>() => {
                    self.unsent.push_front(event);
                    return Err(error);
                }
                // The server would reject it every time, which would hold up the session for good.
                Err(error) => {
                    let message = format!("an earlier event was not evaluated: {error:#}");
                    let finding =
                        Finding::new("fusebox", "fault", Action::Steer, message, "Tell the user.");
                    late = late.merge(Decision::enforcing(vec![finding]));
                }
            }
        }
        Ok(late.filter_map(|finding| {
            (finding.action != Action::Halt).then_some(Finding { action: Action::Steer, ..finding })
        }))
    }

    fn send(
        &mut self,
        server: &dyn RemoteEvaluator,
        event: &Event,
        reports_changes: bool,
    ) -> anyhow::Result<RemoteVerdict> {
        let request = RemoteRequest { event, sequence: self.events_answered, reports_changes };
        server.evaluate(&request).inspect(|_| self.events_answered += 1)
    }
}

/// Returns `true` if the answer decides whether a call runs, or whether the work is done.
fn needs_answer_now(event: &Event) -> bool {
    match &event.kind {
        Kind::CheckResult(check) => check.runner == Runner::Host,
        Kind::Verification(_) => true,
        _ => event.can_be_refused(),
    }
}
