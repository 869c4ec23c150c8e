//! Reads one transcript file as events.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use fusebox_core::event::Event;

use super::error::{ReadError, ReadErrorKind};
use super::format::Header;
use super::records::Records;
use crate::agents::decode::Decoder;

/// The path that means standard input.
pub(crate) const STDIN: &str = "-";
/// The number of rows in which the format must be recognised.
const MAX_ROWS_TO_DETECT: usize = 200;

/// A transcript file that is decoded on demand.
pub(super) struct TranscriptFile {
    pub(super) records: Records,
    pub(super) header: Header,
    decoder: Box<dyn Decoder>,
    /// The record that identified the format has been read, but not yet decoded.
    has_undecoded_record: bool,
    is_finished: bool,
    ready: VecDeque<Event>,
}

impl TranscriptFile {
    pub(super) fn open(path: &Path) -> Result<Self, ReadError> {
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
                    if row == 0 { ReadErrorKind::Empty } else { ReadErrorKind::UnknownFormat },
                ));
            }
            if let Some(header) = records.parse(|json| Header::detect(json, path))?.flatten() {
                let decoder = header.format.decoder();
                return Ok(Self {
                    records,
                    header,
                    decoder,
                    has_undecoded_record: true,
                    is_finished: false,
                    ready: VecDeque::new(),
                });
            }
        }
        Err(ReadError::new(path, ReadErrorKind::UnknownFormat))
    }

    /// Returns the next event without consuming it.
    pub(super) fn peek(&mut self) -> Result<Option<&Event>, ReadError> {
        let mut events = Vec::new();
        while self.ready.is_empty() && !self.is_finished {
            if std::mem::take(&mut self.has_undecoded_record) || self.records.advance()? {
                self.records.parse(|json| self.decoder.decode(json, &mut events))?;
            } else {
                self.decoder.finish(&mut events);
                self.is_finished = true;
            }
            self.ready.extend(events.drain(..));
        }
        Ok(self.ready.front())
    }

    /// Removes and returns the event that [`Self::peek`] returned.
    pub(super) fn take_peeked(&mut self) -> Option<Event> {
        self.ready.pop_front()
    }
}
