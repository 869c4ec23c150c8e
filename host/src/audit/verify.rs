//! Evaluates a session's recorded events with its recorded components, and compares the decisions.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Context;
use fusebox_core::engine::{Sandbox, Verdict, sha256};
use fusebox_core::event::{Decision, FaultKind, Finding, Notice};
use fusebox_core::pipeline::{Evaluation, Input, Pipeline, RecordedWorkspace, SessionState};

use super::grants::Grants;
use super::report::{AuditReport, Problem, Violation};
use super::source::AuditSource;
use crate::config::Home;
use crate::journal::{Chain, LinkHeader, SessionKey};
use crate::loader::Workload;
use crate::store::{ConfigSnapshot, HOST_VERSION, Record};

pub(super) struct Verifier<'a> {
    source: &'a dyn AuditSource,
    sandbox: Arc<Sandbox>,
    /// The configurations that have been loaded, by digest.
    configs: HashMap<String, Rc<LoadedConfig>>,
    /// This is `None` if the audit does not have the journal's own chain.
    pub(super) grants: Option<Grants>,
}

struct LoadedConfig {
    snapshot: ConfigSnapshot,
    pipeline: Pipeline,
}

/// The problem with a configuration or a component that a record refers to, and its description.
type BlobError = (Problem, String);

impl<'a> Verifier<'a> {
    pub(super) fn new(source: &'a dyn AuditSource, home: &Home) -> anyhow::Result<Self> {
        Ok(Self {
            source,
            sandbox: Workload::Heavy { threads: 1 }.sandbox(&home.cache)?,
            configs: HashMap::new(),
            grants: None,
        })
    }

