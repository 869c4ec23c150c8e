//! Reads the files of one session as one stream, in order of time.

use fusebox_core::event::{Event, Kind};
use jiff::Timestamp;

use super::copies::{CopyFilter, RowOwners};
use super::error::ReadError;
use super::file::TranscriptFile;
use super::session_files::{SessionFiles, SubagentFile};

/// Merges the events of a main agent with those of its subagents.
pub(crate) struct SessionReader {
    /// The main agent's file is first, so its event is chosen when two times are equal.
    open: Vec<EventStream>,
    /// The subagents that have not started yet, with the earliest last. They are opened only when
    /// needed, because there may be too many to keep open.
    waiting: Vec<SubagentFile>,
    format: &'static str,
    warnings: Vec<String>,
    owners: RowOwners,
}

struct EventStream {
    transcript: TranscriptFile,
    subagent: Option<String>,
    /// The time that is used for an event without one.
    last_time: Option<Timestamp>,
}

impl SessionReader {
    pub(crate) fn open(files: &SessionFiles) -> Result<Self, ReadError> {
        // The subagents are numbered from zero, in the order of `waiting`.
        let main_number = files.subagents.len();
        let mut owners = RowOwners::default();
        for (path, number) in files.ancestors.iter().zip(main_number + 1..) {
            TranscriptFile::open(path)?.claim_rows(CopyFilter::new(number), &mut owners)?;
        }
        // A subagent's copy of a row can be read before the original, so the originals come first.
        if files.subagents.iter().any(|file| file.may_have_copies) {
            let filter = CopyFilter::new(main_number);
            TranscriptFile::open(&files.main)?.claim_rows(filter, &mut owners)?;
        }
        let mut transcript = TranscriptFile::open(&files.main)?;
        transcript.copies = (!files.ancestors.is_empty()).then(|| CopyFilter::new(main_number));
        let mut waiting = files.subagents.clone();
        waiting.sort_by_key(|file| std::cmp::Reverse(file.start));
        let format = transcript.header.format.name();
        Ok(Self {
            open: vec![EventStream { transcript, subagent: None, last_time: None }],
            waiting,
            format,
            warnings: Vec::new(),
            owners,
        })
    }

    pub(crate) fn format(&self) -> &'static str {
        self.format
    }

    pub(crate) fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    pub(crate) fn next_event(&mut self) -> Result<Option<Event>, ReadError> {
        loop {
            let earliest = self.earliest()?;
            // The session's first event names the workspace, so nothing may come before it.
            let is_due = |file: &mut SubagentFile| {
                earliest.is_none_or(|(time, _)| time.is_some() && file.start < time)
            };
            if let Some(file) = self.waiting.pop_if(is_due) {
                let mut transcript = TranscriptFile::open(&file.path)?;
                transcript.copies =
                    file.may_have_copies.then(|| CopyFilter::new(self.waiting.len()));
                self.open.push(EventStream {
                    transcript,
                    subagent: Some(file.id),
                    last_time: file.start,
                });
                continue;
            }
            let Some((time, stream)) =
                earliest.and_then(|(time, index)| Some((time, self.open.get_mut(index)?)))
            else {
                return Ok(None);
            };
            stream.last_time = time;
            match (stream.transcript.take_peeked(), &stream.subagent) {
                (Some(event), None) => return Ok(Some(event)),
                // The start and end of a subagent must not start or end the session.
                (Some(event), id)
                    if !matches!(
                        event.kind,
                        Kind::SessionStart(_) | Kind::FinishAttempt(_) | Kind::SessionEnd(_)
                    ) =>
                {
                    return Ok(Some(event.in_subagent(id.clone())));
                }
                _ => {}
            }
        }
    }

    /// Closes the files that have ended, and returns the time and stream index of the earliest next
    /// event.
    fn earliest(&mut self) -> Result<Option<(Option<Timestamp>, usize)>, ReadError> {
        let mut times = Vec::new();
        for mut stream in std::mem::take(&mut self.open) {
            if let Some(event) = stream.transcript.peek(&mut self.owners)? {
                let is_start =
                    matches!(event.kind, Kind::SessionStart(_)) && stream.last_time.is_none();
                times.push(event.time.or(stream.last_time).filter(|_| !is_start));
                self.open.push(stream);
            } else {
                self.warnings.extend(stream.transcript.warnings());
            }
        }
        Ok(times.into_iter().zip(0..).min())
    }
}
