//! Feeds a recording to the pipeline.

use fusebox_core::event::{Action, Kind};
use fusebox_core::pipeline::{
    Evaluation, Input, Intervention, Pipeline, RecordedWorkspace, SessionState,
};

use super::recordings::Recording;
use super::summary::{ReplayCollector, ReplaySummary};
use crate::agents::transcript::{SessionFiles, SessionReader};
use crate::journal::Journal;
use crate::store::{Record, SessionRecord};

/// Replays a session to its end, even if a policy halts it earlier.
pub(crate) fn replay(
    pipeline: &Pipeline,
    recording: &Recording,
    on_evaluation: &mut dyn FnMut(&Evaluation),
) -> anyhow::Result<ReplaySummary> {
    let replayer = Replayer {
        pipeline,
        state: SessionState::default(),
        workspace: RecordedWorkspace::default()
            .with_assumed_checkpoints(pipeline.settings().checkpoints.clone()),
        collector: ReplayCollector::default(),
        on_evaluation,
    };
    match recording {
        Recording::Transcript(files) => replayer.replay_transcript(files),
        Recording::Journalled(directory, session) => {
            replayer.replay_journal(&Journal::open(directory)?, session)
        }
    }
}

struct Replayer<'a> {
    pipeline: &'a Pipeline,
    state: SessionState,
    workspace: RecordedWorkspace,
    collector: ReplayCollector,
    on_evaluation: &'a mut dyn FnMut(&Evaluation),
}

impl Replayer<'_> {
    fn replay_transcript(mut self, files: &SessionFiles) -> anyhow::Result<ReplaySummary> {
        let mut reader = SessionReader::open(files)?;
        let format = reader.format().as_str();
        while let Some(event) = reader.next_event()? {
            // The call ran in the recording, so the user would have approved a question about it.
            for evaluation in self.process(Input::Past(event))? {
                if matches!(evaluation.event.kind, Kind::ToolCall(_))
                    && evaluation.decision.action() == Some(Action::Ask)
                {
                    let asked = evaluation.decision.findings_with(Action::Ask);
                    let questions =
                        asked.filter(|finding| finding.fault.is_none()).cloned().collect();
                    self.state.apply(Intervention::ApprovedInClient(questions));
                }
            }
        }
        let mut summary = self.collector.finish(self.state.usage());
        if summary.agent.is_empty() {
            format.clone_into(&mut summary.agent);
        }
        let source = files.main.display().to_string();
        Ok(ReplaySummary { source, format, warnings: reader.into_warnings(), ..summary })
    }

    /// Replays a session with the facts, approvals and stops that it had when it ran.
    fn replay_journal(
        mut self,
        journal: &Journal,
        session: &SessionRecord,
    ) -> anyhow::Result<ReplaySummary> {
        let mut outcome = Ok(());
        journal.read_records(session.id, |record: Record| {
            if let Some(intervention) = record.intervention() {
                self.state.apply(intervention);
            } else if let (Record::Decision { event, reads, .. }, Ok(())) = (record, &outcome) {
                outcome = self
                    .process(Input::Recorded { event, reads: &reads, load_faults: &[] })
                    .map(drop);
            }
        })?;
        outcome?;
        let summary = self.collector.finish(self.state.usage());
        Ok(ReplaySummary { source: session.key.name.clone(), format: "journal", ..summary })
    }

    fn process(&mut self, input: Input<'_>) -> anyhow::Result<Vec<Evaluation>> {
        let processed = self.pipeline.process(&mut self.state, &mut self.workspace, input)?;
        for evaluation in &processed.evaluations {
            (self.on_evaluation)(evaluation);
            self.collector.record(evaluation, self.state.usage().tool_calls());
        }
        Ok(processed.evaluations)
    }
}
