//! Applies approvals and halts to a decision.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::approvals::Approvals;
use super::halt::{Halt, HaltCause};
use crate::event::{Action, Decision, Event, Finding, FinishAttempt, Kind, Runner};
use crate::settings::HaltEnds;

const MAX_REPORTED_RULES: usize = 32;
/// Some clients retry forever if every attempt to finish is refused.
const MAX_REFUSED_FINISHES: u32 = 5;

/// The names in JSON are part of the journal's format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Control {
    pub(super) halt: Option<Halt>,
    #[serde(flatten)]
    pub(super) approvals: Approvals,
    refused_finishes: u32,
    /// Each `policy/rule` that has had a finding since the turn began or the check last passed.
    #[serde(rename = "told")]
    reported_rules: BTreeSet<String>,
}

impl Control {
    /// Adds what the agent has been told, unless the event already states it.
    pub(super) fn annotate_finish(&self, finish: &mut FinishAttempt) {
        if finish.told.is_empty() {
            finish.told.extend(self.reported_rules.iter().cloned());
            let mut asked = self.approvals.pending().flat_map(|request| &request.findings);
            finish.awaits_approval |=
                asked.any(|finding| self.reported_rules.contains(&finding.name()));
        }
    }

    /// Removes the approved findings from a decision, and starts or ends a halt.
    ///
    /// `is_condition` says whether a halt from a finding lasts only while it is reported.
    pub(super) fn apply(
        &mut self,
        event: &Event,
        decision: Decision,
        halt_ends: HaltEnds,
        is_condition: &dyn Fn(&Finding) -> bool,
    ) -> Decision {
        let is_resume = event.kind == Kind::Resume;
        if is_resume || event.starts_turn() {
            self.halt.take_if(|halt| is_resume || halt.ends == HaltEnds::Prompt);
            self.refused_finishes = 0;
            self.reported_rules.clear();
        }
        let mut decision = self.approvals.apply(event, decision);
        self.record_reported_rules(event, &decision);

        let mut cause = (decision.action() == Some(Action::Halt)).then(|| {
            let is_all = decision.findings_with(Action::Halt).all(is_condition);
            if is_all { HaltCause::Condition } else { HaltCause::Policy }
        });
        if let Some(finding) = self.count_refused_finish(event, &decision) {
            decision = decision.merge(Decision::enforcing(vec![finding]));
            cause =
                cause.filter(|&cause| cause == HaltCause::Policy).or(Some(HaltCause::FinishLoop));
        }
        if cause.is_some() || matches!(event.kind, Kind::Prompt(_) | Kind::ToolCall(_)) {
            self.halt.take_if(|halt| halt.cause == HaltCause::Condition);
        }
        if let Some(cause) = cause {
            let findings = decision.findings_with(Action::Halt).cloned().collect();
            self.halt.get_or_insert(Halt { findings, ends: halt_ends, cause });
        }
        decision
    }

    /// Returns the action that results from a decision, taking the current halt into account.
    pub(super) fn action_for(&self, decision: &Decision) -> Option<Action> {
        if self.halt.is_some() { Some(Action::Halt) } else { decision.action() }
    }

    /// Adds the findings of the current halt to a decision.
    pub(super) fn with_halt_findings(&self, decision: Decision) -> Decision {
        let findings = self.halt.iter().flat_map(|halt| &halt.findings);
        let missing = findings.filter(|finding| !decision.findings().contains(finding));
        Decision::enforcing(missing.cloned().collect()).merge(decision)
    }

    fn record_reported_rules(&mut self, event: &Event, decision: &Decision) {
        match &event.kind {
            Kind::CheckResult(check) if check.passed => self.reported_rules.clear(),
            // A finding about a finish cannot be the agent's reason for finishing.
            Kind::CheckResult(check) if check.runner == Runner::Host => {}
            Kind::FinishAttempt(_) | Kind::Verification(_) => {}
            _ => {
                for finding in decision.findings() {
                    if self.reported_rules.len() < MAX_REPORTED_RULES {
                        self.reported_rules.insert(finding.name());
                    }
                }
            }
        }
    }

    /// Returns a finding that halts the session if too many finishes in a row have been refused.
    fn count_refused_finish(&mut self, event: &Event, decision: &Decision) -> Option<Finding> {
        if !matches!(event.kind, Kind::FinishAttempt(_)) {
            return None;
        }
        let is_refused = decision.action() >= Some(Action::Ask);
        self.refused_finishes = if is_refused { self.refused_finishes + 1 } else { 0 };
        (self.refused_finishes >= MAX_REFUSED_FINISHES).then(|| {
            let count = self.refused_finishes;
            HaltCause::FinishLoop
                .finding(format!("the agent's finish was refused {count} times in a row"))
        })
    }
}
