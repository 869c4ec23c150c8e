//! Runs the examples that declared rules carry in `must_match` and `must_not_match`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, ensure};
use fusebox_core::engine::{Mode, Policy, PolicySpec};
use fusebox_core::event::{Event, Kind, Outcome, SessionContext, SessionStart};
use fusebox_core::pipeline::{Input, Pipeline, RecordedWorkspace, SessionState};
use fusebox_core::settings::Settings;
use fusebox_core::text::Escaped;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::Home;
use crate::loader::{self, Workload};
use crate::term::{BAD, FAINT, GOOD, count};

/// Examples run in an imaginary workspace, so that they give the same result on every machine.
const WORKSPACE: &str = "/project";

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeclaredRule {
    times: Option<usize>,
    must_match: Vec<Value>,
    must_not_match: Vec<Value>,
}

/// A call in its context. A text stands for a table with only `command`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Example {
    command: Option<String>,
    tool: Option<String>,
    input: serde_json::Map<String, Value>,
    output: String,
    /// The calls that succeeded before this one.
    after: Vec<Value>,
    agent: String,
    user: Option<String>,
    machine: Option<String>,
    remote: Option<String>,
    branch: Option<String>,
    attended: Option<bool>,
    parent: Option<String>,
    labels: BTreeMap<String, String>,
}

/// The number of rules that have examples, and of those that failed.
#[derive(Default)]
pub(crate) struct ExampleTotals {
    pub(crate) rules: usize,
    pub(crate) failed: usize,
}

/// Runs the examples of every rule in a configuration, and prints the results.
pub(crate) fn run(
    settings: Settings,
    home: &Home,
    out: &mut impl Write,
) -> anyhow::Result<ExampleTotals> {
    let (loaded, mut totals) =
        (loader::local(settings, home, Workload::Light)?, ExampleTotals::default());
    let policies =
        loaded.loaded_policies().iter().filter(|policy| policy.description().name == "rules");
    for spec in policies.map(Policy::spec) {
        let mut enforced = PolicySpec::clone(spec);
        enforced.mode = Mode::Enforce;
        let pipeline = loader::local(Settings::only(vec![enforced]), home, Workload::Light)?;
        for (name, rule) in serde_json::from_str::<BTreeMap<String, DeclaredRule>>(&spec.settings)?
        {
            let title = format!("{}/{name}", spec.name);
            let examples = rule.must_match.len() + rule.must_not_match.len();
            if examples == 0 {
                continue;
            }
            let failures =
                rule.failures(&name, &pipeline).with_context(|| format!("in the rule {title}"))?;
            let (colour, mark) = if failures.is_empty() { (GOOD, "  ok") } else { (BAD, "FAIL") };
            writeln!(
                out,
                "{colour}{mark}{colour:#}  {}  {FAINT}{}{FAINT:#}",
                Escaped(&title),
                count(examples, "example")
            )?;
            failures.iter().try_for_each(|failure| writeln!(out, "      {}", Escaped(failure)))?;
            totals.rules += 1;
            totals.failed += usize::from(!failures.is_empty());
        }
    }
    Ok(totals)
}

impl DeclaredRule {
    fn failures(&self, name: &str, pipeline: &Pipeline) -> anyhow::Result<Vec<String>> {
        let mut failures = Vec::new();
        for (examples, expected, problem) in
            [(&self.must_match, true, "does not match"), (&self.must_not_match, false, "matches")]
        {
            for example in examples {
                let matches = Example::parse(example)
                    .and_then(|parsed| parsed.matches(name, self.times.unwrap_or(1), pipeline));
                let matches =
                    matches.with_context(|| format!("cannot run the example {example}"))?;
                failures.extend((matches != expected).then(|| format!("it {problem} {example}")));
            }
        }
        Ok(failures)
    }
}

impl Example {
    fn parse(value: &Value) -> anyhow::Result<Self> {
        let table = if value.is_string() { &json!({ "command": value }) } else { value };
        let example = Self::deserialize(table)?;
        ensure!(
            example.command.is_some() != example.tool.is_some(),
            "expected either `command` or `tool`"
        );
        Ok(example)
    }

    /// Makes the call `times` times in a new session, and returns whether the rule reports it.
    fn matches(&self, rule: &str, times: usize, pipeline: &Pipeline) -> anyhow::Result<bool> {
        let (mut state, mut workspace) = (SessionState::default(), RecordedWorkspace::default());
        let mut is_reported = |event| -> anyhow::Result<bool> {
            let processed = pipeline.process(&mut state, &mut workspace, Input::Past(event))?;
            let verdicts = processed.evaluations.iter().map(|evaluation| &evaluation.verdict);
            let findings: Vec<_> =
                verdicts.flat_map(|verdict| verdict.decision.findings()).collect();
            if let Some(fault) = findings.iter().find(|finding| finding.fault.is_some()) {
                anyhow::bail!("{}", fault.message);
            }
            Ok(findings.iter().any(|finding| finding.rule == rule))
        };
        is_reported(self.session_start())?;
        let earlier = self.after.iter().map(Self::parse).collect::<anyhow::Result<Vec<_>>>()?;
        let mut matches = false;
        for (number, call) in earlier.iter().chain(std::iter::repeat_n(self, times)).enumerate() {
            let id = number.to_string();
            let event = match &call.command {
                Some(command) => Event::shell(&id, command),
                None => Event::tool_call(
                    &id,
                    call.tool.clone().unwrap_or_default(),
                    call.input.clone().into(),
                ),
            };
            matches = is_reported(event)?
                | is_reported(Event::tool_result(id, Outcome::Succeeded, &call.output))?;
        }
        Ok(matches)
    }

    fn session_start(&self) -> Event {
        let mut context = SessionContext::default();
        (context.user, context.machine) = (self.user.clone(), self.machine.clone());
        (context.remote, context.branch) = (self.remote.clone(), self.branch.clone());
        (context.parent, context.labels) = (self.parent.clone(), self.labels.clone());
        context.unattended = self.attended == Some(false);
        let start = SessionStart::new(&self.agent, Some(WORKSPACE.to_owned()));
        Event::from(Kind::SessionStart(start)).with_context(context)
    }
}
