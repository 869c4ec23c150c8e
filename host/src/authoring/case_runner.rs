//! Runs cases against a compiled policy, in the real sandbox.

use std::io::{self, Write};
use std::path::Path;

use fusebox_core::engine::{Cost, Limits, PolicySpec};
use fusebox_core::event::Finding;
use fusebox_core::pipeline::{Input, RecordedWorkspace, SessionState};
use fusebox_core::settings::Settings;
use fusebox_core::text::Escaped;

use super::case::Case;
use super::inspect::load_standalone;
use super::starter::write_if_changed;
use crate::config::Home;
use crate::loader;
use crate::loader::Workload;
use crate::term::{BAD, FAINT, GOOD, STRONG, bytes, count};

pub(crate) struct CaseRunner<'a> {
    spec: PolicySpec,
    home: &'a Home,
    peak: Cost,
    peak_state_bytes: usize,
}

/// What the policy made of one row of a case.
#[derive(Default)]
struct Response {
    findings: Vec<Finding>,
    log: Vec<String>,
}

impl<'a> CaseRunner<'a> {
    pub(crate) fn of(component: &Path, home: &'a Home) -> anyhow::Result<Self> {
        Ok(Self {
            spec: load_standalone(component, home)?,
            home,
            peak: Cost::default(),
            peak_state_bytes: 0,
        })
    }

    /// Returns whether it passed.
    pub(crate) fn run(&mut self, path: &Path, out: &mut impl Write) -> anyhow::Result<bool> {
        let case = Case::read(path)?;
        let responses =
            self.run_case(&case).map_err(|error| error.context(path.display().to_string()))?;
        let mut failures = case
            .steps
            .iter()
            .zip(&responses)
            .filter(|(step, response)| {
                let mut expected = step.expect.clone();
                expected.sort();
                expected != response.verdicts()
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
        for (step, response) in failures {
            let list = |verdicts: &[String]| {
                Escaped(if verdicts.is_empty() {
                    "nothing".to_owned()
                } else {
                    verdicts.join(", ")
                })
            };
            writeln!(
                out,
                "      line {}, {}: expected {}, got {}",
                step.line,
                step.event.kind.name(),
                list(&step.expect),
                list(&response.verdicts())
            )?;
            response
                .findings
                .iter()
                .try_for_each(|finding| writeln!(out, "        {}", Escaped(&finding.message)))?;
            response.log.iter().flat_map(|entry| entry.lines()).try_for_each(|line| {
                writeln!(out, "        {FAINT}log{FAINT:#} {}", Escaped(line))
            })?;
        }
        Ok(passed)
    }

    /// Makes a case expect what the policy says today.
    pub(crate) fn record(&mut self, case: &mut Case) -> anyhow::Result<()> {
        let responses = self.run_case(case)?;
        case.steps
            .iter_mut()
            .zip(responses)
            .for_each(|(step, response)| step.expect = response.verdicts());
        Ok(())
    }

    pub(crate) fn write_peaks(&self, out: &mut impl Write) -> io::Result<()> {
        let (Cost { fuel, memory_bytes, host_calls, .. }, limits): (_, Limits) =
            (self.peak, self.spec.limits);
        writeln!(out, "\n{STRONG}The most on one event{STRONG:#}")?;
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

    fn run_case(&mut self, case: &Case) -> anyhow::Result<Vec<Response>> {
        let mut spec = self.spec.clone();
        spec.settings = serde_json::to_string(&case.setting.settings)?;
        let pipeline = loader::local(Settings::only(vec![spec]), self.home, Workload::Light)?;
        let workspace = tempfile::tempdir()?;
        case.setting
            .files
            .iter()
            .try_for_each(|(path, text)| write_if_changed(&workspace.path().join(path), text))?;
        let mut state = SessionState::default();
        let mut recorded =
            RecordedWorkspace::default().with_readable_files(workspace.path().to_owned());

        let mut responses = Vec::new();
        for step in &case.steps {
            let mut response = Response::default();
            let processed =
                pipeline.process(&mut state, &mut recorded, Input::Past(step.event.clone()))?;
            for verdict in processed.evaluations.into_iter().map(|evaluation| evaluation.verdict) {
                response.findings.extend_from_slice(verdict.decision.findings());
                response.log.extend(verdict.logs.into_values().flatten());
                verdict.costs.values().for_each(|cost| self.peak = self.peak.most(*cost));
            }
            self.peak_state_bytes = state
                .policies
                .values()
                .fold(self.peak_state_bytes, |peak, memory| peak.max(memory.state.len()));
            responses.push(response);
        }
        Ok(responses)
    }
}

impl Response {
    fn verdicts(&self) -> Vec<String> {
        let mut verdicts: Vec<_> = self
            .findings
            .iter()
            .map(|finding| format!("{} {}", finding.action, finding.rule))
            .collect();
        verdicts.sort();
        verdicts
    }
}
