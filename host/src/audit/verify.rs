//! Runs a session's recorded events through the recorded components.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Context;
use fusebox_core::engine::{Sandbox, Verdict, Wasm, sha256};
use fusebox_core::event::{Decision, FaultKind, Finding};
use fusebox_core::pipeline::{Evaluation, Input, Pipeline, RecordedWorkspace, SessionState};
use fusebox_core::settings::{Settings, builtin};

use super::{AuditSource, Outcome, Problem, Violation};
use crate::config::Home;
use crate::journal::Chain;
use crate::loader::Workload;
use crate::store::{ConfigSnapshot, HOST_VERSION, Record};

pub(super) struct Verifier<'a> {
    evidence: &'a dyn AuditSource,
    sandbox: Arc<Sandbox>,
    /// By the digest of their configuration.
    configs: HashMap<String, Rc<LoadedConfig>>,
}

struct LoadedConfig {
    snapshot: ConfigSnapshot,
    pipeline: Pipeline,
}

/// What is wrong with a configuration or a component that a record names.
type BlobError = (Problem, String);

impl<'a> Verifier<'a> {
    pub(super) fn new(evidence: &'a dyn AuditSource, home: &Home) -> anyhow::Result<Self> {
        Ok(Self {
            evidence,
            sandbox: Workload::Heavy { threads: 1 }.sandbox(&home.cache)?,
            configs: HashMap::new(),
        })
    }

    /// Evaluates a session's recorded events again, and returns the first record that does not match.
    pub(super) fn verify(
        &mut self,
        chain: &Chain,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Option<Violation>> {
        let (mut config, mut state) = (None::<Rc<LoadedConfig>>, SessionState::default());
        for (number, body) in (1..).zip(&chain.records) {
            let violation =
                |problem, detail: String| Ok(Some(Violation::at(chain, number, problem, detail)));
            let record: Record = match serde_json::from_slice(body) {
                Ok(record) => record,
                Err(error) => {
                    return violation(Problem::Edited, format!("it cannot be read ({error})"));
                }
            };
            if let Some(intervention) = record.intervention() {
                state.apply(intervention);
            }
            match (record, &config) {
                (Record::Configuration { digest }, _) => {
                    match self.load_config(&digest, outcome)? {
                        Ok(loaded) => config = Some(loaded),
                        Err((problem, detail)) => return violation(problem, detail),
                    }
                }
                (Record::Decision { .. }, None) => {
                    let detail = "no configuration comes before it".to_owned();
                    return violation(Problem::DecidedOtherwise, detail);
                }
                (Record::Decision { .. }, Some(config)) if config.snapshot.server.is_some() => {
                    outcome.decided_by_server += 1
                }
                (Record::Decision { event, decision, action, costs, reads }, Some(config)) => {
                    let mut verdict = Verdict::default();
                    (verdict.decision, verdict.costs, verdict.reads) = (decision, costs, reads);
                    let recorded = Evaluation::recorded(event, verdict, action);
                    if let Some(detail) = config.evaluate_again(&mut state, &recorded)? {
                        return violation(Problem::DecidedOtherwise, detail);
                    }
                    outcome.decisions += 1;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn load_config(
        &mut self,
        digest: &str,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Result<Rc<LoadedConfig>, BlobError>> {
        if let Some(config) = self.configs.get(digest) {
            return Ok(Ok(Rc::clone(config)));
        }
        let snapshot: ConfigSnapshot = match self.load_blob("its configuration", digest, outcome)? {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(flaw) => return Ok(Err(flaw)),
        };
        let mut specs = Vec::new();
        for (name, policy) in &snapshot.policies {
            match self.load_blob(&format!("the component of `{name}`"), &policy.sha256, outcome)? {
                Ok(bytes) => {
                    specs.push(policy.spec(name, builtin::prefer_built_in(Wasm::new(bytes))))
                }
                Err(flaw) => return Ok(Err(flaw)),
            }
        }
        let mut settings = Settings::only(specs);
        settings.halt_ends = snapshot.halt_ends;
        let pipeline = Pipeline::load(settings, &self.sandbox)?;
        pipeline.compile()?;
        let config = Rc::new(LoadedConfig { snapshot, pipeline });
        self.configs.insert(digest.to_owned(), Rc::clone(&config));
        Ok(Ok(config))
    }

    fn load_blob(
        &self,
        what: &str,
        digest: &str,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Result<Vec<u8>, BlobError>> {
        outcome.blobs.insert(digest.to_owned());
        Ok(match self.evidence.blob(digest)? {
            Some(content) if sha256(&content) == digest => Ok(content),
            Some(_) => {
                Err((Problem::Edited, format!("{what} no longer has the digest sha256:{digest}")))
            }
            None => Err((Problem::Removed, format!("{what} is gone (sha256:{digest})"))),
        })
    }
}

impl LoadedConfig {
    /// Evaluates a recorded event again, and describes how the outcome differs, if it does.
    fn evaluate_again(
        &self,
        state: &mut SessionState,
        recorded: &Evaluation,
    ) -> anyhow::Result<Option<String>> {
        // Whether compiled code could be loaded depended on the machine, so that is taken as recorded.
        let failed = findings(&recorded.verdict.decision)
            .filter(|finding| finding.fault == Some(FaultKind::Load));
        let load_faults: Vec<_> = failed.map(|finding| finding.policy.as_str()).collect();
        let (event, reads) = (Arc::clone(&recorded.event), &recorded.verdict.reads);
        let input = Input::Recorded { event, reads, load_faults: &load_faults };
        let mut processed =
            self.pipeline.process(state, &mut RecordedWorkspace::default(), input)?;
        let again = processed.evaluations.pop().context("the event was not evaluated")?;

        let is_same_host = self.snapshot.host == HOST_VERSION;
        if let Some(detail) = difference(&recorded.verdict, &again.verdict, is_same_host) {
            return Ok(Some(format!("on this {}, {detail}", recorded.event.kind.name())));
        }
        let required = again.action.filter(|&required| recorded.action < Some(required));
        Ok(required.map(|action| {
            format!("the action had to be {action}, and nothing on record lifts that")
        }))
    }
}

fn findings(decision: &Decision) -> impl Iterator<Item = &Finding> {
    decision.findings().iter().chain(decision.shadow_findings())
}

/// Another version of the host may word a fault otherwise, and count fuel otherwise.
fn difference(then: &Verdict, again: &Verdict, is_same_host: bool) -> Option<String> {
    let gist = |decision: &Decision| {
        let plain = |finding: &Finding| {
            let mut finding = finding.clone();
            if finding.fault.is_some() {
                (finding.message, finding.remedy) = (String::new(), String::new());
            }
            finding
        };
        [decision.findings(), decision.shadow_findings()]
            .map(|list| list.iter().map(plain).collect::<Vec<_>>())
    };
    if gist(&then.decision) != gist(&again.decision) {
        let [recorded, found] = [then, again].map(|verdict| {
            let all: Vec<_> = findings(&verdict.decision)
                .map(|finding| {
                    format!("{} {} ({})", finding.action, finding.name(), finding.message)
                })
                .collect();
            if all.is_empty() { "nothing".to_owned() } else { all.join(", ") }
        });
        return Some(format!("it records {recorded}, and the policies say {found}"));
    }
    let fuel = |verdict: &Verdict, policy| verdict.costs.get(policy).map(|cost| cost.fuel);
    let policy = then
        .costs
        .keys()
        .chain(again.costs.keys())
        .find(|&policy| is_same_host && fuel(then, policy) != fuel(again, policy))?;
    Some(format!("`{policy}` uses other fuel than it records, so it saw another event or state"))
}
