//! Reads the files of one session as one stream, in order of time.

use fusebox_core::event::{Event, Kind};
use jiff::Timestamp;

use super::discover::SubagentFile;
use super::{Format, ReadError, SessionFiles, Transcript};

pub(crate) struct SessionReader {
    /// The main agent's file comes first, and wins ties.
    open: Vec<EventStream>,
    /// Subagents that have not started yet, the earliest last. There may be too many to hold open.
    waiting: Vec<SubagentFile>,
    format: Format,
    warnings: Vec<String>,
}

struct EventStream {
    transcript: Transcript,
    subagent: Option<String>,
    /// Stands in for events that have no time of their own.
    last_time: Option<Timestamp>,
}

impl SessionReader {
    pub(crate) fn open(files: &SessionFiles) -> Result<Self, ReadError> {
        let transcript = Transcript::open(&files.main)?;
        let mut waiting = files.subagents.clone();
        waiting.sort_by_key(|file| std::cmp::Reverse(file.start));
        let format = transcript.header.format;
        Ok(Self {
            open: vec![EventStream { transcript, subagent: None, last_time: None }],
            waiting,
            format,
            warnings: Vec::new(),
        })
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    pub(crate) fn next_event(&mut self) -> Result<Option<Event>, ReadError> {
        loop {
            let earliest = self.earliest()?;
            // The session's first event says where it takes place, so nothing may come before it.
            let is_due = |file: &mut SubagentFile| {
                earliest.is_none_or(|(time, _)| time.is_some() && file.start < time)
            };
            if let Some(file) = self.waiting.pop_if(is_due) {
                self.open.push(EventStream {
                    transcript: Transcript::open(&file.path)?,
                    subagent: Some(file.id),
                    last_time: file.start,
                });
                continue;
            }
            let Some((time, strand)) =
                earliest.and_then(|(time, index)| Some((time, self.open.get_mut(index)?)))
            else {
                return Ok(None);
            };
            strand.last_time = time;
            match (strand.transcript.ready.pop_front(), &strand.subagent) {
                (Some(event), None) => return Ok(Some(event)),
                // A subagent's start and end are not the session's.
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

    /// Closes the files that have ended, and finds the one whose next event is first.
    fn earliest(&mut self) -> Result<Option<(Option<Timestamp>, usize)>, ReadError> {
        let mut times = Vec::new();
        for mut strand in std::mem::take(&mut self.open) {
            if let Some(event) = strand.transcript.peek()? {
                let is_start =
                    matches!(event.kind, Kind::SessionStart(_)) && strand.last_time.is_none();
                times.push(event.time.or(strand.last_time).filter(|_| !is_start));
                self.open.push(strand);
            } else if let Some(line) = strand.transcript.records.torn_line {
                let path = strand.transcript.records.path().display();
                self.warnings
                    .push(format!("{path}:{line}: the last line is cut short, and was left out"));
            }
        }
        Ok(times.into_iter().zip(0..).min())
    }
}
