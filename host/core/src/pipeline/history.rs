//! What the pipeline has learned from the events of a session.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::context::ContextTracker;
use super::control::Control;
use super::exception::Exception;
use super::rounds::RoundCount;
use super::totals::UsageTotals;
use crate::event::{Decision, Event, Finding, Kind};
use crate::facts::{Prices, Tracker};
use crate::text::one_line;

const MAX_SHADOW_RULES: usize = 32;
const MAX_RULE_CHARS: usize = 120;
const MAX_REASON_CHARS: usize = 300;

/// The names in JSON are part of the journal's format.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct History {
    pub(super) tracker: Tracker,
    #[serde(rename = "tally")]
    pub(super) usage: UsageTotals,
    /// The usage since the user's last prompt.
    #[serde(rename = "turn")]
    pub(super) turn_usage: UsageTotals,
    pub(super) rounds: RoundCount,
    pub(super) control: Control,
    pub(super) context: ContextTracker,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) exceptions: Vec<Exception>,
    /// The time of the last event that had one. Only a recording has events without a time.
    #[serde(skip)]
    pub(super) last_time: Timestamp,
    /// The number of findings of each `policy/rule` in shadow mode.
    #[serde(rename = "shadow_findings", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) shadow_counts: BTreeMap<String, u64>,
    /// The first reason why some of the agent's work was not evaluated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unverified: Option<String>,
}

impl History {
    /// Adds the facts that depend on earlier usage, findings and approvals.
    pub(super) fn complete(&self, event: &mut Event, prices: &Prices) {
        match &mut event.kind {
            Kind::Usage(usage) if usage.model.is_none() => {
                usage.model = self.usage.last_model().map(str::to_owned);
                prices.add_cost(usage, event.time);
            }
            Kind::FilesChanged(changed) => {
                for change in &mut changed.changes {
                    self.control.approvals.credit(change);
                }
            }
            Kind::FinishAttempt(finish) => self.control.annotate_finish(finish),
            _ => {}
        }
    }

    pub(super) fn count(&mut self, event: &Event, prices: &Prices) {
        if let Some(context) = &event.context {
            self.context.recorded = Arc::clone(context);
        }
        self.last_time = event.time.unwrap_or(self.last_time);
        self.usage.count(event, prices);
        if event.starts_turn() {
            self.turn_usage = UsageTotals::default();
        }
        if let Some(usage) = event.usage() {
            self.turn_usage.add(usage);
        }
        self.rounds.record(event);
    }

    pub(super) fn has_exception_for(&self, finding: &Finding) -> bool {
        let remote = self.context.recorded.remote.as_deref();
        self.exceptions.iter().any(|exception| exception.covers(finding, remote, self.last_time))
    }

    /// Counts the findings in shadow mode, and remembers a fault of an enforcing policy.
    pub(super) fn record_findings(&mut self, decision: &Decision) {
        for finding in decision.shadow_findings() {
            let name = one_line(&finding.name(), MAX_RULE_CHARS);
            if self.shadow_counts.len() < MAX_SHADOW_RULES || self.shadow_counts.contains_key(&name)
            {
                *self.shadow_counts.entry(name).or_default() += 1;
            }
        }
        if let Some(fault) = decision.findings().iter().find(|finding| finding.fault.is_some()) {
            self.mark_unverified(&format!("{}: {}", fault.name(), fault.message));
        }
    }

    pub(super) fn mark_unverified(&mut self, reason: &str) {
        self.unverified.get_or_insert_with(|| one_line(reason, MAX_REASON_CHARS));
    }
}