    /// Evaluates a session's recorded events again, and returns the first record that does not match.
    pub(super) fn verify(
        &mut self,
        chain: &Chain,
        report: &mut AuditReport,
    ) -> anyhow::Result<Option<Violation>> {
        let (mut config, mut state) = (None::<Rc<LoadedConfig>>, SessionState::default());
        let is_collected = chain.session.as_ref().is_some_and(SessionKey::is_collected);
        // The policies' state is unknown from the first decision that has no content.
        let mut has_withheld = false;
        for (number, body) in (1..).zip(&chain.records) {
            let violation =
                |problem, detail: String| Ok(Some(Violation::new(chain, number, problem, detail)));
            let record: Record = match serde_json::from_slice(body) {
                Ok(record) => record,
                Err(error) => {
                    return violation(Problem::Edited, format!("it cannot be read ({error})"));
                }
            };
            let snapshot = config.as_ref().map(|config| &config.snapshot);
            if let Some((grants, session)) = self.grants.as_mut().zip(chain.session.as_ref())
                && let Some(detail) = grants.check(session, &record, snapshot)
            {
                return violation(Problem::Added, detail);
            }
            has_withheld |=
                is_collected && serde_json::from_slice::<LinkHeader>(body)?.withheld.is_some();
            if let Some(intervention) = record.intervention() {
                state.apply(intervention);
            }
            match (record, &config) {
                (Record::Configuration { digest }, _) => {
                    match self.load_config(&digest, report)? {
                        Ok(loaded) => config = Some(loaded),
                        Err((problem, detail)) => return violation(problem, detail),
                    }
                }
                (Record::Decision { .. }, None) => {
                    let detail = "no configuration is recorded before it".to_owned();
                    return violation(Problem::DecisionMismatch, detail);
                }
                (Record::Decision { .. }, Some(config)) if config.snapshot.server.is_some() => {
                    report.decided_by_server += 1
                }
                (Record::Decision { .. }, _) if has_withheld => report.withheld += 1,
                (
                    Record::Decision { event, decision, action, costs, reads, ledger },
                    Some(config),
                ) => {
                    let mut verdict = Verdict::default();
                    (verdict.decision, verdict.costs, verdict.reads) = (decision, costs, reads);
                    verdict.ledger = ledger;
                    let recorded = Evaluation::recorded(event, verdict, action);
                    if let Some(detail) = config.evaluate_again(&mut state, &recorded)? {
                        return violation(Problem::DecisionMismatch, detail);
                    }
                    report.decisions += 1;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Loads a recorded configuration. The inner error is a violation, and the outer one means that
    /// the audit cannot continue.
    fn load_config(
        &mut self,
        digest: &str,
        report: &mut AuditReport,
    ) -> anyhow::Result<Result<Rc<LoadedConfig>, BlobError>> {
        if let Some(config) = self.configs.get(digest) {
            return Ok(Ok(Rc::clone(config)));
        }
        let snapshot: ConfigSnapshot = match self.load_blob("its configuration", digest, report)? {
            Ok(json) => match serde_json::from_slice(&json) {
                Ok(snapshot) => snapshot,
                Err(error) => {
                    return Ok(Err((
                        Problem::Edited,
                        format!("its configuration cannot be read ({error})"),
                    )));
                }
            },
            Err(error) => return Ok(Err(error)),
        };
        let component = |name: &str, digest: &str| {
            let loaded = self.load_blob(&format!("the component of `{name}`"), digest, report);
            loaded.map_err(Err)?.map_err(Ok)
        };
        let settings = match snapshot.settings(component) {
            Ok(settings) => settings,
            Err(problem) => return problem.map(Err),
        };
        // One machine's upload must not end the audit of all the others.
        let loaded =
            Pipeline::load(settings, &self.sandbox).and_then(|own| own.compile().map(|()| own));
        let pipeline = match loaded {
            Ok(pipeline) => pipeline,
            Err(error) => {
                return Ok(Err((
                    Problem::DecisionMismatch,
                    format!("its policies do not load: {error}"),
                )));
            }
        };
        let config = Rc::new(LoadedConfig { snapshot, pipeline });
        self.configs.insert(digest.to_owned(), Rc::clone(&config));
        Ok(Ok(config))
    }

    /// Reads a blob and verifies its digest. `label` names the blob in a violation.
    fn load_blob(
        &self,
        label: &str,
        digest: &str,
        report: &mut AuditReport,
    ) -> anyhow::Result<Result<Vec<u8>, BlobError>> {
        report.blobs.insert(digest.to_owned());
        Ok(match self.source.blob(digest)? {
            Some(content) if sha256(&content) == digest => Ok(content),
            Some(_) => Err((
                Problem::Edited,
                format!("{label} no longer matches the digest sha256:{digest}"),
            )),
            None => Err((Problem::Removed, format!("{label} is missing (sha256:{digest})"))),
        })
    }
}

impl LoadedConfig {
    /// Evaluates a recorded event again, and describes how the result differs, if it does.
    fn evaluate_again(
        &self,
        state: &mut SessionState,
        recorded: &Evaluation,
    ) -> anyhow::Result<Option<String>> {
        // A failure to load compiled code depends on the machine, so it is copied from the record.
        let failed = all_findings(&recorded.verdict.decision)
            .filter(|finding| finding.fault == Some(FaultKind::Load));
        let load_faults: Vec<_> = failed.map(|finding| finding.policy.as_str()).collect();
        let (event, reads) = (Arc::clone(&recorded.event), &recorded.verdict.reads);
        let ledger = Some(&recorded.verdict.ledger);
        let input = Input::Recorded { event, reads, ledger, load_faults: &load_faults };
        let mut processed =
            self.pipeline.process(state, &mut RecordedWorkspace::default(), input)?;
        let replayed = processed.evaluations.pop().context("the event was not evaluated")?;

        let is_same_host = self.snapshot.host == HOST_VERSION;
        if let Some(detail) =
            describe_difference(&recorded.verdict, &replayed.verdict, is_same_host)
        {
            return Ok(Some(format!("for this {} event, {detail}", recorded.event.kind.name())));
        }
        let required = replayed.action.filter(|&required| recorded.action < Some(required));
        Ok(required.map(|action| {
            format!(
                "the action should have been {action}, \
                 and no recorded approval or resume explains the difference"
            )
        }))
    }
}

fn all_findings(decision: &Decision) -> impl Iterator<Item = &Finding> {
    decision.findings().iter().chain(decision.shadow_findings())
}

/// Describes how two verdicts differ, if they do.
///
/// Fuel is compared only if `is_same_host`, because another version may count it differently.
fn describe_difference(
    recorded: &Verdict,
    replayed: &Verdict,
    is_same_host: bool,
) -> Option<String> {
    if comparable_findings(&recorded.decision) != comparable_findings(&replayed.decision) {
        return Some(format!(
            "the record has {}, but the policies return {}",
            describe_findings(&recorded.decision),
            describe_findings(&replayed.decision)
        ));
    }
    if recorded.decision.notices() != replayed.decision.notices() {
        return Some(format!(
            "the record has {}, but the policies send {}",
            describe_notices(&recorded.decision),
            describe_notices(&replayed.decision)
        ));
    }
    if !is_same_host {
        return None;
    }
    let fuel = |verdict: &Verdict, policy| verdict.costs.get(policy).map(|cost| cost.fuel);
    let mut policies = recorded.costs.keys().chain(replayed.costs.keys());
    let policy = policies.find(|&policy| fuel(recorded, policy) != fuel(replayed, policy))?;
    Some(format!(
        "`{policy}` uses a different amount of fuel than was recorded, \
         so it originally received a different event or state"
    ))
}

/// Returns the enforcing and the shadow findings, without the text of faults.
///
/// The host writes that text, and another version may word it differently.
fn comparable_findings(decision: &Decision) -> [Vec<Finding>; 2] {
    [decision.findings(), decision.shadow_findings()].map(|findings| {
        let mut findings = findings.to_vec();
        for finding in findings.iter_mut().filter(|finding| finding.fault.is_some()) {
            finding.message.clear();
            finding.remedy.clear();
        }
        findings
    })
}

fn describe_findings(decision: &Decision) -> String {
    let descriptions: Vec<_> = all_findings(decision)
        .map(|finding| format!("{} {} ({})", finding.action, finding.name(), finding.message))
        .collect();
    if descriptions.is_empty() { "no findings".to_owned() } else { descriptions.join(", ") }
}

fn describe_notices(decision: &Decision) -> String {
    let describe = |notice: &Notice| format!("the notice {} ({})", notice.name(), notice.message);
    let descriptions: Vec<_> = decision.notices().iter().map(describe).collect();
    if descriptions.is_empty() { "no notices".to_owned() } else { descriptions.join(", ") }
}
