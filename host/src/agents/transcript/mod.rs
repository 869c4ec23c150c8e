//! Reads any agent's record of a session as events.

mod discover;
mod format;
mod merge;
mod records;
mod seen;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

pub(crate) use discover::{Found, SessionFiles, discover, of_project};
pub(crate) use format::Format;
use format::Header;
use fusebox_core::event::Event;
pub(crate) use merge::SessionReader;
pub(super) use records::MAX_RECORD_BYTES;
use records::Records;
pub(super) use seen::Seen;

/// The path that stands for standard input.
pub(crate) const STDIN: &str = "-";
/// How many rows of unknown types may come before the first that shows the format.
const MAX_ROWS_TO_DETECT: usize = 200;

/// Turns the records of one format into events.
pub(super) trait Decoder {
    fn record(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()>;

    /// Lets out what was held back in case the next record added to it.
    fn finish(&mut self, _events: &mut Vec<Event>) {}
}

/// A file can't be read as a transcript.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {problem}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub(crate) struct ReadError {
    path: PathBuf,
    line: Option<usize>,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Json(String),
    #[error("a record is larger than {} MiB", records::MAX_RECORD_BYTES >> 20)]
    TooLarge,
    #[error("it is not UTF-8 text")]
    NotText,
    #[error("it is empty")]
    Empty,
    #[error(
        "it is not a transcript of Claude Code, Codex, Gemini CLI or mini-swe-agent, nor ATIF or Fusebox events"
    )]
    UnknownFormat,
}

impl ReadError {
    fn new(path: &Path, problem: impl Into<Problem>) -> Self {
        Self { path: path.to_owned(), line: None, problem: problem.into() }
    }

    /// Whether the file is sound, and only something other than a transcript.
    fn is_foreign(&self) -> bool {
        matches!(self.problem, Problem::Empty | Problem::UnknownFormat)
    }
}

/// One file, read as it is needed.
struct Transcript {
    records: Records,
    header: Header,
    decoder: Box<dyn Decoder>,
    /// The record that showed the format has been read, but not yet decoded.
    has_record: bool,
    is_finished: bool,
    ready: VecDeque<Event>,
}

impl Transcript {
    fn open(path: &Path) -> Result<Self, ReadError> {
        let input: Box<dyn BufRead> = if path == Path::new(STDIN) {
            Box::new(io::stdin().lock())
        } else {
            Box::new(BufReader::with_capacity(
                64 << 10,
                File::open(path).map_err(|error| ReadError::new(path, error))?,
            ))
        };
        let mut records = Records::new(path, input);
        for row in 0..MAX_ROWS_TO_DETECT {
            if !records.advance()? {
                return Err(ReadError::new(
                    path,
                    if row == 0 { Problem::Empty } else { Problem::UnknownFormat },
                ));
            }
            if let Some(header) = records.parse(|json| Header::detect(json, path))?.flatten() {
                let decoder = header.format.decoder();
                return Ok(Self {
                    records,
                    header,
                    decoder,
                    has_record: true,
                    is_finished: false,
                    ready: VecDeque::new(),
                });
            }
        }
        Err(ReadError::new(path, Problem::UnknownFormat))
    }

    /// The next event, left in place.
    fn peek(&mut self) -> Result<Option<&Event>, ReadError> {
        let mut events = Vec::new();
        while self.ready.is_empty() && !self.is_finished {
            if std::mem::take(&mut self.has_record) || self.records.advance()? {
                self.records.parse(|json| self.decoder.record(json, &mut events))?;
            } else {
                self.decoder.finish(&mut events);
                self.is_finished = true;
            }
            self.ready.extend(events.drain(..));
        }
        Ok(self.ready.front())
    }
}
