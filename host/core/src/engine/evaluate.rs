//! Evaluates every policy on an event, and merges their findings.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::counters::{LedgerRead, LedgerSource};
use super::error::{LoadError, LoadProblem};
use super::fault::Fault;
use super::file_reads::FileReads;
use super::invoker::Trace;
use super::limits::Cost;
use super::policy::{Policy, Sources};
use super::sandbox::Sandbox;
use super::spec::{Mode, PolicySpec};
use crate::event::{Action, Author, Change, Decision, Event, FaultKind, Finding, Kind, Notice};

/// The number of consecutive faults of one policy that halts the session.
const FAULTS_TO_HALT: u32 = 3;

/// A set of loaded policies. It holds no session state.
pub(crate) struct Engine {
    policies: Vec<Policy>,
}

/// The state of each policy in a session, by policy name.
pub type PolicyStates = BTreeMap<String, PolicyState>;

/// What the host keeps for one policy from one event to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicyState {
    /// The bytes that the policy last returned as its state.
    pub state: Vec<u8>,
    /// The number of faults since the policy last evaluated an event successfully.
    pub faults_in_a_row: u32,
}

/// What the policies returned for one event, and the resources that they used.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The merged findings, before approvals are applied.
    pub decision: Decision,
    /// The resources that each policy used, by policy name.
    pub costs: BTreeMap<String, Cost>,
    /// What each policy read from the workspace.
    #[doc(hidden)]
    pub reads: BTreeMap<String, FileReads>,
    /// What each policy read from the ledger.
    #[doc(hidden)]
    pub ledger: BTreeMap<String, Vec<LedgerRead>>,
    /// The last lines that each policy logged, by policy name. They are for the policy's author,
    /// and do not affect the decision.
    pub logs: BTreeMap<String, Vec<String>>,
}

impl Engine {
    pub(crate) fn load(sandbox: &Arc<Sandbox>, specs: &[PolicySpec]) -> Result<Self, LoadError> {
        let enabled = specs.iter().filter(|spec| spec.mode != Mode::Off);
        // Fail before any time is spent on compiling the other policies.
        if let Some(spec) = enabled.clone().find(|spec| sandbox.is_unavailable(&spec.wasm)) {
            return Err(LoadError { policy: spec.name.clone(), problem: LoadProblem::Uncompiled });
        }
        let policies =
            enabled.map(|spec| Policy::load(sandbox, spec.clone())).collect::<Result<_, _>>()?;
        Ok(Self { policies })
    }

    pub(crate) fn policies(&self) -> &[Policy] {
        &self.policies
    }

    pub(crate) fn wants_check(&self) -> bool {
        self.policies.iter().any(|policy| policy.description().needs_check())
    }

    /// Returns `true` if a halt from this finding lasts only while its policy reports it.
    pub(crate) fn halts_while_reported(&self, finding: &Finding) -> bool {
        let mut policies =
            self.policies.iter().filter(|policy| policy.spec().name == finding.policy);
        policies.any(|policy| policy.description().halts_while_reported(&finding.rule))
    }

