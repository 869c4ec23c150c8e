//! Builds a session's report from its records.

use std::collections::BTreeMap;
use std::mem;

use fusebox_core::event::{Action, Author, Change, ChangeKind, Event, Finding, Kind, Runner};
use fusebox_core::facts::redact;
use fusebox_core::pipeline::{Evaluation, Halt, HaltCause, RoundCount, UsageTotals};
use jiff::Timestamp;

use super::model::{FileChange, Round, RuleCount, SessionOutcome, SessionReport};
use crate::report::diff::{FileDiff, StepDiffs};
use crate::report::timeline::Timeline;
use crate::report::verification;
use crate::store::{ConfigSnapshot, NewFindings, Record, SessionRecord};

#[derive(Default)]
pub(crate) struct ReportBuilder {
    /// The timeline to fill, if one is wanted.
    pub(crate) timeline: Option<Timeline>,
    new_findings: NewFindings,
    diffs: StepDiffs,
    report: SessionReport,
    round_count: RoundCount,
    usage: UsageTotals,
    current_round: Round,
    /// The number of findings for each combination of shadow mode, policy, rule and action.
    rule_counts: BTreeMap<(bool, String, String, Action), u64>,
    /// Calls are left out while this is set, because they did not lead to the halt.
    is_halted: bool,
}

impl ReportBuilder {
    pub(crate) fn record(&mut self, evaluation: &Evaluation) {
        let Evaluation { event, decision, action, .. } = evaluation;
        let (findings, mut diffs) =
            (self.new_findings.select(event, decision, *action), Vec::new());
        event.usage().into_iter().for_each(|usage| self.usage.add(usage));
        self.is_halted &= !event.starts_turn();
        match &event.kind {
            Kind::Prompt(prompt) if event.starts_turn() => {
                let earlier = self.report.goal.replace(prompt.text.clone());
                self.report.first_prompt = self.report.first_prompt.take().or(earlier);
            }
            Kind::FilesChanged(changed) => {
                changed.changes.iter().for_each(|change| self.record_change(change));
                diffs = self.diffs.of_changes(&changed.changes);
                let objections =
                    decision.findings().iter().filter(|finding| finding.action >= Action::Ask);
                let targets = objections.filter_map(|finding| finding.target.clone());
                self.report
                    .out_of_bounds
                    .extend(targets.filter(|path| self.report.changes.contains_key(path)));
            }
            Kind::Verification(verification) => {
                self.report.verification = Some(verification.clone())
            }
            Kind::CheckResult(check)
                if check.runner != Runner::Agent
                    || self
                        .report
                        .last_check
                        .as_ref()
                        .is_none_or(|last| last.runner != Runner::Supervisor) =>
            {
                self.report.last_check = Some(check.clone());
            }
            _ => {}
        }
        if !self.is_halted || !matches!(event.kind, Kind::ToolCall(_)) {
            self.record_work(event, *action, &diffs);
        }
        for (shadow, findings) in [(false, &findings[..]), (true, decision.shadow_findings())] {
            for finding in findings {
                *self
                    .rule_counts
                    .entry((shadow, finding.policy.clone(), finding.rule.clone(), finding.action))
                    .or_default() += 1;
            }
        }
        self.report.notices.extend_from_slice(decision.notices());
        self.is_halted |= decision.action() == Some(Action::Halt);
        if let Some(timeline) = &mut self.timeline {
            timeline.record(evaluation, findings, diffs);
        }
    }

    pub(super) fn record_intervention(&mut self, record: &Record, time: Timestamp) {
        match record {
            Record::Approval { findings, .. } => {
                for target in findings.iter().flat_map(|finding| &finding.target) {
                    self.report.out_of_bounds.remove(target);
                }
            }
            Record::Resume { .. } => self.is_halted = false,
            _ => {}
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.record_intervention(record, time);
        }
    }

