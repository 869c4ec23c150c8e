//! Collects the findings and totals of one replayed session.

use std::collections::{BTreeMap, BTreeSet};

use fusebox_core::event::{Action, Finding, Kind, Notice, Tokens};
use fusebox_core::pipeline::{Evaluation, UsageTotals};
use serde::Serialize;

use super::compaction::{CompactionModel, CompactionSaving};

/// The result of replaying one session, which is one line of `replay --json`.
#[derive(Debug, Default, Serialize)]
pub(crate) struct ReplaySummary {
    pub(crate) source: String,
    pub(crate) agent: String,
    pub(crate) format: &'static str,
    pub(crate) tool_calls: u64,
    pub(crate) steps: u64,
    pub(crate) tokens: Tokens,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) cost_is_estimate: bool,
    pub(crate) unpriced_models: Vec<String>,
    /// The number of tool calls made at the first halt.
    pub(crate) halted_at: Option<u64>,
    pub(crate) after_halt: Option<AfterHalt>,
    /// What compacting earlier would have saved, if anything.
    pub(crate) compaction: Option<CompactionSaving>,
    pub(crate) findings: Vec<FindingAtCall>,
    pub(crate) shadow_findings: Vec<FindingAtCall>,
    pub(crate) notices: Vec<NoticeAtCall>,
    /// The most fuel that each policy used on one event.
    pub(crate) peak_fuel: BTreeMap<String, u64>,
    pub(crate) warnings: Vec<String>,
}

/// What the first halt would have prevented, until a prompt or a resume ended it.
#[derive(Debug, Default, Serialize)]
pub(crate) struct AfterHalt {
    pub(crate) tool_calls: u64,
    /// `None` if the recording has only the session's total usage.
    pub(crate) tokens: Option<u64>,
    pub(crate) cost_usd: Option<f64>,
}

/// A finding, and the number of tool calls that had been made when it was reported.
#[derive(Debug, Serialize)]
pub(crate) struct FindingAtCall {
    pub(crate) call: u64,
    #[serde(flatten)]
    pub(crate) finding: Finding,
}

/// A notice, and the number of tool calls that had been made when it was sent.
#[derive(Debug, Serialize)]
pub(crate) struct NoticeAtCall {
    pub(crate) call: u64,
    #[serde(flatten)]
    pub(crate) notice: Notice,
}

impl ReplaySummary {
    pub(crate) fn strongest_action(&self) -> Option<Action> {
        self.findings.iter().map(|entry| entry.finding.action).max()
    }
}

#[derive(Default)]
pub(super) struct ReplayCollector {
    summary: ReplaySummary,
    has_usage_by_step: bool,
    compaction: CompactionModel,
    spent_after_halt: UsageTotals,
    /// The number of tool calls made when the first halt ended.
    halt_ended_at: Option<u64>,
    /// The policies and rules that have halted since the last prompt or resume. Each is listed once.
    active_halts: BTreeSet<(String, String)>,
}

impl ReplayCollector {
    pub(super) fn record(
        &mut self,
        Evaluation { event, verdict, decision, action, .. }: &Evaluation,
        call: u64,
    ) {
        let summary = &mut self.summary;
        if let Kind::SessionStart(start) = &event.kind
            && !start.agent.is_empty()
        {
            summary.agent.clone_from(&start.agent);
        }
        if summary.halted_at.is_some() && *action != Some(Action::Halt) {
            self.halt_ended_at.get_or_insert(call);
        }
        if let Some(usage) = event.usage() {
            self.has_usage_by_step = true;
            if matches!(event.kind, Kind::ModelReply(_)) && event.subagent.is_none() {
                self.compaction.add_step(usage);
            }
            if summary.halted_at.is_some() && self.halt_ended_at.is_none() {
                self.spent_after_halt.add(usage);
            }
        }
        if verdict.decision.action() == Some(Action::Halt) {
            summary.halted_at.get_or_insert(call);
        }
        if event.starts_turn() || event.kind == Kind::Resume {
            self.active_halts.clear();
        }
        let mut at_call = |finding: &Finding| {
            let is_new = finding.action != Action::Halt
                || finding.fault.is_some()
                || self.active_halts.insert((finding.policy.clone(), finding.rule.clone()));
            is_new.then(|| FindingAtCall { call, finding: finding.clone() })
        };
        let is_unapproved = |finding: &&Finding| {
            let mut asked = decision.findings_with(Action::Ask);
            finding.action != Action::Ask
                || asked
                    .any(|other| (&other.rule, &other.message) == (&finding.rule, &finding.message))
        };
        summary.findings.extend(
            verdict.decision.findings().iter().filter(is_unapproved).filter_map(&mut at_call),
        );
        summary
            .shadow_findings
            .extend(verdict.decision.shadow_findings().iter().filter_map(&mut at_call));
        let notices = verdict.decision.notices().iter().cloned();
        summary.notices.extend(notices.map(|notice| NoticeAtCall { call, notice }));
        for (policy, cost) in &verdict.costs {
            let peak = summary.peak_fuel.entry(policy.clone()).or_default();
            *peak = cost.fuel.max(*peak);
        }
    }

    pub(super) fn finish(self, usage: &UsageTotals) -> ReplaySummary {
        let Self {
            summary,
            has_usage_by_step,
            spent_after_halt: spent,
            halt_ended_at,
            compaction,
            ..
        } = self;
        let tokens = has_usage_by_step.then(|| spent.tokens().total());
        let cost_usd =
            if tokens == Some(0) { usage.cost_usd().map(|_| 0.0) } else { spent.cost_usd() };
        ReplaySummary {
            tool_calls: usage.tool_calls(),
            steps: usage.steps(),
            tokens: usage.tokens(),
            cost_usd: usage.cost_usd().map(round_cost),
            cost_is_estimate: usage.cost_is_estimate(),
            unpriced_models: usage.unpriced_models().map(str::to_owned).collect(),
            after_halt: summary.halted_at.map(|at| AfterHalt {
                tool_calls: halt_ended_at.unwrap_or(usage.tool_calls()) - at,
                tokens,
                cost_usd: cost_usd.map(round_cost),
            }),
            compaction: compaction.saving(),
            ..summary
        }
    }
}

/// Removes the floating-point error that accumulates when many small costs are added.
fn round_cost(usd: f64) -> f64 {
    (usd * 1e9).round() / 1e9
}
