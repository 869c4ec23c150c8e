//! A server's side of a session: one posted event in, one durable answer out.

use serde::{Deserialize, Serialize};

use super::wire::{Answer, Posting};
use super::{Guard, Judged, Sitting};
use crate::engine::sha256;
use crate::event::{Action, Author, Decision, Event, Kind};
use crate::facts::Scene;
use crate::journal::{Journal, SessionKey};

/// Why a posting is not taken.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this session was opened with another token")]
    NotYours,
    #[error("only an operator can resume a session")]
    Resume,
    #[error("this id was used for another event of the session")]
    IdTaken,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    event: String,
    answer: Answer,
}

pub(crate) fn key(name: &str) -> SessionKey {
    SessionKey { agent: SessionKey::SERVED.to_owned(), name: name.to_owned() }
}

/// Returns the answer, and what was judged to reach it: nothing, if this is a retry.
pub(crate) fn decide(
    journal: &Journal,
    guard: &Guard,
    name: &str,
    caller: Option<&str>,
    posting: &Posting,
) -> anyhow::Result<(Answer, Vec<Judged>)> {
    anyhow::ensure!(posting.event.kind != Kind::Resume, Refusal::Resume);
    let workspace = match &posting.event.kind {
        Kind::SessionStart(start) => {
            start.workspace.as_deref().unwrap_or_default().replace('\0', "")
        }
        _ => String::new(),
    };
    let mut sitting = Sitting::open(journal, &key(name), || Ok(workspace.into()))?;
    let digest = sha256(serde_json::to_vec(&posting.event)?);
    if let Some(id) = sitting.session.id {
        anyhow::ensure!(
            sitting.session.state.owner.as_deref() == caller || caller.is_none(),
            Refusal::NotYours
        );
        if let Some(Receipt { event, answer }) = journal.receipt(id, &posting.id)? {
            anyhow::ensure!(event == digest, Refusal::IdTaken);
            return Ok((answer, Vec::new()));
        }
    } else {
        sitting.session.state.owner = caller.map(str::to_owned);
    }

    let scene = Scene::recorded(
        Some(sitting.session.workspace.as_str()).filter(|workspace| !workspace.is_empty()),
    );
    sitting.session.state.core.tracker.sees_disk = posting.watches_disk;
    let mut all = Vec::new();
    for mut event in sitting.agenda(guard, vec![posting.event.clone()])? {
        event.time.get_or_insert(sitting.session.updated);
        credit_approvals(&mut sitting, &mut event);
        guard.analyst(&scene).complete(&mut event);
        all.extend(sitting.judge(guard, event)?);
    }
    let receipt =
        Receipt { event: digest, answer: answer(&mut sitting, guard, &posting.event, &all) };
    sitting.commit_with(|commit, session| commit.keep_receipt(session, &posting.id, &receipt))?;
    Ok((receipt.answer, all))
}

/// The agent's machine doesn't know what an operator has approved.
fn credit_approvals(sitting: &mut Sitting, event: &mut Event) {
    let Kind::FilesChanged(changed) = &mut event.kind else { return };
    for change in changed.changes.iter_mut().filter(|change| change.author == Author::Agent) {
        if sitting.control().approved_targets().any(|target| target == change.path.short()) {
            change.author = Author::Approved;
        }
    }
}

fn answer(sitting: &mut Sitting, guard: &Guard, posted: &Event, all: &[Judged]) -> Answer {
    let (name, control) = (sitting.session.key.name.clone(), sitting.control());
    let decision = control.with_standing_halt(
        all.iter().map(|judged| judged.decision.clone()).fold(Decision::default(), Decision::merge),
    );
    let is_question = decision.action() == Some(Action::Ask)
        && matches!(posted.kind, Kind::ToolCall(_) | Kind::FinishAttempt(_));
    let asked = decision.findings().iter().filter(|finding| finding.action == Action::Ask).cloned();
    Answer {
        action: decision.action(),
        approval_code: is_question.then(|| control.ask(&name, asked.collect(), None)),
        findings: decision.findings().to_vec(),
        shadow_findings: decision.shadow_findings().to_vec(),
        halt_ends: control.halt.as_ref().map(|halt| halt.ends),
        halt_cause: control.halt.as_ref().map(|halt| halt.cause),
        wants_check: guard.engine.wants_check(),
    }
}
