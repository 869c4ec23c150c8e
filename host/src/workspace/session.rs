//! Passes a session's events to the pipeline together with its workspace on disk.

use std::slice;

use fusebox_core::event::{Action, Event, Fingerprint, Kind};
use fusebox_core::facts::PathResolver;
use fusebox_core::pipeline::{Evaluation, Input, Pipeline, Scan};

use super::disk::SessionDisk;
use super::identity::identify;
use crate::messages;
use crate::store::{Outbox, SessionTxn};

/// A transaction on a session whose workspace is on this machine.
pub(crate) struct LocalSession<'a> {
    pub(crate) txn: SessionTxn<'a>,
    pub(crate) pipeline: &'a Pipeline,
    pub(crate) paths: &'a PathResolver,
}

impl LocalSession<'_> {
    /// Processes an event, and returns its evaluation and those of the events that it implies.
    ///
    /// An event that has a time was read from a transcript, so the disk is not consulted for it.
    pub(crate) fn process(&mut self, mut event: Event) -> anyhow::Result<Vec<Evaluation>> {
        if event.starts_turn() || matches!(event.kind, Kind::Compaction(_)) {
            self.outbox().allow_repeats();
        }
        let mut is_live = event.time.is_none();
        if let Kind::SessionStart(start) = &mut event.kind {
            start.agent.clone_from(&self.txn.session.key.agent);
            start.workspace = Some(self.txn.session.workspace.clone());
            is_live = true;
        }
        let now = self.txn.now();
        self.run(if is_live { Input::Live { event, now } } else { Input::Past(event) })
    }

    /// Processes an event that nothing is waiting on, and queues its findings for the model.
    pub(crate) fn process_and_warn(&mut self, event: Event) -> anyhow::Result<Vec<Evaluation>> {
        let evaluations = self.process(event)?;
        for evaluation in &evaluations {
            self.queue_remedies(evaluation);
        }
        Ok(evaluations)
    }

    /// Scans the workspace now, and queues the findings about its changes for the model.
    pub(crate) fn scan_workspace(&mut self, scan: Scan) -> anyhow::Result<()> {
        self.run(Input::Scan { scan, now: self.txn.now() }).map(drop)
    }

    /// Queues findings that do not refuse anything, or that come too late to, for the model.
    pub(crate) fn queue_remedies(&mut self, evaluation: &Evaluation) {
        let call = self.txn.state().usage().tool_calls();
        let findings = evaluation.decision.findings().iter();
        for finding in findings.filter(|finding| finding.action != Action::Halt) {
            self.outbox().queue_remedy(finding, &evaluation.event, call);
            if let Some(fault) = finding.fault {
                let subject = Fingerprint::of(format!("{} {fault}", finding.policy));
                let notice = messages::warning(slice::from_ref(finding), 0);
                self.outbox().queue_notice_once(subject, notice);
            }
        }
    }

    pub(crate) fn outbox(&mut self) -> &mut Outbox {
        &mut self.txn.session.state.outbox
    }

    /// Runs the pipeline, and handles whatever its scan of the workspace found.
    fn run(&mut self, input: Input<'_>) -> anyhow::Result<Vec<Evaluation>> {
        let (is_supervised, agent) =
            (self.txn.session.state.run.is_some(), self.txn.session.key.agent.clone());
        let context = self.txn.state_mut().context_mut();
        identify(context, self.pipeline.settings());
        context.agent = Some(agent);
        context.unattended |= is_supervised;
        let disk = SessionDisk::new(self.txn.journal, &self.txn.session);
        let processed =
            disk.open(self.paths, &self.pipeline.settings().checkpoints, |workspace| {
                self.txn.process(self.pipeline, workspace, input)
            })?;
        if let Some(problem) = &processed.saving_problem {
            self.outbox()
                .queue_notice_once(Fingerprint::of("checkpoints"), messages::not_saved(problem));
        }
        if let Some(cause) = &processed.outage {
            self.outbox().queue_notice(messages::outage(cause));
        }
        for gap in &processed.gaps {
            self.outbox().queue_notice(messages::watch_gap(gap));
        }
        for notice in processed.decision.notices().iter().filter(|notice| !notice.shadow) {
            self.outbox().queue_notice(messages::notice(notice));
        }
        let (changes, own): (Vec<_>, _) =
            processed.evaluations.into_iter().partition(|evaluation| evaluation.is_from_scan);
        for evaluation in &changes {
            self.queue_remedies(evaluation);
        }
        Ok(own)
    }
}
