//! Loads a session's report from the journal.

use fusebox_core::engine::Verdict;
use fusebox_core::pipeline::{Evaluation, HaltCause};

use super::builder::ReportBuilder;
use super::model::{SessionOutcome, SessionReport};
use crate::admin::Admin;
use crate::replay::changed_tests;
use crate::report::round_prompt::RoundPrompt;
use crate::store::{ConfigSnapshot, Record, SessionRecord};
use crate::workspace::return_point;

impl SessionReport {
    /// Builds a report from the session's records alone, and passes each decision to
    /// `on_evaluation`. The report has no information about tests, and no restart prompt.
    pub(crate) fn from_records(
        admin: &Admin,
        session: &SessionRecord,
        on_evaluation: &mut dyn FnMut(&Evaluation),
    ) -> anyhow::Result<Self> {
        let mut builder = ReportBuilder::default();
        admin.journal.read_records(session.id, |record| match record {
            Record::Decision { event, decision, action, costs, .. } => {
                let mut verdict = Verdict::default();
                (verdict.decision, verdict.costs) = (decision, costs);
                let evaluation = Evaluation::recorded(event, verdict, action);
                builder.record(&evaluation);
                on_evaluation(&evaluation);
            }
            Record::Approval { findings, .. } => builder.record_approval(&findings),
            Record::Resume { .. } => builder.record_resume(),
            _ => {}
        })?;
        Ok(builder.finish(session, admin.halt_of(session)?))
    }

    /// Builds the full report. This adds the changed tests and the restart prompt to
    /// [`Self::from_records`], because both depend on the session's policies.
    pub(crate) fn load(
        admin: &Admin,
        session: &SessionRecord,
        on_evaluation: &mut dyn FnMut(&Evaluation),
    ) -> anyhow::Result<Self> {
        let mut report = Self::from_records(admin, session, on_evaluation)?;
        let snapshot: Option<ConfigSnapshot> =
            admin.journal.configuration(&session.state.configuration)?;
        if session.state.pipeline.tracker().reports_changes {
            report.tests_changed =
                changed_tests(report.changes.values(), snapshot.as_ref(), &admin.home)?;
            let compared = report.verification.iter().flat_map(|found| &found.test_changes);
            report.tests_changed.extend(compared.map(|change| change.path.short().to_owned()));
            report.tests_changed.sort();
            report.tests_changed.dedup();
            let is_untouched = report.tests_changed.is_empty();
            report.tests_untouched =
                (!is_untouched || report.unverified.is_none()).then_some(is_untouched);
        }
        if report.outcome == SessionOutcome::Halted {
            report.checkpoint = return_point(&admin.journal, session);
        }
        if report.outcome != SessionOutcome::Passed {
            report.restart_prompt = Some(report.build_restart_prompt(snapshot.as_ref()));
        }
        Ok(report)
    }

    fn build_restart_prompt(&self, snapshot: Option<&ConfigSnapshot>) -> String {
        let is_policy_halt = self.halt_cause == Some(HaltCause::Policy);
        let mut reasons = if is_policy_halt { self.halt.clone() } else { Vec::new() };
        // A halt's remedy tells the agent to stop, which is the wrong advice for a fresh start.
        for finding in &mut reasons {
            "Take another approach.".clone_into(&mut finding.remedy);
        }
        RoundPrompt { remedies: &reasons, ..self.round_prompt(snapshot) }.to_string()
    }
}