    /// Returns why a replayed session would halt at this point, and how it could be restarted.
    pub(crate) fn report_halt(
        &self,
        halt: Vec<Finding>,
        snapshot: &ConfigSnapshot,
    ) -> SessionReport {
        let mut report = SessionReport {
            goal: self.report.goal.clone(),
            first_prompt: self.report.first_prompt.clone(),
            outcome: SessionOutcome::Halted,
            halt,
            halt_cause: Some(HaltCause::Policy),
            round: self.round_count.current(),
            last_error: self.round_count.last_error.clone(),
            last_check: self.report.last_check.clone(),
            ..SessionReport::default()
        };
        report.restart_prompt = Some(report.build_restart_prompt(Some(snapshot)));
        report
    }

    fn record_work(&mut self, event: &Event, action: Option<Action>, diffs: &[FileDiff]) {
        self.report.last_actions.record(event, action, diffs);
        if self.round_count.record(event) {
            let passed = matches!(&event.kind, Kind::CheckResult(check) if check.passed);
            self.end_round(Some(passed));
        }
    }

    fn record_change(&mut self, change: &Change) {
        let path = change.path.short().to_owned();
        if matches!(change.author, Author::Agent | Author::Approved) {
            self.current_round.files.insert(path.clone());
            self.report.verification = None;
        }
        let was_added =
            self.report.changes.get(&path).is_some_and(|earlier| earlier.kind == ChangeKind::Added);
        let kind = match change.kind {
            ChangeKind::Modified if was_added => ChangeKind::Added,
            ChangeKind::Deleted if was_added => ChangeKind::Restored,
            kind => kind,
        };
        if kind == ChangeKind::Restored || change.author != Author::Agent {
            self.report.out_of_bounds.remove(&path);
        }
        if kind == ChangeKind::Restored || change.author == Author::Git {
            self.report.changes.remove(&path);
        } else if change.author != Author::Person {
            self.report.changes.insert(path, Change::new(change.path.clone(), kind, change.author));
        }
    }

    fn end_round(&mut self, passed: Option<bool>) {
        self.report.rounds.push(Round {
            round: self.round_count.current(),
            passed,
            error: self.round_count.last_error.clone().filter(|_| passed == Some(false)),
            tokens: self.usage.tokens().total(),
            cost_usd: self.usage.cost_usd(),
            cost_is_estimate: self.usage.cost_is_estimate(),
            ..mem::take(&mut self.current_round)
        });
    }

    pub(super) fn finish(mut self, session: &SessionRecord, halt: Option<Halt>) -> SessionReport {
        if self.round_count.current() as usize > self.report.rounds.len() {
            // A check that follows no change ends no round.
            let is_unchanged = session.state.run.is_none() && self.current_round.files.is_empty();
            self.end_round(
                self.report
                    .last_check
                    .as_ref()
                    .filter(|check| is_unchanged && check.ends_round != Some(true))
                    .map(|check| check.passed),
            );
        }
        let (usage, run) = (session.state.pipeline.usage(), session.state.run.as_ref());
        let file = |(path, change): (&String, &Change)| FileChange {
            path: path.clone(),
            kind: change.kind,
            author: change.author,
        };
        SessionReport {
            session: session.key.name.clone(),
            agent: session.key.agent.clone(),
            workspace: session.workspace.clone(),
            goal: run
                .map(|run| {
                    let mut goal = run.goal.clone();
                    redact(&mut goal);
                    goal
                })
                .or(self.report.goal.take()),
            outcome: SessionOutcome::new(session, halt.as_ref()),
            unverified: session.state.pipeline.unverified().map(str::to_owned),
            halt_cause: halt.as_ref().map(|halt| halt.cause),
            halt: halt.map(|halt| halt.findings).unwrap_or_default(),
            round: self.round_count.current(),
            last_error: self.round_count.last_error,
            tool_calls: usage.tool_calls(),
            tokens: usage.tokens(),
            cost_usd: usage.cost_usd(),
            cost_is_estimate: usage.cost_is_estimate(),
            verification_summary: self.report.verification.as_ref().map(verification::describe),
            files_changed: self.report.changes.iter().map(file).collect(),
            rules: self
                .rule_counts
                .into_iter()
                .map(|((shadow, policy, rule, action), count)| RuleCount {
                    policy,
                    rule,
                    action,
                    shadow,
                    count,
                })
                .collect(),
            ..self.report
        }
    }
}
