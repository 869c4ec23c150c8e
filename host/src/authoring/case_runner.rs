//! Runs test cases against a compiled policy in the real sandbox.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use fusebox_core::engine::{Cost, Limits, PolicySpec};
use fusebox_core::event::{Finding, Notice};
use fusebox_core::pipeline::{Input, RecordedWorkspace, SessionState};
use fusebox_core::settings::Settings;
use fusebox_core::text::Escaped;

use super::case::Case;
use super::inspect::load_standalone;
use super::starter::write_if_changed;
use crate::config::Home;
use crate::loader::{self, Workload};
use crate::term::{BAD, FAINT, GOOD, STRONG, bytes, count};

pub(crate) struct CaseRunner<'a> {
    spec: PolicySpec,
    home: &'a Home,
    peak: Cost,
    peak_state_bytes: usize,
}

/// The policy's findings, notices and log for one step of a case.
#[derive(Default)]
struct StepResult {
    findings: Vec<Finding>,
    notices: Vec<Notice>,
    log: Vec<String>,
}

impl<'a> CaseRunner<'a> {
    pub(crate) fn new(component: &Path, home: &'a Home) -> anyhow::Result<Self> {
        Ok(Self {
            spec: load_standalone(component, home)?,
            home,
            peak: Cost::default(),
            peak_state_bytes: 0,
        })
    }

    /// Runs the case in a file, prints the result, and returns `true` if the case passed.
    pub(crate) fn run(&mut self, path: &Path, out: &mut impl Write) -> anyhow::Result<bool> {
        let case = Case::read(path)?;
        let results =
            self.run_case(&case).map_err(|error| error.context(path.display().to_string()))?;
        let mut failures = case
            .steps
            .iter()
            .zip(&results)
            .filter(|(step, result)| {
                let mut expected = step.expect.clone();
                expected.sort();
                expected != result.labels()
            })
            .peekable();
        let passed = failures.peek().is_none();
        let (colour, mark) = if passed { (GOOD, "  ok") } else { (BAD, "FAIL") };
        writeln!(
            out,
            "{colour}{mark}{colour:#}  {}  {FAINT}{}{FAINT:#}",
            Escaped(path.display()),
            count(case.steps.len(), "event")
        )?;
        for (step, result) in failures {
            let list = |labels: &[String]| {
                Escaped(if labels.is_empty() { "nothing".to_owned() } else { labels.join(", ") })
            };
            writeln!(
                out,
                "      line {}, {}: expected {}, got {}",
                step.line,
                step.event.kind.name(),
                list(&step.expect),
                list(&result.labels())
            )?;
            let findings = result.findings.iter().map(|finding| &finding.message);
            for message in findings.chain(result.notices.iter().map(|notice| &notice.message)) {
                writeln!(out, "        {}", Escaped(message))?;
            }
            result.log.iter().flat_map(|entry| entry.lines()).try_for_each(|line| {
                writeln!(out, "        {FAINT}log{FAINT:#} {}", Escaped(line))
            })?;
        }
        Ok(passed)
    }

    /// Sets the expected findings of each step to the policy's current findings.
    pub(crate) fn record_expectations(&mut self, case: &mut Case) -> anyhow::Result<()> {
        let results = self.run_case(case)?;
        case.steps.iter_mut().zip(results).for_each(|(step, result)| step.expect = result.labels());
        Ok(())
    }

    pub(crate) fn write_peaks(&self, out: &mut impl Write) -> io::Result<()> {
        let (Cost { fuel, memory_bytes, host_calls, .. }, limits): (_, Limits) =
            (self.peak, self.spec.limits);
        writeln!(out, "\n{STRONG}Peak usage for one event{STRONG:#}")?;
        for (name, used, limit) in [
            ("fuel", fuel.to_string(), limits.fuel.to_string()),
            ("memory", bytes(memory_bytes), bytes(limits.memory_bytes)),
            ("state", bytes(self.peak_state_bytes), bytes(limits.state_bytes)),
            ("host calls", host_calls.to_string(), limits.host_calls.to_string()),
        ] {
            writeln!(out, "  {name:<10} {used:>10} {FAINT}of {limit}{FAINT:#}")?;
        }
        Ok(())
    }

    fn run_case(&mut self, case: &Case) -> anyhow::Result<Vec<StepResult>> {
        let mut spec = self.spec.clone();
        spec.settings = serde_json::to_string(&case.setup.settings)?;
        let pipeline = loader::local(Settings::only(vec![spec]), self.home, Workload::Light)?;
        let workspace = tempfile::tempdir()?;
        case.setup
            .files
            .iter()
            .try_for_each(|(path, text)| write_if_changed(&workspace.path().join(path), text))?;
        let new_session = || {
            let recorded =
                RecordedWorkspace::default().with_readable_files(workspace.path().to_owned());
            (SessionState::default(), recorded)
        };

        let (mut sessions, mut results) = (BTreeMap::new(), Vec::new());
        for step in &case.steps {
            let mut result = StepResult::default();
            let (state, recorded) = sessions.entry(&step.session).or_insert_with(new_session);
            let processed = pipeline.process(state, recorded, Input::Past(step.event.clone()))?;
            for verdict in processed.evaluations.into_iter().map(|evaluation| evaluation.verdict) {
                result.findings.extend_from_slice(verdict.decision.findings());
                result.notices.extend_from_slice(verdict.decision.notices());
                result.log.extend(verdict.logs.into_values().flatten());
                verdict.costs.values().for_each(|cost| self.peak = self.peak.max_each(*cost));
            }
            self.peak_state_bytes = state
                .policies
                .values()
                .fold(self.peak_state_bytes, |peak, policy| peak.max(policy.state.len()));
            results.push(result);
        }
        Ok(results)
    }
}

impl StepResult {
    /// Returns the findings and notices in the form of a step's `expect` list, sorted.
    fn labels(&self) -> Vec<String> {
        let mut labels: Vec<_> = self
            .findings
            .iter()
            .map(|finding| format!("{} {}", finding.action, finding.rule))
            .chain(self.notices.iter().map(|notice| format!("notice {}", notice.rule)))
            .collect();
        labels.sort();
        labels
    }
}
