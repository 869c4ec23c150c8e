//! Splits a file into JSON records, which are its lines or one document that spans the file.

use std::io::{BufRead, Cursor, Read};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::error::{ReadError, ReadErrorKind};
use crate::agents::decode::{MAX_RECORD_BYTES, for_each_row};
use crate::agents::json;

pub(super) struct Records {
    path: PathBuf,
    input: Box<dyn BufRead>,
    record: Vec<u8>,
    /// The line on which the record starts.
    line: usize,
    count: usize,
    /// The length of the first line, if the record is a document that continues after it.
    first_line_len: Option<usize>,
    /// The number of the last line, if that line is incomplete.
    pub(super) truncated_line: Option<usize>,
}

impl Records {
    pub(super) fn new(path: &Path, input: Box<dyn BufRead>) -> Self {
        Self {
            path: path.to_owned(),
            input,
            record: Vec::new(),
            line: 0,
            count: 0,
            first_line_len: None,
            truncated_line: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the next record, and returns `false` at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool, ReadError> {
        self.first_line_len = None;
        loop {
            self.record.clear();
            self.line += 1;
            if self.read(|input, record| input.read_until(b'\n', record))? == 0 {
                return Ok(false);
            }
            if !self.record.trim_ascii().is_empty() {
                break;
            }
        }
        self.count += 1;
        if self.count == 1
            && serde_json::from_slice::<IgnoredAny>(&self.record).is_err_and(|error| error.is_eof())
        {
            self.first_line_len = Some(self.record.len());
            self.read(|input, record| input.read_to_end(record))?;
        }
        Ok(true)
    }

    /// Calls `parse` for each row of the current record. An incomplete last line is not an error.
    pub(super) fn parse(
        &mut self,
        parse: impl FnMut(&[u8]) -> serde_json::Result<()>,
    ) -> Result<(), ReadError> {
        let Err(error) = for_each_row(self.record.trim_ascii_end(), parse) else { return Ok(()) };
        let is_truncated = error.is_eof() || (error.is_syntax() && !self.record.ends_with(b"\n"));
        if is_truncated && self.count > 1 && self.is_at_end()? {
            self.truncated_line = Some(self.line);
            return Ok(());
        }
        if str::from_utf8(&self.record).is_err() {
            return Err(self.error_at(self.line, ReadErrorKind::NotText));
        }
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().replace(&position, &format!(" at column {}", error.column()));
        let summary = if error.is_data() { "unexpected content" } else { "invalid JSON" };
        Err(self.error_at(
            self.line + error.line().saturating_sub(1),
            ReadErrorKind::Json(format!("{summary}: {cause}")),
        ))
    }

    /// Continues with the second line, after a first line that only looked like the start of a
    /// document.
    pub(super) fn split_document(&mut self) {
        if let Some(length) = self.first_line_len.take() {
            self.input = Box::new(Cursor::new(self.record.split_off(length)));
        }
    }

    fn is_at_end(&mut self) -> Result<bool, ReadError> {
        let rest = self.input.fill_buf().map_err(|error| ReadError::new(&self.path, error))?;
        Ok(rest.trim_ascii().is_empty())
    }

    fn read(
        &mut self,
        read: impl FnOnce(&mut dyn BufRead, &mut Vec<u8>) -> std::io::Result<usize>,
    ) -> Result<usize, ReadError> {
        let mut limited = self.input.by_ref().take((MAX_RECORD_BYTES + 1) as u64);
        let length = read(&mut limited, &mut self.record)
            .map_err(|error| ReadError::new(&self.path, error))?;
        if self.record.len() > MAX_RECORD_BYTES {
            return Err(self.error_at(self.line, ReadErrorKind::TooLarge));
        }
        json::sanitize(&mut self.record);
        Ok(length)
    }

    fn error_at(&self, line: usize, kind: ReadErrorKind) -> ReadError {
        ReadError::new(&self.path, kind).at_line(line)
    }
}
