//! The state of one session, and the ways in which a user or the host can change it.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::approval_scope::with_scope;
use super::approvals::ApprovalRequest;
use super::attribution::{FailedScan, WatchState};
use super::exception::Exception;
use super::halt::{Halt, HaltCause};
use super::history::History;
use super::remote::{RemoteEvaluator, RemoteVerdict, ServerState};
use super::rounds::RoundCount;
use super::totals::UsageTotals;
use crate::engine::PolicyStates;
use crate::event::{Action, Decision, Event, Finding, SessionContext};
use crate::facts::disk::WatchGap;
use crate::facts::disk::checkpoints::CheckpointState;
use crate::facts::{Prices, Tracker};
use crate::ledger::Ledger;
use crate::settings::HaltEnds;

/// Everything that a session carries from one event to the next.
///
/// The names in JSON are part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    /// The state of each policy. It is not serialized with the rest, so that a store can write
    /// only the states that have changed.
    #[serde(skip)]
    pub policies: PolicyStates,
    /// The ledger to use instead of the one that the pipeline keeps in memory.
    #[serde(skip)]
    pub ledger: Option<Arc<Ledger>>,
    #[serde(rename = "core")]
    pub(super) history: History,
    pub(super) watching: WatchState,
    #[serde(flatten)]
    pub(super) server: ServerState,
    /// The user has ended a halt, and the policies have not yet been told.
    #[serde(rename = "is_resuming")]
    is_resume_pending: bool,
    /// The user has been told about the current halt.
    is_halt_announced: bool,
}

/// A change to a session that does not come from an event.
///
/// An audit applies the recorded interventions in the same way as the live session did.
#[derive(Clone, Debug)]
pub enum Intervention {
    /// The user stops the session. This replaces any other halt.
    Stop,
    /// The host halts the session, unless it is already halted.
    Halt(Halt),
    /// The user ends the halt. The policies are told before the next event.
    Resume,
    /// The host ends a halt whose cause [is a pause](HaltCause::is_pause). The policies are not
    /// told, so they keep their loop counters.
    Unpause,
    /// The user approves these findings.
    Approve(Vec<Finding>),
    /// The user approves these findings, while the client is still asking about the call with this id.
    ApproveDuringPrompt(Vec<Finding>, String),
    /// The user approved these findings at the client's prompt, and their call has run.
    ApprovedInClient(Vec<Finding>),
    /// The user refuses these findings. Until their next prompt, they are denied without a question.
    Refuse(Vec<Finding>),
    /// These findings are now the project's permanent approvals.
    SetPermanentApprovals(Vec<Finding>),
    /// These exceptions now apply to the session.
    #[doc(hidden)]
    SetExceptions(Vec<Exception>),
}

impl SessionState {
    /// Applies an intervention, and returns `false` if it had no effect.
    pub fn apply(&mut self, intervention: Intervention) -> bool {
        let current = self.halt().map(|halt| halt.cause);
        match intervention {
            // A condition can pass, so any other halt replaces it.
            Intervention::Halt(_) if current.is_some_and(|cause| cause != HaltCause::Condition) => {
                return false;
            }
            Intervention::Unpause if !current.is_some_and(HaltCause::is_pause) => return false,
            Intervention::Stop => self.start_halt(Halt::stopped()),
            Intervention::Halt(halt) => self.start_halt(halt),
            Intervention::Unpause => self.end_halt(),
            Intervention::Resume => {
                // Only this halt has shown the user what they are accepting.
                self.history.unverified.take_if(|_| current == Some(HaltCause::Unverified));
                self.is_resume_pending = true;
                self.end_halt();
            }
            Intervention::Approve(findings) => {
                self.history.control.approvals.grant(&findings, false)
            }
            Intervention::ApproveDuringPrompt(findings, call) => {
                self.history.control.approvals.grant_during_prompt(&findings, &call)
            }
            Intervention::ApprovedInClient(findings) => {
                self.history.control.approvals.grant(&findings, true)
            }
            Intervention::Refuse(findings) => self.history.control.approvals.refuse(&findings),
            Intervention::SetPermanentApprovals(findings) => {
                return self.history.control.approvals.set_permanent(&findings);
            }
            Intervention::SetExceptions(new) => {
                return mem::replace(&mut self.history.exceptions, new) != self.history.exceptions;
            }
        }
        true
    }

