//! Loads one policy, and checks what it returns for an event.

use std::sync::Arc;

use wasmtime::component::Resource;

use super::bindings::detector;
use super::counters::{Counters, LedgerSource};
use super::description::Description;
use super::error::{LoadError, LoadProblem};
use super::fault::{Fault, check_size};
use super::file_reads::{FileReader, FileSource};
use super::imports::Inputs;
use super::invoker::{Invoker, Trace};
use super::limits::OUTPUT_OVERHEAD_BYTES;
use super::sandbox::Sandbox;
use super::spec::PolicySpec;
use crate::event::{Event, FaultKind, Finding, SessionContext};

/// What policies can read during one event, apart from the event itself.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub(crate) context: &'a Arc<SessionContext>,
    pub(crate) files: FileSource<'a>,
    pub(crate) ledger: LedgerSource<'a>,
}

/// What a policy returned for one event.
pub(super) struct PolicyOutput {
    pub(super) findings: Vec<Finding>,
    /// The new state, or `None` if it is unchanged.
    pub(super) state: Option<Vec<u8>>,
}

/// A loaded policy. It is a pure function of its settings, its state, the event and what it reads.
pub struct Policy {
    invoker: Invoker,
    description: Arc<Description>,
}

impl Policy {
    /// Loads a policy, and has it validate its settings.
    ///
    /// If the policy has accepted these settings before, this only accesses two small files in the
    /// cache. The code is then loaded when an event needs it.
    pub(super) fn load(sandbox: &Arc<Sandbox>, spec: PolicySpec) -> Result<Self, LoadError> {
        let invoker = Invoker::new(sandbox, spec);
        let fail = |problem| LoadError { policy: invoker.spec.name.clone(), problem };
        let cached = sandbox
            .cached_description(&invoker.spec.wasm)
            .filter(|_| sandbox.cache.has_validated(&invoker.spec));
        let description = if let Some(description) = cached {
            description
        } else {
            let description = invoker
                .describe()
                .and_then(|description| invoker.validate(description))
                .map_err(fail)?;
            sandbox.cache.store_validated(&invoker.spec, &description);
            Arc::new(description)
        };
        let reads: Vec<_> = description.workspace_globs().map(str::to_owned).collect();
        if !reads.is_empty() && invoker.spec.grants.workspace.is_empty() {
            return Err(fail(LoadProblem::Ungranted(reads)));
        }
        Ok(Self { invoker, description })
    }

    /// Returns a component's description, without checking its settings or grants.
    pub fn describe(sandbox: &Arc<Sandbox>, spec: &PolicySpec) -> Result<Description, LoadError> {
        Invoker::new(sandbox, spec.clone())
            .describe()
            .map_err(|problem| LoadError { policy: spec.name.clone(), problem })
    }

    /// Ensures that the policy's compiled code is in the cache.
    pub(crate) fn compile(&self) -> Result<(), LoadError> {
        self.invoker
            .code()
            .map(drop)
            .map_err(|problem| LoadError { policy: self.spec().name.clone(), problem })
    }

    pub fn spec(&self) -> &PolicySpec {
        &self.invoker.spec
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn evaluate(
        &self,
        state: &[u8],
        event: &Arc<Event>,
        Sources { context, files, ledger }: Sources,
    ) -> (Result<PolicyOutput, Fault>, Trace) {
        let spec = self.spec();
        let reader = self
            .description
            .workspace_globs()
            .next()
            .map(|_| FileReader::new(spec, files))
            .unwrap_or_default();
        let inputs = Inputs {
            event: Some(Arc::clone(event)),
            context: Arc::clone(context),
            reader,
            counters: self
                .description
                .uses_ledger()
                .then(|| Counters::new(&spec.name, context, ledger)),
        };
        let (returned, trace) = self.invoker.call(inputs, |guest, store| {
            guest.call_evaluate(store, &spec.settings, state, Resource::new_borrow(0))
        });
        (returned.and_then(|returned| check_output(spec, returned)), trace)
    }
}

/// Checks what a policy returned against its limits, and adds the policy's name to each finding.
fn check_output(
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
    let size = |finding: &detector::Finding| {
        let target = finding.target.as_ref().map_or(0, String::len);
        OUTPUT_OVERHEAD_BYTES
            + finding.rule.len()
            + finding.message.len()
            + finding.remedy.len()
            + target
    };
    check_size(
        FaultKind::Output,
        "findings",
        evaluation.findings.iter().map(size).sum(),
        spec.limits.output_bytes,
    )?;
    check_size(
        FaultKind::State,
        "state",
        evaluation.state.as_ref().map_or(0, Vec::len),
        spec.limits.state_bytes,
    )?;

    let convert = |finding: detector::Finding| Finding {
        policy: spec.name.clone(),
        rule: finding.rule,
        action: finding.action.into(),
        message: finding.message,
        remedy: finding.remedy,
        target: finding.target,
        context: None,
        once: false,
        fault: None,
    };
    Ok(PolicyOutput {
        findings: evaluation.findings.into_iter().map(convert).collect(),
        state: evaluation.state,
    })
}
