//! One loaded policy: a pure function, run in a fresh instance every time.

use std::sync::{Arc, OnceLock};

use wasmtime::Store;
use wasmtime::component::Resource;

use super::bindings::{PolicyPre, detector};
use super::file_reads::{FileReads, FileSource, Reader};
use super::imports::Host;
use super::limits::Fault;
use super::pool::Pool;
use super::{Cost, Description, LoadError, LoadProblem, PolicySpec, Sandbox};
use crate::event::{Event, FaultKind, Finding};

/// What a finding weighs beside its text, so that empty ones are limited too.
const FINDING_WEIGHT: usize = 64;

pub(super) struct PolicyOutput {
    pub(super) findings: Vec<Finding>,
    pub(super) state: Option<Vec<u8>>,
}

/// What a call left behind beside its answer.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) cost: Cost,
    pub(super) log: Vec<String>,
    pub(super) readings: FileReads,
}

pub struct Policy {
    runner: Runner,
    description: Arc<Description>,
}

impl Policy {
    /// A policy that was loaded before with these settings costs a look at two small files until it is needed.
    pub(super) fn load(sandbox: &Arc<Sandbox>, spec: PolicySpec) -> Result<Self, LoadError> {
        let runner = Runner::new(sandbox, spec);
        let fail = |problem| LoadError { policy: runner.spec.name.clone(), problem };
        let known = sandbox
            .cached_description(&runner.spec.wasm)
            .filter(|_| sandbox.cache.has_validated(&runner.spec));
        let description = if let Some(description) = known {
            description
        } else {
            let description = runner
                .describe()
                .and_then(|description| runner.validate(description))
                .map_err(fail)?;
            sandbox.cache.store_validated(&runner.spec, &description);
            Arc::new(description)
        };
        let reads: Vec<_> = description.reads().map(str::to_owned).collect();
        if !reads.is_empty() && runner.spec.grants.workspace.is_empty() {
            return Err(fail(LoadProblem::Ungranted(reads)));
        }
        Ok(Self { runner, description })
    }

    /// What a component says about itself, whatever its settings and grants.
    pub fn describe(sandbox: &Arc<Sandbox>, spec: &PolicySpec) -> Result<Description, LoadError> {
        Runner::new(sandbox, spec.clone())
            .describe()
            .map_err(|problem| LoadError { policy: spec.name.clone(), problem })
    }

    /// Makes sure that its compiled code is in the cache.
    pub(crate) fn compile(&self) -> Result<(), LoadError> {
        self.runner
            .code()
            .map(drop)
            .map_err(|problem| LoadError { policy: self.spec().name.clone(), problem })
    }

    pub fn spec(&self) -> &PolicySpec {
        &self.runner.spec
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn evaluate(
        &self,
        state: &[u8],
        event: &Arc<Event>,
        workspace: FileSource,
    ) -> (Result<PolicyOutput, Fault>, Trace) {
        let spec = self.spec();
        let reader = self
            .description
            .reads()
            .next()
            .map(|_| Reader::new(spec, workspace))
            .unwrap_or_default();
        let (returned, trace) =
            self.runner.call(Some((Arc::clone(event), reader)), |guest, store| {
                guest.call_evaluate(store, &spec.settings, state, Resource::new_borrow(0))
            });
        (returned.and_then(|returned| accept(spec, returned)), trace)
    }
}

fn accept(
    spec: &PolicySpec,
    returned: Result<detector::Evaluation, String>,
) -> Result<PolicyOutput, Fault> {
    let evaluation = match returned {
        Ok(evaluation) => evaluation,
        Err(error) => {
            check_size(FaultKind::Output, "error", error.len(), spec.limits.output_bytes)?;
            return Err(Fault::new(FaultKind::Trap, format!("it returned an error: {error}")));
        }
    };
    let weigh = |finding: &detector::Finding| {
        let target = finding.target.as_ref().map_or(0, String::len);
        FINDING_WEIGHT + finding.rule.len() + finding.message.len() + finding.remedy.len() + target
    };
    check_size(
        FaultKind::Output,
        "findings",
        evaluation.findings.iter().map(weigh).sum(),
        spec.limits.output_bytes,
    )?;
    check_size(
        FaultKind::State,
        "state",
        evaluation.state.as_ref().map_or(0, Vec::len),
        spec.limits.state_bytes,
    )?;

    let attribute = |finding: detector::Finding| Finding {
        policy: spec.name.clone(),
        rule: finding.rule,
        action: finding.action.into(),
        message: finding.message,
        remedy: finding.remedy,
        target: finding.target,
        context: None,
        fault: None,
    };
    Ok(PolicyOutput {
        findings: evaluation.findings.into_iter().map(attribute).collect(),
        state: evaluation.state,
    })
}

fn check_size(kind: FaultKind, what: &str, size: usize, limit: usize) -> Result<(), Fault> {
    if size > limit {
        return Err(Fault::new(
            kind,
            format!("it returned {size} bytes of {what}, and the limit is {limit}"),
        ));
    }
    Ok(())
}

/// Calls a policy's exports.
struct Runner {
    sandbox: Arc<Sandbox>,
    spec: PolicySpec,
    code: OnceLock<Result<PolicyPre<Host>, LoadProblem>>,
}

impl Runner {
    fn new(sandbox: &Arc<Sandbox>, spec: PolicySpec) -> Self {
        Self { sandbox: Arc::clone(sandbox), spec, code: OnceLock::new() }
    }

