//! Runs a session's recorded events through the recorded components.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::{Breach, Evidence, Outcome, Problem};
use crate::config::{Home, builtin};
use crate::engine::{Engine, Memories, Sandbox, Verdict, Wasm, Workload, Workspace, sha256};
use crate::event::{Decision, FaultKind, Finding};
use crate::journal::Chain;
use crate::session::{Control, HOST, Halt, Judges, Record};

pub(super) struct Court<'a> {
    evidence: &'a dyn Evidence,
    sandbox: Arc<Sandbox>,
    /// By the digest of their configuration.
    benches: HashMap<String, Rc<Bench>>,
}

struct Bench {
    judges: Judges,
    engine: Engine,
}

/// What is wrong with a configuration or a component that a record names.
type Flaw = (Problem, String);

impl<'a> Court<'a> {
    pub(super) fn new(evidence: &'a dyn Evidence, home: &Home) -> anyhow::Result<Self> {
        Ok(Self {
            evidence,
            sandbox: Sandbox::new(&home.cache, Workload::Heavy { threads: 1 })?,
            benches: HashMap::new(),
        })
    }

    pub(super) fn retry(
        &mut self,
        chain: &Chain,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Option<Breach>> {
        let (mut bench, mut memories, mut control) = (None, Memories::new(), Control::default());
        for (number, body) in (1..).zip(&chain.records) {
            let breach =
                |(problem, detail): Flaw| Ok(Some(Breach::at(chain, number, problem, detail)));
            match (serde_json::from_slice(body), &bench) {
                (Err(error), _) => {
                    return breach((Problem::Edited, format!("it can't be read ({error})")));
                }
                (Ok(Record::Configuration { digest }), _) => match self.bench(&digest, outcome)? {
                    Ok(seated) => bench = Some(seated),
                    Err(flaw) => return breach(flaw),
                },
                (Ok(Record::Decision { .. }), None) => {
                    return breach((
                        Problem::DecidedOtherwise,
                        "no configuration comes before it".to_owned(),
                    ));
                }
                (Ok(Record::Decision { .. }), Some(bench)) if bench.judges.server.is_some() => {
                    outcome.decided_by_server += 1
                }
                (Ok(Record::Decision { event, decision, action, costs, reads }), Some(bench)) => {
                    // Whether compiled code could be loaded depended on the machine, so that is taken as recorded.
                    let absent = findings(&decision)
                        .filter(|finding| finding.fault == Some(FaultKind::Load));
                    let absent: Vec<_> = absent.map(|finding| finding.policy.as_str()).collect();
                    let again = bench.engine.decide_without(
                        &absent,
                        &mut memories,
                        &event,
                        Workspace::Recorded(&reads),
                    );
                    let then = Verdict { decision, costs, ..Verdict::default() };
                    if let Some(detail) = difference(&then, &again, bench.judges.host == HOST) {
                        return breach((
                            Problem::DecidedOtherwise,
                            format!("on this {}, {detail}", event.kind.name()),
                        ));
                    }
                    let reviewed = control.review(&event, again.decision, bench.judges.halt_ends);
                    if let Some(due) =
                        control.action_for(&reviewed).filter(|&due| action < Some(due))
                    {
                        let detail =
                            format!("the action had to be {due}, and nothing on record lifts that");
                        return breach((Problem::DecidedOtherwise, detail));
                    }
                    outcome.decisions += 1;
                }
                (Ok(record), _) => follow_intervention(&mut control, record),
            }
        }
        Ok(None)
    }

    fn bench(
        &mut self,
        digest: &str,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Result<Rc<Bench>, Flaw>> {
        if let Some(bench) = self.benches.get(digest) {
            return Ok(Ok(Rc::clone(bench)));
        }
        let judges: Judges = match self.exhibit("its configuration", digest, outcome)? {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(flaw) => return Ok(Err(flaw)),
        };
        let mut specs = Vec::new();
        for (name, judge) in &judges.policies {
            match self.exhibit(&format!("the component of `{name}`"), &judge.sha256, outcome)? {
                Ok(bytes) => specs.push(judge.spec(name, builtin::recognise(Wasm::new(bytes)))),
                Err(flaw) => return Ok(Err(flaw)),
            }
        }
        let bench = Rc::new(Bench { engine: Engine::load(&self.sandbox, &specs)?, judges });
        bench.engine.policies().iter().try_for_each(crate::engine::Policy::compile)?;
        self.benches.insert(digest.to_owned(), Rc::clone(&bench));
        Ok(Ok(bench))
    }

    fn exhibit(
        &self,
        what: &str,
        digest: &str,
        outcome: &mut Outcome,
    ) -> anyhow::Result<Result<Vec<u8>, Flaw>> {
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

fn follow_intervention(control: &mut Control, record: Record) {
    match record {
        Record::Stop { .. } | Record::Halt { .. } => control.halt = Some(Halt::stopped()),
        Record::Resume { .. } => control.halt = None,
        Record::Approval { findings, .. } => {
            for finding in &findings {
                control.grant(finding);
            }
        }
        _ => {}
    }
}

fn findings(decision: &Decision) -> impl Iterator<Item = &Finding> {
    decision.findings().iter().chain(decision.shadow_findings())
}

/// Another version of the host may word a fault otherwise, and count fuel otherwise.
fn difference(then: &Verdict, again: &Verdict, is_same_host: bool) -> Option<String> {
    let gist = |decision: &Decision| {
        let plain = |finding: &Finding| match finding.fault {
            Some(_) => Finding { message: String::new(), remedy: String::new(), ..finding.clone() },
            None => finding.clone(),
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
