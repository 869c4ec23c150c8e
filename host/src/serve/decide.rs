//! Decides on one event that an agent has posted, and commits the response before it is sent.

use anyhow::ensure;
use fusebox_core::engine::sha256;
use fusebox_core::event::{Action, Decision, Event, Kind};
use fusebox_core::pipeline::{Evaluation, Input, Pipeline, RecordedWorkspace};
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::otlp::ExportedDecision;
use super::outgoing::Outgoing;
use crate::journal::{Destination, Journal, SessionKey};
use crate::remote::protocol::{EventRequest, EventResponse};
use crate::store::{Question, SessionTxn, question_text};

/// The reason why a request is rejected.
#[derive(Debug, thiserror::Error)]
pub(super) enum Rejection {
    #[error("this session was opened with another token; use that token, or another session name")]
    WrongOwner,
    #[error("only an operator can resume a session; use the route that ends in `/resume`")]
    ResumeByAgent,
    #[error("this id was used for another event of the session; give each event its own id")]
    IdReused,
}

/// The stored response to a request, for answering a retry.
#[derive(Serialize, Deserialize)]
struct Receipt {
    #[serde(rename = "event")]
    event_digest: String,
    #[serde(rename = "answer")]
    response: EventResponse,
}

pub(super) fn session_key(name: &str) -> SessionKey {
    SessionKey { agent: SessionKey::SERVER_AGENT.to_owned(), name: name.to_owned() }
}

/// Returns the response, and the evaluations that led to it. A retry has no evaluations.
pub(super) fn decide(
    journal: &Journal,
    pipeline: &Pipeline,
    name: &str,
    caller: &Caller,
    request: &EventRequest,
    outgoing: Outgoing,
) -> anyhow::Result<(EventResponse, Vec<Evaluation>)> {
    let _span = tracing::error_span!("request", session = name).entered();
    ensure!(request.event.kind != Kind::Resume, Rejection::ResumeByAgent);
    let mut txn =
        SessionTxn::open(journal, &session_key(name), || Ok(declared_root(&request.event).into()))?;
    let event_digest = sha256(serde_json::to_vec(&request.event)?);
    if let Some(id) = txn.session.id {
        let is_owner = caller.name.is_none() || txn.session.state.owner == caller.name;
        ensure!(is_owner, Rejection::WrongOwner);
        if let Some(receipt) = journal.receipt::<Receipt>(id, &request.id)? {
            ensure!(receipt.event_digest == event_digest, Rejection::IdReused);
            return Ok((receipt.response, Vec::new()));
        }
    } else {
        txn.session.state.owner.clone_from(&caller.name);
    }
    txn.session.state.person.clone_from(&caller.owner);
    let context = request.event.context.as_deref().unwrap_or(txn.state().context());
    let exceptions = caller.own_exceptions(journal.exceptions(txn.now())?, context.user.as_deref());
    txn.set_exceptions(exceptions);

    let root = Some(txn.session.workspace.as_str()).filter(|root| !root.is_empty());
    let mut workspace = RecordedWorkspace::at(root).with_reported_changes(request.watches_disk);
    let (mut decision, mut evaluations) = (Decision::default(), Vec::new());
    for event in txn.prepare_events(vec![request.event.clone()]) {
        let processed =
            txn.process(pipeline, &mut workspace, Input::Live { event, now: txn.now() })?;
        decision = decision.merge(processed.decision);
        evaluations.extend(processed.evaluations);
    }

    let state = txn.state_mut();
    let can_be_refused = request.event.can_be_refused();
    let response = EventResponse {
        approval_code: can_be_refused
            .then(|| state.request_approval(name, &decision, None))
            .flatten(),
        action: decision.action(),
        findings: decision.findings().to_vec(),
        shadow_findings: decision.shadow_findings().to_vec(),
        notices: decision.notices().to_vec(),
        halt_ends: state.halt().map(|halt| halt.ends),
        halt_cause: state.halt().map(|halt| halt.cause),
        wants_check: pipeline.wants_check(state),
        wants_verification: pipeline.wants_verification(state),
    };
    let question = response.approval_code.clone().map(|code| {
        let call = evaluations.iter().find_map(|own| question_text(&own.event));
        let findings = decision.findings_with(Action::Ask).cloned().collect();
        Question::new(&txn.session, code, findings, call)
    });
    let exported = evaluations.iter().enumerate().map(|(index, own)| ExportedDecision {
        id: format!("{}.{index}", request.id),
        time: txn.now(),
        event: &own.event,
        decision: &own.verdict.decision,
        action: own.action,
    });
    let export = outgoing.export(&txn.session, exported);
    let receipt = Receipt { event_digest, response };
    txn.commit_with(|commit, session| {
        question.iter().try_for_each(|question| outgoing.ask(commit, session, "", question))?;
        export.iter().try_for_each(|own| commit.queue_delivery(Destination::Collector, own))?;
        commit.save_receipt(session, &request.id, &receipt)
    })?;
    Ok((receipt.response, evaluations))
}

/// Returns the workspace that a `session-start` event names, or an empty string.
fn declared_root(event: &Event) -> String {
    let Kind::SessionStart(start) = &event.kind else { return String::new() };
    // PostgreSQL cannot store a zero byte in text.
    start.workspace.as_deref().unwrap_or_default().replace('\0', "")
}
