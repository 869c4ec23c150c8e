//! One loaded policy: a pure function, run in a fresh instance every time.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use wasmtime::Store;
use wasmtime::component::Resource;

use super::bindings::{PolicyPre, detector};
use super::imports::Host;
use super::limits::Fault;
use super::{Cost, PolicySpec, Sandbox};
use crate::event::{Event, FaultKind, Finding};

/// What a finding weighs beside its text, so that empty ones are limited too.
const FINDING_WEIGHT: usize = 64;
/// The capability of having the configured check run before a finish.
pub(super) const CHECK: &str = "check";

#[derive(Debug, thiserror::Error)]
#[error("cannot load the policy `{policy}`: {problem}")]
pub(crate) struct LoadError {
    pub(crate) policy: String,
    pub(crate) problem: LoadProblem,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum LoadProblem {
    #[error("it is not a WebAssembly component")]
    NotWasm,
    #[error("it is a core WebAssembly module, not a component")]
    CoreModule,
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("it imports `{0}`, which policies may not use")]
    Import(String),
    #[error("it does not fit the interface fusebox:policy@1.0.0: {0}")]
    Interface(String),
    #[error("it needs the capability `{0}`, which this host does not offer")]
    Capability(String),
    #[error("it failed at start-up: {0}")]
    Fault(Fault),
    #[error("{message}")]
    Settings { key: Option<String>, message: String, known_keys: Vec<String> },
}

/// What a policy says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) summary: String,
    pub(crate) rules: Vec<Rule>,
    /// A JSON Schema.
    pub(crate) settings_schema: String,
    pub(crate) events: Vec<String>,
    pub(crate) capabilities: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) summary: String,
    pub(crate) settings: Vec<String>,
}

pub(super) struct Answer {
    pub(super) findings: Vec<Finding>,
    pub(super) state: Option<Vec<u8>>,
}

pub(crate) struct Policy {
    runner: Runner,
    description: Description,
}

impl Policy {
    /// A policy that was loaded before with these settings costs one small file until it is needed.
    pub(super) fn load(sandbox: &Arc<Sandbox>, spec: PolicySpec) -> Result<Self, LoadError> {
        let key = hex::encode(Sha256::digest(format!(
            "{} {:?} {}",
            spec.wasm.digest, spec.limits, spec.settings
        )));
        let runner = Runner { sandbox: Arc::clone(sandbox), spec, code: OnceLock::new() };
        if let Some(description) = sandbox.cache.answer(&key) {
            return Ok(Self { runner, description });
        }
        let description = runner
            .introduce()
            .map_err(|problem| LoadError { policy: runner.spec.name.clone(), problem })?;
        sandbox.cache.store_answer(&key, &description);
        Ok(Self { runner, description })
    }

    pub(crate) fn spec(&self) -> &PolicySpec {
        &self.runner.spec
    }

    pub(crate) fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn needs(&self, capability: &str) -> bool {
        self.description.capabilities.iter().any(|name| name == capability)
    }

    pub(super) fn wants(&self, event: &Event) -> bool {
        self.description.events.iter().any(|kind| kind == event.kind.name())
    }

    pub(super) fn evaluate(
        &self,
        state: &[u8],
        event: &Arc<Event>,
    ) -> (Result<Answer, Fault>, Cost) {
        let spec = self.spec();
        let (returned, cost) = self.runner.call(Some(Arc::clone(event)), |guest, store| {
            guest.call_evaluate(store, &spec.settings, state, Resource::new_borrow(0))
        });
        (returned.and_then(|returned| accept(spec, returned)), cost)
    }
}

fn accept(
    spec: &PolicySpec,
    returned: Result<detector::Evaluation, String>,
) -> Result<Answer, Fault> {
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
        fault: None,
    };
    Ok(Answer {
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
    fn code(&self) -> Result<&PolicyPre<Host>, LoadProblem> {
        self.code
            .get_or_init(|| self.sandbox.prepare(&self.spec.wasm))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Has the policy describe itself and judge its settings.
    fn introduce(&self) -> Result<Description, LoadProblem> {
        self.code()?;
        let limit = self.spec.limits.output_bytes.max(super::Limits::default().output_bytes);
        let description: Description = self
            .call(None, |guest, store| guest.call_describe(store))
            .0
            .map_err(LoadProblem::Fault)?
            .into();
        let size = serde_json::to_vec(&description).map_or(usize::MAX, |json| json.len());
        check_size(FaultKind::Output, "description", size, limit).map_err(LoadProblem::Fault)?;
        if let Some(capability) = description.capabilities.iter().find(|&name| name != CHECK) {
            return Err(LoadProblem::Capability(capability.clone()));
        }

        let (verdict, _) =
            self.call(None, |guest, store| guest.call_validate(store, &self.spec.settings));
        let Err(detector::SettingsError { key, message }) = verdict.map_err(LoadProblem::Fault)?
        else {
            return Ok(description);
        };
        let size = message.len() + key.as_ref().map_or(0, String::len);
        check_size(FaultKind::Output, "error", size, limit).map_err(LoadProblem::Fault)?;
        Err(LoadProblem::Settings {
            key,
            message,
            known_keys: description.properties().into_iter().map(|(key, _)| key).collect(),
        })
    }

    /// Runs one export in a store of its own, so that nothing is left over for the next.
    fn call<T>(
        &self,
        event: Option<Arc<Event>>,
        export: impl FnOnce(&detector::Guest, &mut Store<Host>) -> wasmtime::Result<T>,
    ) -> (Result<T, Fault>, Cost) {
        let code = match self.code() {
            Ok(code) => code,
            Err(problem) => {
                return (Err(Fault::new(FaultKind::Load, problem.to_string())), Cost::default());
            }
        };
        let limits = self.spec.limits;
        let mut store = Store::new(code.engine(), Host::new(limits, event));
        store.limiter(|host| &mut host.meter);
        // An honest answer fits in the guest's memory. This stops one whose parts all point at the
        // same bytes, before the finer limits can be checked.
        store.set_hostcall_fuel(limits.memory_bytes);
        let returned = store.set_fuel(limits.fuel).and_then(|()| {
            let instance = code.instantiate(&mut store)?;
            export(instance.fusebox_policy_detector(), &mut store)
        });

        let host = store.data();
        let cost = Cost { fuel: limits.fuel - store.get_fuel().unwrap_or(0), ..host.meter.cost };
        (
            returned
                .map_err(|error| Fault::from_error(&error, &limits, host.last_log_line.as_deref())),
            cost,
        )
    }
}

impl Description {
    /// The value of each setting that has one when it is left out.
    pub(crate) fn defaults(&self) -> Map<String, Value> {
        let default =
            |(key, mut schema): (String, Value)| Some((key, schema.get_mut("default")?.take()));
        self.properties().into_iter().filter_map(default).collect()
    }

    /// The schema of each setting.
    fn properties(&self) -> Map<String, Value> {
        let mut schema: Value = serde_json::from_str(&self.settings_schema).unwrap_or_default();
        match schema.get_mut("properties").map(Value::take) {
            Some(Value::Object(properties)) => properties,
            _ => Map::new(),
        }
    }
}

impl From<detector::Description> for Description {
    fn from(said: detector::Description) -> Self {
        let rule = |rule: detector::Rule| Rule {
            name: rule.name,
            summary: rule.summary,
            settings: rule.settings,
        };
        Self {
            name: said.name,
            version: said.version,
            summary: said.summary,
            rules: said.rules.into_iter().map(rule).collect(),
            settings_schema: said.settings_schema,
            events: said.events,
            capabilities: said.capabilities,
        }
    }
}
