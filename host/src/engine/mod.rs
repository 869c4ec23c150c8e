//! The sandbox and the merge. Only this folder names wasmtime.

mod bindings;
mod cache;
pub(crate) mod compiler;
mod description;
mod imports;
mod limits;
mod log;
mod policy;
mod pool;
mod sandbox;
mod spec;
mod wasi;
mod wasm;
mod workspace;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use description::Description;
pub(crate) use limits::{Cost, Limits};
pub(crate) use policy::{LoadError, LoadProblem, Policy};
pub(crate) use sandbox::{Sandbox, Workload};
pub(crate) use spec::{Grants, Mode, PolicySpec};
pub(crate) use wasm::{Wasm, sha256};
pub(crate) use workspace::{Readings, Workspace};

use crate::event::{Action, Decision, Event, FaultKind, Finding, Kind};
use limits::Fault;

/// How many faults in a row end the run.
const FAULTS_TO_HALT: u32 = 3;

/// A set of loaded policies. It holds nothing of any session.
pub(crate) struct Engine {
    policies: Vec<Policy>,
}

/// What the host keeps for each policy from one event of a session to the next.
pub(crate) type Memories = BTreeMap<String, Memory>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub(crate) state: Vec<u8>,
    pub(crate) faults_in_a_row: u32,
}

/// A decision, and what each policy used to reach it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) decision: Decision,
    pub(crate) costs: BTreeMap<String, Cost>,
    /// What each was told of the workspace.
    pub(crate) reads: BTreeMap<String, Readings>,
    /// For their authors. No decision depends on these.
    pub(crate) logs: BTreeMap<String, Vec<String>>,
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

    /// Feeds an event to every policy that wants it, and merges the answers.
    pub(crate) fn decide(
        &self,
        memories: &mut Memories,
        event: &Arc<Event>,
        workspace: Workspace,
    ) -> Verdict {
        self.decide_without(&[], memories, event, workspace)
    }

    /// The same, as if the code of these policies could not be loaded.
    pub(crate) fn decide_without(
        &self,
        absent: &[&str],
        memories: &mut Memories,
        event: &Arc<Event>,
        workspace: Workspace,
    ) -> Verdict {
        if event.kind == Kind::Resume {
            // Its own state may be what a policy keeps failing on, and a person needs a way out.
            memories.retain(|_, memory| memory.faults_in_a_row < FAULTS_TO_HALT);
        }
        let mut verdict = Verdict::default();
        let kind = event.kind.name();
        for policy in self.policies.iter().filter(|policy| policy.description().wants(kind)) {
            let spec = policy.spec();
            let memory = memories.entry(spec.name.clone()).or_default();
            let (answer, trace) = if absent.contains(&spec.name.as_str()) {
                (Err(Fault::new(FaultKind::Load, "")), policy::Trace::default())
            } else {
                policy.evaluate(&memory.state, event, workspace)
            };
            let findings = match answer {
                Ok(answer) => {
                    memory.faults_in_a_row = 0;
                    if let Some(state) = answer.state {
                        memory.state = state;
                    }
                    answer.findings
                }
                Err(fault) => {
                    memory.faults_in_a_row = memory.faults_in_a_row.saturating_add(1);
                    vec![fault_finding(spec, &fault, memory.faults_in_a_row, event)]
                }
            };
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
            fault.cure(),
            spec.name
        ),
        target: None,
        context: None,
        fault: Some(fault.kind),
    }
}

#[cfg(test)]
mod tests;
