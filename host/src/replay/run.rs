//! Feeds a recording to the pipeline.

use std::collections::VecDeque;
use std::sync::Arc;

use fusebox_core::event::{Action, Event, Kind};
use fusebox_core::ledger::Ledger;
use fusebox_core::pipeline::{
    Evaluation, Input, Intervention, Pipeline, RecordedWorkspace, SessionState,
};
use jiff::Timestamp;

use super::recordings::Recording;
use super::summary::{ReplayCollector, ReplaySummary};
use crate::agents::transcript::SessionReader;
use crate::journal::Journal;
use crate::store::Record;

/// A transcript can start with a few events that have no time.
const MAX_LOOKAHEAD: usize = 8;

/// Replays a session to its end, even if a policy halts it earlier.
pub(crate) fn replay(
    pipeline: &Pipeline,
    recording: &Recording,
    ledger: &Arc<Ledger>,
    on_evaluation: &mut dyn FnMut(&Evaluation),
) -> anyhow::Result<ReplaySummary> {
    let mut replay = Replay::open(pipeline, recording, ledger)?;
    while let Some(evaluations) = replay.step()? {
        evaluations.iter().for_each(&mut *on_evaluation);
    }
    Ok(replay.finish())
}

/// A replay that can be advanced one event at a time.
pub(super) struct Replay<'a> {
    pipeline: &'a Pipeline,
    recording: &'a Recording,
    state: SessionState,
    workspace: RecordedWorkspace,
    collector: ReplayCollector,
    reader: Option<SessionReader>,
    /// The steps that have been read, and not taken yet.
    steps: VecDeque<Step>,
    time: Option<Timestamp>,
}

enum Step {
    Transcript(Event),
    /// A journal has the facts, approvals and stops that the session had when it ran.
    Journal(Record),
}

impl Step {
    fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Transcript(event) => event.time,
            Self::Journal(Record::Decision { event, .. }) => event.time,
            Self::Journal(_) => None,
        }
    }
}

impl<'a> Replay<'a> {
    pub(super) fn open(
        pipeline: &'a Pipeline,
        recording: &'a Recording,
        ledger: &Arc<Ledger>,
    ) -> anyhow::Result<Self> {
        let (mut state, mut steps) = (SessionState::default(), VecDeque::new());
        state.ledger = Some(Arc::clone(ledger));
        let reader = match recording {
            Recording::Transcript(files) => Some(SessionReader::open(files)?),
            Recording::Journalled(directory, session) => {
                let add = |record| steps.push_back(Step::Journal(record));
                Journal::open(directory)?.read_records(session.id, add)?;
                None
            }
        };
        let workspace = RecordedWorkspace::default()
            .with_assumed_checkpoints(pipeline.settings().checkpoints.clone());
        let collector = ReplayCollector::default();
        Ok(Self { pipeline, recording, state, workspace, collector, reader, steps, time: None })
    }

    /// Returns the time of the next step, which never goes backwards.
    pub(super) fn next_time(&mut self) -> anyhow::Result<Option<Timestamp>> {
        while self.steps.len() < MAX_LOOKAHEAD
            && self.steps.iter().all(|step| step.time().is_none())
            && self.read()?
        {}
        self.time = self.time.max(self.steps.iter().take(MAX_LOOKAHEAD).find_map(Step::time));
        Ok(self.time)
    }

    /// Takes the next step, and returns its evaluations. Returns `None` at the end.
    pub(super) fn step(&mut self) -> anyhow::Result<Option<Vec<Evaluation>>> {
        if self.steps.is_empty() {
            self.read()?;
        }
        let evaluations = match self.steps.pop_front() {
            None => return Ok(None),
            Some(Step::Transcript(event)) => {
                let evaluations = self.process(Input::Past(event))?;
                for evaluation in &evaluations {
                    self.assume_approved(evaluation);
                }
                evaluations
            }
            Some(Step::Journal(Record::Decision { event, reads, .. })) => {
                self.process(Input::Recorded {
                    event,
                    reads: &reads,
                    ledger: None,
                    load_faults: &[],
                })?
            }
            Some(Step::Journal(record)) => {
                if let Some(intervention) = record.intervention() {
                    self.state.apply(intervention);
                }
                Vec::new()
            }
        };
        Ok(Some(evaluations))
    }

    pub(super) fn finish(self) -> ReplaySummary {
        let mut summary = self.collector.finish(self.state.usage());
        summary.source = self.recording.name();
        let Some(reader) = self.reader else {
            return ReplaySummary { format: "journal", ..summary };
        };
        let format = reader.format();
        if summary.agent.is_empty() {
            format.clone_into(&mut summary.agent);
        }
        ReplaySummary { format, warnings: reader.into_warnings(), ..summary }
    }

    /// Reads one more event of a transcript, and returns `false` if there is none.
    fn read(&mut self) -> anyhow::Result<bool> {
        let event = self.reader.as_mut().map(SessionReader::next_event).transpose()?.flatten();
        Ok(event.map(|event| self.steps.push_back(Step::Transcript(event))).is_some())
    }

    /// The call ran in the recording, so the user would have approved a question about it.
    fn assume_approved(&mut self, Evaluation { event, decision, .. }: &Evaluation) {
        if matches!(event.kind, Kind::ToolCall(_)) && decision.action() == Some(Action::Ask) {
            let asked = decision.findings_with(Action::Ask);
            let questions = asked.filter(|finding| finding.fault.is_none()).cloned().collect();
            self.state.apply(Intervention::ApprovedInClient(questions));
        }
    }

    fn process(&mut self, input: Input<'_>) -> anyhow::Result<Vec<Evaluation>> {
        let processed = self.pipeline.process(&mut self.state, &mut self.workspace, input)?;
        for evaluation in &processed.evaluations {
            self.collector.record(evaluation, self.state.usage().tool_calls());
        }
        Ok(processed.evaluations)
    }
}