    /// Updates the usage and the halt from a decision that another machine has made.
    #[doc(hidden)]
    pub fn follow(&mut self, event: &Event, decision: &Decision, action: Option<Action>) {
        self.history.count(event, &Prices::default());
        let had_effect = |finding: Finding| (Some(finding.action) <= action).then_some(finding);
        let decision = decision.clone().filter_map(had_effect);
        self.apply_verdict(event, &decision, HaltEnds::Resume, &|_| false);
        self.history.control.halt.take_if(|_| action != Some(Action::Halt));
    }

    #[doc(hidden)]
    pub fn has_unsent_events(&self) -> bool {
        !self.server.unsent.is_empty()
    }

    /// Sends the events that were kept while the server was unavailable, and returns their number.
    #[doc(hidden)]
    pub fn send_unsent_events(&mut self, server: &dyn RemoteEvaluator) -> anyhow::Result<usize> {
        let count = self.server.unsent.len();
        self.server.send_unsent(server, self.history.tracker.reports_changes).map(|_| count)
    }

    /// Returns who is working, and where.
    pub fn context(&self) -> &SessionContext {
        self.history.context.latest()
    }

    /// Returns the context of the next event, so that the host can state what it knows.
    pub fn context_mut(&mut self) -> &mut SessionContext {
        self.history.context.next_mut()
    }

    /// Returns the halt that is in force, if there is one.
    pub fn halt(&self) -> Option<&Halt> {
        self.history.control.halt.as_ref()
    }

    /// Returns `true` if the user has stopped the session, as opposed to any other halt.
    pub fn is_stopped(&self) -> bool {
        self.halt().is_some_and(|halt| halt.cause == HaltCause::Stopped)
    }

    /// Returns `true` if the user has ended a halt since the last event.
    pub fn is_resume_pending(&self) -> bool {
        self.is_resume_pending
    }

    /// Returns `true` if the server that decides for this session last reported a halt.
    pub fn is_halted_on_server(&self) -> bool {
        self.server.is_halted
    }

    /// Records that the user is being told whether the session is halted, and returns `true` if the
    /// halt is new to them. The caller says whether it is, because a whole project can be stopped.
    pub fn announce_halt(&mut self, is_halted: bool) -> bool {
        !mem::replace(&mut self.is_halt_announced, is_halted) && is_halted
    }

    /// Returns the questions that the user has not approved, oldest first.
    pub fn pending_approvals(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.history.control.approvals.pending()
    }

    /// If the decision is a question, adds it to the pending approvals and returns its code.
    ///
    /// `prompted_call` is the id of the call, if the client is going to ask the user itself.
    pub fn request_approval(
        &mut self,
        session_name: &str,
        decision: &Decision,
        prompted_call: Option<String>,
    ) -> Option<String> {
        self.history.control.approvals.request(session_name, decision, prompted_call)
    }

    /// Returns the latest questions that the user has approved.
    pub fn answered_approvals(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.history.control.approvals.answered()
    }

    /// Closes the client's prompt about a call that has ended, and returns its question.
    pub fn close_prompt(&mut self, call: &str) -> Option<ApprovalRequest> {
        self.history.control.approvals.close_prompt(call)
    }

    /// Returns the first reason why some of the agent's work was not evaluated, if there is one.
    pub fn unverified(&self) -> Option<&str> {
        self.history.unverified.as_deref().or(self.failed_scan().map(|scan| scan.reason.as_str()))
    }

    /// Returns the last failure to inspect the workspace, unless a scan has succeeded since.
    pub fn failed_scan(&self) -> Option<&FailedScan> {
        self.watching.failed_scan.as_ref()
    }

    /// Records a failure to inspect the workspace. A host that discards the state after an error
    /// calls this on the state that it returns to.
    pub fn record_failed_scan(&mut self, mut scan: FailedScan) {
        scan.was_agent_working |=
            self.failed_scan().is_some_and(|earlier| earlier.was_agent_working);
        self.watching.failed_scan = Some(scan);
    }

