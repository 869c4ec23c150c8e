//! What this replica has decided, for Prometheus. No label holds anything that an agent chose.

use std::time::Duration;

use fusebox_core::event::{Action, Finding};
use fusebox_core::pipeline::Evaluation;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Counters<const N: usize> = Family<[(&'static str, String); N], Counter>;

pub(super) struct Metrics {
    registry: Registry,
    decisions: Counters<2>,
    shadow_decisions: Counters<2>,
    faults: Counters<2>,
    fuel: Counters<1>,
    latency: Histogram,
    failed_reloads: Counter,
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
        };
        let registry = &mut metrics.registry;
        registry.register(
            "decisions",
            "Evaluations, by policy and its strongest action",
            metrics.decisions.clone(),
        );
        registry.register(
            "shadow_decisions",
            "What policies in shadow mode would have done",
            metrics.shadow_decisions.clone(),
        );
        registry.register("faults", "Evaluations that gave no answer", metrics.faults.clone());
        registry.register("fuel", "Fuel used", metrics.fuel.clone());
        registry.register(
            "decision_seconds",
            "From a posted event to its committed answer",
            metrics.latency.clone(),
        );
        registry.register(
            "failed_reloads",
            "Reloads that left the old configuration in force",
            metrics.failed_reloads.clone(),
        );
        metrics
    }

    pub(super) fn note(&self, all: &[Evaluation]) {
        for Evaluation { verdict, decision, .. } in all {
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

    pub(super) fn note_latency(&self, time: Duration) {
        self.latency.observe(time.as_secs_f64());
    }

    pub(super) fn note_failed_reload(&self) {
        self.failed_reloads.inc();
    }

    pub(super) fn text(&self) -> anyhow::Result<String> {
        let mut text = String::new();
        encode(&mut text, &self.registry)?;
        Ok(text)
    }
}