    fn code(&self) -> Result<&PolicyPre<Host>, LoadProblem> {
        self.code.get_or_init(|| self.sandbox.prepare(&self.spec)).as_ref().map_err(Clone::clone)
    }

    fn output_limit(&self) -> usize {
        self.spec.limits.output_bytes.max(super::Limits::default().output_bytes)
    }

    fn describe(&self) -> Result<Description, LoadProblem> {
        self.code()?;

        let description: Description = self
            .call(None, |guest, store| guest.call_describe(store))
            .0
            .map_err(LoadProblem::Fault)?
            .into();
        let size = serde_json::to_vec(&description).map_or(usize::MAX, |json| json.len());
        check_size(FaultKind::Output, "description", size, self.output_limit())
            .map_err(LoadProblem::Fault)?;
        Ok(description)
    }

    /// Has the policy judge its settings, if the host has all that it needs.
    fn validate(&self, description: Description) -> Result<Description, LoadProblem> {
        if let Some(capability) = description.unknown_capability() {
            return Err(LoadProblem::Capability(capability.clone()));
        }

        let (verdict, _) =
            self.call(None, |guest, store| guest.call_validate(store, &self.spec.settings));
        let Err(detector::SettingsError { key, message }) = verdict.map_err(LoadProblem::Fault)?
        else {
            return Ok(description);
        };
        let size = message.len() + key.as_ref().map_or(0, String::len);
        check_size(FaultKind::Output, "error", size, self.output_limit())
            .map_err(LoadProblem::Fault)?;
        Err(LoadProblem::Settings {
            key,
            message,
            known_keys: description.properties().into_iter().map(|(key, _)| key).collect(),
        })
    }

    /// Runs one export in a store of its own, so that nothing is left over for the next.
    fn call<T>(
        &self,
        event: Option<(Arc<Event>, Reader)>,
        export: impl FnOnce(&detector::Guest, &mut Store<Host>) -> wasmtime::Result<T>,
    ) -> (Result<T, Fault>, Trace) {
        let code = match self.code() {
            Ok(code) => code,
            Err(problem) => {
                return (Err(Fault::new(FaultKind::Load, problem.to_string())), Trace::default());
            }
        };
        let _permit = self.sandbox.pool.as_deref().map(Pool::acquire);
        let limits = self.spec.limits;
        let (event, reader) = event.unzip();
        let mut store =
            Store::new(code.engine(), Host::new(limits, event, reader.unwrap_or_default()));
        store.limiter(|host| &mut host.meter);
        // An honest answer fits in the guest's memory. This stops one whose parts all point at the
        // same bytes, before the finer limits can be checked.
        store.set_hostcall_fuel(limits.memory_bytes);
        let returned = store.set_fuel(limits.fuel).and_then(|()| {
            let instance = code.instantiate(&mut store)?;
            export(instance.fusebox_policy_detector(), &mut store)
        });

        let fuel = limits.fuel - store.get_fuel().unwrap_or(0);
        let host = store.into_data();
        let returned =
            returned.map_err(|error| Fault::from_error(&error, &limits, host.log.last_line()));
        (
            returned,
            Trace {
                cost: Cost { fuel, ..host.meter.cost },
                log: host.log.lines.into(),
                readings: host.reader.answers,
            },
        )
    }
}
