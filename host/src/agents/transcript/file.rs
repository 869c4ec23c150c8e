//! Reads one transcript file as events.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use fusebox_core::event::Event;
use serde::de::IgnoredAny;

use super::copies::{CopyFilter, RowOwners};
use super::database;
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
    records: Records,
    pub(super) header: Header,
    decoder: Box<dyn Decoder>,
    /// The record that identified the format has been read, but not yet decoded.
    has_undecoded_record: bool,
    is_finished: bool,
    ready: VecDeque<Event>,
    /// This is set if the file may contain rows that were copied from another file.
    pub(super) copies: Option<CopyFilter>,
    /// The error for the first line that was skipped, and the number of such lines.
    damage: Option<(ReadError, usize)>,
}

impl TranscriptFile {
    pub(super) fn open(path: &Path) -> Result<Self, ReadError> {
        let input: Box<dyn BufRead> = if path == Path::new(STDIN) {
            Box::new(io::stdin().lock())
        } else if let Some(session) = database::open(path) {
            session.map_err(|error| ReadError::new(path, error))?
        } else {
            Box::new(BufReader::with_capacity(
                64 << 10,
                File::open(path).map_err(|error| ReadError::new(path, error))?,
            ))
        };
        let mut records = Records::new(path, input);
        let (mut header, mut damage, mut rows) = (None, None, 0);
        while header.is_none() && rows < MAX_ROWS_TO_DETECT && records.advance()? {
            rows += 1;
            let outcome = records.parse(|json| {
                header = header.take().or(Header::detect(json, path)?);
                Ok(())
            });
            // An error in the line that identifies the format is found again when it is decoded.
            if let (Err(error), None) = (outcome, &header) {
                note_damage(&mut damage, error)?;
                records.split_document();
            }
        }
        match (header, damage) {
            (Some(header), damage) if damage.is_none() || header.format.is_append_only() => {
                Ok(Self {
                    records,
                    decoder: header.format.decoder(),
                    header,
                    has_undecoded_record: true,
                    is_finished: false,
                    ready: VecDeque::new(),
                    copies: None,
                    damage,
                })
            }
            (_, Some((error, _))) => Err(error),
            _ if rows == 0 => Err(ReadError::new(path, ReadErrorKind::Empty)),
            _ => Err(ReadError::new(path, ReadErrorKind::UnknownFormat)),
        }
    }

    /// Returns the next event without consuming it.
    pub(super) fn peek(&mut self, owners: &mut RowOwners) -> Result<Option<&Event>, ReadError> {
        let (mut events, format) = (Vec::new(), self.header.format);
        while self.ready.is_empty() && !self.is_finished {
            if self.advance()? {
                let outcome = self.records.parse(|json| {
                    if let Some(copies) = &mut self.copies
                        && format.row_key(json).is_some_and(|key| copies.is_copy(key, owners))
                    {
                        self.decoder.skip_copy();
                        return Ok(());
                    }
                    self.decoder.decode(json, &mut events)
                });
                match outcome {
                    Err(error) if format.is_append_only() => note_damage(&mut self.damage, error)?,
                    outcome => outcome?,
                }
            } else {
                self.decoder.finish(&mut events);
                self.is_finished = true;
            }
            self.ready.extend(events.drain(..));
        }
        Ok(self.ready.front())
    }

    /// Records that the rows of this file belong to it, without decoding them.
    pub(super) fn claim_rows(
        mut self,
        mut filter: CopyFilter,
        owners: &mut RowOwners,
    ) -> Result<(), ReadError> {
        let format = self.header.format;
        while self.advance()? {
            let outcome = self.records.parse(|json| {
                serde_json::from_slice::<IgnoredAny>(json)?;
                format.row_key(json).map(|key| filter.is_copy(key, owners));
                Ok(())
            });
            outcome.or_else(|error| note_damage(&mut self.damage, error))?;
        }
        Ok(())
    }

    /// Returns a warning for each kind of line that was skipped.
    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let damaged = self.damage.as_ref().map(|(error, count)| match count {
            1 => format!("{error}; the line was skipped, so the totals may be too low"),
            _ => format!("{error}; {count} such lines were skipped, so the totals may be too low"),
        });
        let truncated = self.records.truncated_line.map(|line| {
            format!(
                "{}:{line}: the last line is cut short, so it was skipped; \
                 if the agent is still running, replay the file again later",
                self.records.path().display()
            )
        });
        damaged.into_iter().chain(truncated)
    }

    /// Removes and returns the event that [`Self::peek`] returned.
    pub(super) fn take_peeked(&mut self) -> Option<Event> {
        self.ready.pop_front()
    }

    fn advance(&mut self) -> Result<bool, ReadError> {
        Ok(std::mem::take(&mut self.has_undecoded_record) || self.records.advance()?)
    }
}

/// Counts a damaged line. Any other error is returned.
fn note_damage(damage: &mut Option<(ReadError, usize)>, error: ReadError) -> Result<(), ReadError> {
    if !error.is_damaged_line() {
        return Err(error);
    }
    damage.get_or_insert((error, 0)).1 += 1;
    Ok(())
}