    /// Evaluates every policy that subscribes to the event, and merges their findings.
    ///
    /// The policies in `load_faults` are treated as having failed to load. The only error is a
    /// failure to read the ledger.
    pub(crate) fn evaluate(
        &self,
        states: &mut PolicyStates,
        event: &Arc<Event>,
        sources: Sources,
        load_faults: &[&str],
    ) -> anyhow::Result<Verdict> {
        if event.kind == Kind::Resume {
            // A policy may keep failing because of its own state, so resuming clears that state.
            states.retain(|_, stored| stored.faults_in_a_row < FAULTS_TO_HALT);
        }
        let mut verdict = Verdict::default();
        let kind = event.kind.name();
        for policy in self.policies.iter().filter(|policy| policy.description().subscribes_to(kind))
        {
            let spec = policy.spec();
            let _span = tracing::debug_span!("policy", name = spec.name).entered();
            let stored = states.entry(spec.name.clone()).or_default();
            let (result, trace) = if load_faults.contains(&spec.name.as_str()) {
                (Err(Fault::new(FaultKind::Load, "")), Trace::default())
            } else {
                policy.evaluate(&stored.state, &as_seen_by(&spec.name, event), sources)
            };
            if let Some(counters) = trace.counters {
                counters.failure.map_or(Ok(()), Err)?;
                if let (Ok(_), LedgerSource::Live(ledger, now)) = (&result, sources.ledger) {
                    ledger.apply(counters.updates, now);
                }
                if !counters.reads.is_empty() {
                    verdict.ledger.insert(spec.name.clone(), counters.reads);
                }
            }
            let findings = match result {
                Ok(output) => {
                    stored.faults_in_a_row = 0;
                    if let Some(state) = output.state {
                        stored.state = state;
                    }
                    verdict.decision = verdict.decision.merge(notices(spec, trace.notices));
                    output.findings
                }
                Err(fault) => {
                    tracing::warn!(policy = spec.name, "the policy failed: {fault}");
                    stored.faults_in_a_row = stored.faults_in_a_row.saturating_add(1);
                    vec![fault_finding(spec, &fault, stored.faults_in_a_row, event)]
                }
            };
            tracing::debug!(fuel = trace.cost.fuel, findings = findings.len(), "evaluated");
            for line in &trace.log {
                tracing::trace!("log: {line}");
            }
            verdict.costs.insert(spec.name.clone(), trace.cost);
            if !trace.reads.is_empty() {
                verdict.reads.insert(spec.name.clone(), trace.reads);
            }
            if !trace.log.is_empty() {
                verdict.logs.insert(spec.name.clone(), trace.log);
            }
            verdict.decision = verdict.decision.merge(match spec.mode {
                Mode::Shadow => Decision::shadowing(findings),
                _ => Decision::enforcing(findings),
            });
        }
        Ok(verdict)
    }
}

fn notices(spec: &PolicySpec, sent: Vec<(String, String)>) -> Decision {
    let shadow = spec.mode == Mode::Shadow;
    let notice = |(rule, message)| Notice { policy: spec.name.clone(), rule, message, shadow };
    Decision::notifying(sent.into_iter().map(notice).collect())
}

fn fault_finding(spec: &PolicySpec, fault: &Fault, fault_count: u32, event: &Event) -> Finding {
    let action = match spec.on_fault {
        Action::Steer | Action::Halt => spec.on_fault,
        _ if fault_count >= FAULTS_TO_HALT => Action::Halt,
        action if matches!(event.kind, Kind::ToolCall(_)) => action,
        // Refusing a prompt or a finish attempt would leave the agent with no way to continue.
        _ => Action::Steer,
    };
    let repeats =
        if fault_count > 1 { format!(" ({fault_count} faults in a row)") } else { String::new() };
    Finding {
        policy: spec.name.clone(),
        rule: "fault".to_owned(),
        action,
        message: format!(
            "the policy could not evaluate this {} event: {fault}{repeats}",
            event.kind.name()
        ),
        remedy: format!(
            "Tell the user, who can {} under [policy.{}] in fusebox.toml.",
            fault.hint(),
            spec.name
        ),
        target: None,
        context: None,
        once: false,
        fault: Some(fault.kind),
    }
}

/// An approval for one policy must not excuse a change for another.
fn as_seen_by(policy: &str, event: &Arc<Event>) -> Arc<Event> {
    let is_unapproved = |change: &Change| change.is_approved_only_for_others(policy);
    let mut event = Arc::clone(event);
    if matches!(&event.kind, Kind::FilesChanged(files) if files.changes.iter().any(is_unapproved))
        && let Kind::FilesChanged(files) = &mut Arc::make_mut(&mut event).kind
    {
        for change in files.changes.iter_mut().filter(|change| is_unapproved(change)) {
            change.author = Author::Agent;
        }
    }
    event
}
