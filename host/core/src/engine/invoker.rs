//! Calls a policy's exports, each time in a fresh instance.

use std::sync::{Arc, OnceLock};

use wasmtime::Store;

use super::bindings::{PolicyPre, detector};
use super::counters::Counters;
use super::description::Description;
use super::error::LoadProblem;
use super::fault::{Fault, check_size};
use super::file_reads::FileReads;
use super::imports::{Host, Inputs};
use super::limits::{Cost, Limits};
use super::pool::Pool;
use super::sandbox::Sandbox;
use super::spec::PolicySpec;
use crate::event::FaultKind;

/// What one call used, logged, read and sent.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) cost: Cost,
    pub(super) log: Vec<String>,
    pub(super) reads: FileReads,
    pub(super) counters: Option<Counters>,
    /// The rule and the message of each notice.
    pub(super) notices: Vec<(String, String)>,
}

/// Calls a policy's exports. It loads the policy's code on first use.
pub(super) struct Invoker {
    sandbox: Arc<Sandbox>,
    pub(super) spec: PolicySpec,
    code: OnceLock<Result<PolicyPre<Host>, LoadProblem>>,
}

impl Invoker {
    pub(super) fn new(sandbox: &Arc<Sandbox>, spec: PolicySpec) -> Self {
        Self { sandbox: Arc::clone(sandbox), spec, code: OnceLock::new() }
    }

    pub(super) fn code(&self) -> Result<&PolicyPre<Host>, LoadProblem> {
        self.code.get_or_init(|| self.sandbox.prepare(&self.spec)).as_ref().map_err(Clone::clone)
    }

    /// Returns the size limit for a description or a settings error, which is at least the default.
    fn output_limit(&self) -> usize {
        self.spec.limits.output_bytes.max(Limits::default().output_bytes)
    }

    pub(super) fn describe(&self) -> Result<Description, LoadProblem> {
        self.code()?;

        let description: Description = self
            .call(Inputs::default(), |guest, store| guest.call_describe(store))
            .0
            .map_err(LoadProblem::Fault)?
            .into();
        let size = serde_json::to_vec(&description).map_or(usize::MAX, |json| json.len());
        check_size(FaultKind::Output, "description", size, self.output_limit())
            .map_err(LoadProblem::Fault)?;
        Ok(description)
    }

    /// Checks that the host offers every capability, and then has the policy validate its settings.
    pub(super) fn validate(&self, description: Description) -> Result<Description, LoadProblem> {
        if let Some(capability) = description.unknown_capability() {
            return Err(LoadProblem::Capability(capability.clone()));
        }

        let (result, _) = self.call(Inputs::default(), |guest, store| {
            guest.call_validate(store, &self.spec.settings)
        });
        let Err(detector::SettingsError { key, message }) = result.map_err(LoadProblem::Fault)?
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

    /// Runs one export in a new store, so that no memory is carried over to the next call.
    pub(super) fn call<T>(
        &self,
        inputs: Inputs,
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
        let mut store = Store::new(code.engine(), Host::new(limits, inputs));
        store.limiter(|host| &mut host.meter);
        // A valid result fits in the guest's memory. A result whose parts all point at the same
        // bytes can be far larger, and would be copied before the other limits are checked.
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
                reads: host.inputs.reader.reads,
                counters: host.inputs.counters,
                notices: host.notices,
            },
        )
    }
}