    /// Returns the usage of the whole session.
    pub fn usage(&self) -> &UsageTotals {
        &self.history.usage
    }

    /// Returns the usage since the user's last prompt.
    pub fn turn_usage(&self) -> &UsageTotals {
        &self.history.turn_usage
    }

    /// Returns the current round and the last error.
    pub fn rounds(&self) -> &RoundCount {
        &self.history.rounds
    }

    /// Returns what is known about the session's tool calls.
    pub fn tracker(&self) -> &Tracker {
        &self.history.tracker
    }

    /// Returns the number of findings of each `policy/rule` in shadow mode.
    pub fn shadow_counts(&self) -> &BTreeMap<String, u64> {
        &self.history.shadow_counts
    }

    /// Returns the state of the checkpoints in each worktree. `None` stands for the workspace.
    pub fn checkpoints(&self) -> impl Iterator<Item = (Option<&str>, &CheckpointState)> {
        self.watching.watch.checkpoints()
    }

    /// Returns the worktree that an open call started in, unless that is the session's workspace.
    pub fn worktree_of_call(&self, id: &str) -> Option<&str> {
        self.watching.call_worktrees.get(id).map(String::as_str)
    }

    /// Returns `true` if this session may have written files in its workspace after `since`.
    pub fn may_have_written_since(&self, since: Option<Timestamp>) -> bool {
        // A call stays open if the user declines it or the client is killed, but it is not running.
        let approvals = &self.history.control.approvals;
        let is_writing = self.halt().is_none()
            && !self.watching.has_finished
            && self
                .watching
                .writers_in(self.tracker(), None)
                .any(|(id, _)| !approvals.is_prompting_for(id));
        is_writing || self.watching.last_write > since
    }

    /// Lets the next scan remove the files that only earlier states refer to.
    pub(crate) fn discard_earlier_states(&mut self) {
        self.watching.watch.mark_committed();
    }

    /// Applies exceptions, approvals and halts to the decision of the local policies.
    pub(super) fn apply_verdict(
        &mut self,
        event: &Event,
        decision: &Decision,
        halt_ends: HaltEnds,
        is_condition: &dyn Fn(&Finding) -> bool,
    ) -> Decision {
        let decision = decision.clone().filter_map(|finding| {
            (!self.history.has_exception_for(&finding)).then(|| with_scope(finding, event))
        });
        self.history.record_findings(&decision);
        self.history.control.apply(event, decision, halt_ends, is_condition)
    }

    /// Applies a server's answer. A server cannot end or shorten a halt that began on this machine.
    pub(super) fn apply_remote_verdict(
        &mut self,
        event: &Event,
        verdict: RemoteVerdict,
        halt_ends: HaltEnds,
    ) -> Decision {
        let has_local_halt = self.halt().is_some() && !self.server.owns_halt;
        self.server.wants_check = verdict.wants_check;
        self.server.wants_verification = verdict.wants_verification;
        self.server.is_halted = verdict.halt.is_some();
        self.server.owns_halt = verdict.halt.is_some() && !has_local_halt;
        self.history.record_findings(&verdict.decision);
        let control = &mut self.history.control;
        control.halt.take_if(|_| !has_local_halt);
        control.approvals.leave_single_uses_to_server();
        let decision = control.apply(event, verdict.decision, halt_ends, &|_| false);
        if self.server.owns_halt {
            control.halt = verdict.halt;
        }
        decision
    }

    pub(super) fn take_pending_resume(&mut self) -> bool {
        mem::take(&mut self.is_resume_pending)
    }

    /// Returns the gaps that scans have found since the last call, and marks the session unverified.
    pub(super) fn take_watch_gaps(&mut self) -> Vec<WatchGap> {
        let gaps = self.watching.watch.take_gaps();
        for gap in &gaps {
            tracing::warn!("the workspace is not fully watched: {gap}");
            self.history.mark_unverified(&gap.to_string());
        }
        gaps
    }

    fn start_halt(&mut self, halt: Halt) {
        self.history.control.halt = Some(halt);
        self.server.owns_halt = false;
        // The `resume` event would end this halt.
        self.is_resume_pending = false;
    }

    fn end_halt(&mut self) {
        self.history.control.halt = None;
        self.is_halt_announced = false;
    }
}
