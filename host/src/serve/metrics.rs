//! Prometheus metrics for this replica's decisions. No label contains text that an agent chose.

use std::time::Duration;

use fusebox_core::event::{Action, Finding};
use fusebox_core::pipeline::Evaluation;
use prometheus_client::encoding;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::store::Flag;

/// A family of counters with `N` labels.
type Counters<const N: usize> = Family<[(&'static str, String); N], Counter>;

pub(super) struct Metrics {
    registry: Registry,
    decisions: Counters<2>,
    shadow_decisions: Counters<2>,
    faults: Counters<2>,
    fuel: Counters<1>,
    latency: Histogram,
    failed_reloads: Counter,
    collected: Counter,
    flags: Counters<1>,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("fusebox"),
            decisions: Family::default(),
            shadow_decisions: Family::default(),
            faults: Family::default(),
            fuel: Family::default(),
            latency: Histogram::new(exponential_buckets(0.000_25, 2.0, 16)),
            failed_reloads: Counter::default(),
            collected: Counter::default(),
            flags: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "decisions",
            "Number of evaluations, by policy and by its strongest action",
            metrics.decisions.clone(),
        );
        registry.register(
            "shadow_decisions",
            "Number of actions that policies in shadow mode would have taken",
            metrics.shadow_decisions.clone(),
        );
        registry.register(
            "faults",
            "Number of evaluations in which a policy failed",
            metrics.faults.clone(),
        );
        registry.register("fuel", "Fuel that each policy used", metrics.fuel.clone());
        registry.register(
            "decision_seconds",
            "Time from receiving an event to committing its decision",
            metrics.latency.clone(),
        );
        registry.register(
            "failed_reloads",
            "Number of reloads that failed and kept the old configuration",
            metrics.failed_reloads.clone(),
        );
        registry.register(
            "collected_decisions",
            "Number of decisions that machines have uploaded",
            metrics.collected.clone(),
        );
        registry.register(
            "flags",
            "Number of signs that an uploaded history is not complete",
            metrics.flags.clone(),
        );
        metrics
    }

    pub(super) fn record_evaluations(&self, evaluations: &[Evaluation]) {
        for Evaluation { verdict, decision, .. } in evaluations {
            for (policy, cost) in &verdict.costs {
                let label = || ("policy", policy.clone());
                let strongest = |findings: &[Finding]| {
                    findings
                        .iter()
                        .filter(|finding| finding.policy == *policy)
                        .map(|finding| finding.action)
                        .max()
                };
                let action = strongest(decision.findings()).map_or("none", Action::as_str);
                self.decisions.get_or_create(&[label(), ("action", action.to_owned())]).inc();
                if let Some(action) = strongest(decision.shadow_findings()) {
                    self.shadow_decisions
                        .get_or_create(&[label(), ("action", action.to_string())])
                        .inc();
                }
                self.fuel.get_or_create(&[label()]).inc_by(cost.fuel);
            }
            for finding in
                verdict.decision.findings().iter().chain(verdict.decision.shadow_findings())
            {
                if let Some(kind) = finding.fault {
                    self.faults
                        .get_or_create(&[
                            ("policy", finding.policy.clone()),
                            ("kind", kind.to_string()),
                        ])
                        .inc();
                }
            }
        }
    }

    pub(super) fn record_upload(&self, decisions: u64, flags: &[Flag]) {
        self.collected.inc_by(decisions);
        for flag in flags {
            self.flags.get_or_create(&[("kind", flag.kind.to_string())]).inc();
        }
    }

    pub(super) fn record_latency(&self, time: Duration) {
        self.latency.observe(time.as_secs_f64());
    }

    pub(super) fn record_failed_reload(&self) {
        self.failed_reloads.inc();
    }

    pub(super) fn encode(&self) -> anyhow::Result<String> {
        let mut text = String::new();
        encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
