//! Evaluates every policy on an event, and merges their findings.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::{LoadError, LoadProblem};
use super::file_reads::{FileReads, FileSource};
use super::limits::{Cost, Fault};
use super::policy::{Policy, Trace};
use super::sandbox::Sandbox;
use super::spec::{Mode, PolicySpec};
use crate::event::{Action, Decision, Event, FaultKind, Finding, Kind};

/// How many faults in a row end the run.
const FAULTS_TO_HALT: u32 = 3;

/// A set of loaded policies. It holds nothing of any session.
pub(crate) struct Engine {
    policies: Vec<Policy>,
}

/// What the host keeps for each policy from one event of a session to the next.
pub type PolicyStates = BTreeMap<String, PolicyState>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicyState {
    pub state: Vec<u8>,
    pub faults_in_a_row: u32,
}

/// A decision, and what each policy used to reach it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The merged findings, before approvals are applied.
    pub decision: Decision,
    /// The resources that each policy used.
    pub costs: BTreeMap<String, Cost>,
    /// What each policy read from the workspace.
    #[doc(hidden)]
    pub reads: BTreeMap<String, FileReads>,
    /// The lines that each policy logged. They are for its author, and affect no decision.
    pub logs: BTreeMap<String, Vec<String>>,
}

impl Engine {
    pub(crate) fn load(sandbox: &Arc<Sandbox>, specs: &[PolicySpec]) -> Result<Self, LoadError> {
        let wanted = specs.iter().filter(|spec| spec.mode != Mode::Off);
        // Before any time goes into compiling the others.
        if let Some(spec) = wanted.clone().find(|spec| sandbox.lacks(&spec.wasm)) {
            return Err(LoadError { policy: spec.name.clone(), problem: LoadProblem::Uncompiled });
        }
        let policies =
            wanted.map(|spec| Policy::load(sandbox, spec.clone())).collect::<Result<_, _>>()?;
        Ok(Self { policies })
    }

    pub(crate) fn policies(&self) -> &[Policy] {
        &self.policies
    }

    pub(crate) fn wants_check(&self) -> bool {
        self.policies.iter().any(|policy| policy.description().needs_check())
    }

    /// Evaluates every policy that subscribes to the event, and merges their findings.
    ///
    /// The policies in `load_faults` are treated as having failed to load.
    pub(crate) fn evaluate(
        &self,
        states: &mut PolicyStates,
        event: &Arc<Event>,
        files: FileSource,
        load_faults: &[&str],
    ) -> Verdict {
        if event.kind == Kind::Resume {
            // Its own state may be what a policy keeps failing on, and a person needs a way out.
            states.retain(|_, stored| stored.faults_in_a_row < FAULTS_TO_HALT);
        }
        let mut verdict = Verdict::default();
        let kind = event.kind.name();
        for policy in self.policies.iter().filter(|policy| policy.description().wants(kind)) {
            let spec = policy.spec();
            let _span = tracing::debug_span!("policy", name = spec.name).entered();
            let stored = states.entry(spec.name.clone()).or_default();
            let (answer, trace) = if load_faults.contains(&spec.name.as_str()) {
                (Err(Fault::new(FaultKind::Load, "")), Trace::default())
            } else {
                policy.evaluate(&stored.state, event, files)
            };
            let findings = match answer {
                Ok(answer) => {
                    stored.faults_in_a_row = 0;
                    if let Some(state) = answer.state {
                        stored.state = state;
                    }
                    answer.findings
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
            verdict
                .reads
                .extend((!trace.readings.is_empty()).then(|| (spec.name.clone(), trace.readings)));
            verdict.logs.extend((!trace.log.is_empty()).then(|| (spec.name.clone(), trace.log)));
            verdict.decision = verdict.decision.merge(match spec.mode {
                Mode::Shadow => Decision::shadowing(findings),
                _ => Decision::enforcing(findings),
            });
        }
        verdict
    }
}

fn fault_finding(spec: &PolicySpec, fault: &Fault, in_a_row: u32, event: &Event) -> Finding {
    let action = match spec.on_fault {
        Action::Steer | Action::Halt => spec.on_fault,
        _ if in_a_row >= FAULTS_TO_HALT => Action::Halt,
        action if matches!(event.kind, Kind::ToolCall(_)) => action,
        // Only a call can be refused. Refusing a prompt or a finish would trap the agent.
        _ => Action::Steer,
    };
    let streak =
        if in_a_row > 1 { format!(" ({in_a_row} faults in a row)") } else { String::new() };
    Finding {
        policy: spec.name.clone(),
        rule: "fault".to_owned(),
        action,
        message: format!("the policy could not judge this {}: {fault}{streak}", event.kind.name()),
        remedy: format!(
            "Tell the user, who can {} under [policy.{}] in fusebox.toml.",
            fault.hint(),
            spec.name
        ),
        target: None,
        context: None,
        fault: Some(fault.kind),
    }
}
