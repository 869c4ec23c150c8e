//! What the pipeline returns.

use std::io;
use std::sync::Arc;

use crate::engine::Verdict;
use crate::event::{Action, Decision, Event};
use crate::facts::disk::WatchGap;

/// The result of processing one event.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Processed {
    /// The merged decision, including any halt that is in force.
    ///
    /// It is too late to refuse a change that a scan has found, so findings about such a change
    /// appear here with the action `steer`, unless they halt the session.
    pub decision: Decision,
    /// Every event that the policies saw, in order: changes on disk, the event itself, and the
    /// events that it implies.
    pub evaluations: Vec<Evaluation>,
    /// The parts of the workspace that could not be watched, if the scan found any new ones.
    #[doc(hidden)]
    pub gaps: Vec<WatchGap>,
    /// Why some files could not be saved in a checkpoint, if that has just happened.
    #[doc(hidden)]
    pub saving_problem: Option<String>,
    /// Why the server is unavailable, if events have just begun to be kept for it.
    #[doc(hidden)]
    pub outage: Option<String>,
}

impl Processed {
    /// Adds the result of an earlier scan. Its halt is left out, because this decision has it if it
    /// is still in force.
    pub(crate) fn after(self, mut earlier: Self) -> Self {
        let warnings = earlier
            .decision
            .filter_map(|finding| (finding.action != Action::Halt).then_some(finding));
        earlier.evaluations.extend(self.evaluations);
        earlier.gaps.extend(self.gaps);
        Self { decision: warnings.merge(self.decision), ..earlier }
    }
}

/// One event as the policies saw it, and the outcome.
#[derive(Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The event, with its facts added and its credentials masked.
    pub event: Arc<Event>,
    /// What the policies returned.
    pub verdict: Verdict,
    /// The verdict's decision, without the findings that the user has approved.
    pub decision: Decision,
    /// The resulting action, which is `halt` while the session is halted.
    pub action: Option<Action>,
    /// Whether the event reports changes that a scan of the workspace found.
    pub is_from_scan: bool,
}

impl Evaluation {
    /// Rebuilds an evaluation from the journal, which does not record the approved findings.
    #[doc(hidden)]
    pub fn recorded(event: Arc<Event>, verdict: Verdict, action: Option<Action>) -> Self {
        Self { event, decision: verdict.decision.clone(), verdict, action, is_from_scan: false }
    }

    /// Returns this evaluation's part of [`Processed::decision`].
    pub(super) fn contribution(&self) -> Decision {
        let decision = self.decision.clone();
        if !self.is_from_scan {
            return decision;
        }
        decision.filter_map(|mut finding| {
            if finding.action != Action::Halt {
                finding.action = Action::Steer;
            }
            Some(finding)
        })
    }
}

/// The pipeline could not reach a decision. Treat this as a refusal of the tool call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    /// The disk or git failed.
    #[error("cannot scan the workspace")]
    Workspace(#[source] io::Error),
    /// The database with the ledger failed.
    #[doc(hidden)]
    #[error("cannot read the ledger")]
    Ledger(#[source] anyhow::Error),
    /// The server that evaluates the policies did not answer.
    #[doc(hidden)]
    #[error(transparent)]
    Remote(anyhow::Error),
}
