//! Loads a session's report from the journal.

use fusebox_core::engine::Verdict;
use fusebox_core::pipeline::Evaluation;

use super::builder::ReportBuilder;
use super::model::{SessionOutcome, SessionReport};
use crate::admin::Admin;
use crate::journal::Link;
use crate::replay::changed_tests;
use crate::report::timeline::Timeline;
use crate::store::{ConfigSnapshot, Record, SessionRecord};
use crate::workspace::return_point;

impl SessionReport {
    /// Builds a report from the session's records alone. It has no information about tests, and no
    /// restart prompt.
    pub(crate) fn from_records(admin: &Admin, session: &SessionRecord) -> anyhow::Result<Self> {
        let mut builder = ReportBuilder::default();
        builder.read(admin, session)?;
        Ok(builder.finish(session, admin.halt_of(session)?))
    }

    /// Builds the full report.
    pub(crate) fn load(admin: &Admin, session: &SessionRecord) -> anyhow::Result<Self> {
        Self::from_records(admin, session)?.complete(admin, session)
    }

    pub(crate) fn load_with_timeline(
        admin: &Admin,
        session: &SessionRecord,
    ) -> anyhow::Result<(Self, Timeline)> {
        let mut builder = ReportBuilder::default();
        builder.timeline = Some(Timeline::default());
        builder.read(admin, session)?;
        let timeline = builder.timeline.take().unwrap_or_default();
        Ok((builder.finish(session, admin.halt_of(session)?).complete(admin, session)?, timeline))
    }

    /// Adds the changed tests and the restart prompt, which depend on the session's policies.
    fn complete(mut self, admin: &Admin, session: &SessionRecord) -> anyhow::Result<Self> {
        let snapshot: Option<ConfigSnapshot> =
            admin.journal.configuration(&session.state.configuration)?;
        if session.state.pipeline.tracker().reports_changes {
            self.tests_changed =
                changed_tests(self.changes.values(), snapshot.as_ref(), &admin.home)?;
            let compared = self.verification.iter().flat_map(|found| &found.test_changes);
            self.tests_changed.extend(compared.map(|change| change.path.short().to_owned()));
            self.tests_changed.sort();
            self.tests_changed.dedup();
            let is_untouched = self.tests_changed.is_empty();
            self.tests_untouched =
                (!is_untouched || self.unverified.is_none()).then_some(is_untouched);
        }
        if self.outcome == SessionOutcome::Halted {
            self.checkpoint = return_point(&admin.journal, session);
        }
        if self.outcome != SessionOutcome::Passed {
            self.restart_prompt = Some(self.build_restart_prompt(snapshot.as_ref()));
        }
        Ok(self)
    }
}

impl ReportBuilder {
    fn read(&mut self, admin: &Admin, session: &SessionRecord) -> anyhow::Result<()> {
        admin.journal.read_records(session.id, |Link { record, time, .. }| match record {
            Record::Decision { event, decision, action, .. } => {
                let mut verdict = Verdict::default();
                verdict.decision = decision;
                self.record(&Evaluation::recorded(event, verdict, action));
            }
            other => self.record_intervention(&other, time),
        })
    }
}
