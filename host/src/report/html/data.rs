//! The data of one session on the page. `scripts/data.d.ts` declares the same shape for the script.

use fusebox_core::event::Action;
use fusebox_core::pipeline::Evaluation;
use serde::Serialize;

use crate::admin::Admin;
use crate::replay::{AfterHalt, ReplaySummary};
use crate::report::session::{ReportBuilder, SessionReport};
use crate::report::timeline::Timeline;
use crate::store::{ConfigSnapshot, SessionRecord};

#[derive(Serialize)]
pub(crate) struct SessionPage {
    name: String,
    agent: String,
    tool_calls: u64,
    tokens: u64,
    cost_usd: Option<f64>,
    cost_is_estimate: bool,
    is_replay: bool,
    /// Set only for a replay that halted, as is `after_halt`.
    halted_at: Option<u64>,
    after_halt: Option<AfterHalt>,
    /// For a replay, this describes only the first halt, if there is one.
    report: Option<SessionReport>,
    /// The reason why some of the session's work was not evaluated.
    unverified: Option<String>,
    pub(crate) timeline: Timeline,
}

impl SessionPage {
    pub(crate) fn from_session(admin: &Admin, session: &SessionRecord) -> anyhow::Result<Self> {
        let (report, timeline) = SessionReport::load_with_timeline(admin, session)?;
        Ok(Self {
            name: report.session.clone(),
            agent: report.agent.clone(),
            tool_calls: report.tool_calls,
            tokens: report.tokens.total(),
            cost_usd: report.cost_usd,
            cost_is_estimate: report.cost_is_estimate,
            is_replay: false,
            halted_at: None,
            after_halt: None,
            unverified: report.unverified_reason().map(str::to_owned),
            report: Some(report),
            timeline,
        })
    }
}

#[derive(Default)]
pub(crate) struct ReplayPageBuilder {
    builder: ReportBuilder,
    first_halt: Option<SessionReport>,
}

impl ReplayPageBuilder {
    pub(crate) fn record(&mut self, evaluation: &Evaluation, snapshot: &ConfigSnapshot) {
        self.builder.timeline.get_or_insert_default();
        self.builder.record(evaluation);
        if self.first_halt.is_none() && evaluation.decision.action() == Some(Action::Halt) {
            let findings = evaluation.decision.findings_with(Action::Halt).cloned().collect();
            self.first_halt = Some(self.builder.report_halt(findings, snapshot));
        }
    }

    pub(crate) fn finish(self, summary: ReplaySummary) -> SessionPage {
        SessionPage {
            name: summary.source,
            agent: summary.agent,
            tool_calls: summary.tool_calls,
            tokens: summary.tokens.total(),
            cost_usd: summary.cost_usd,
            cost_is_estimate: summary.cost_is_estimate,
            is_replay: true,
            halted_at: summary.halted_at,
            after_halt: summary.after_halt,
            report: self.first_halt,
            unverified: None,
            timeline: self.builder.timeline.unwrap_or_default(),
        }
    }
}
