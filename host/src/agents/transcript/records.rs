//! Splits a file into JSON records: its lines, or the whole of it if it is one document.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::{Problem, ReadError};
use crate::agents::json;

pub(crate) const MAX_RECORD_BYTES: usize = 256 << 20;

pub(super) struct Records {
    path: PathBuf,
    input: Box<dyn BufRead>,
    record: Vec<u8>,
    /// The line on which the record starts.
    line: usize,
    count: usize,
    /// The last line, if its writer didn't get to finish it.
    pub(super) torn_line: Option<usize>,
}

impl Records {
    pub(super) fn new(path: &Path, input: Box<dyn BufRead>) -> Self {
        Self {
            path: path.to_owned(),
            input,
            record: Vec::new(),
            line: 0,
            count: 0,
            torn_line: None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the next record. Returns false at the end.
    pub(super) fn advance(&mut self) -> Result<bool, ReadError> {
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
            self.read(|input, record| input.read_to_end(record))?;
        }
        Ok(true)
    }

    /// Parses the record. Returns `None` if it is a torn last line.
    pub(super) fn parse<T>(
        &mut self,
        parse: impl FnOnce(&[u8]) -> serde_json::Result<T>,
    ) -> Result<Option<T>, ReadError> {
        let error = match parse(self.record.trim_ascii_end()) {
            Ok(parsed) => return Ok(Some(parsed)),
            Err(error) => error,
        };
        let (line, is_cut_short) =
            (self.line, error.is_eof() || (error.is_syntax() && !self.record.ends_with(b"\n")));
        if is_cut_short && self.count > 1 && !self.advance()? {
            self.torn_line = Some(line);
            return Ok(None);
        }
        if str::from_utf8(&self.record).is_err() {
            return Err(self.error_at(line, Problem::NotText));
        }
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().replace(&position, &format!(" at column {}", error.column()));
        let what = if error.is_data() { "unexpected content" } else { "invalid JSON" };
        Err(self.error_at(
            line + error.line().saturating_sub(1),
            Problem::Json(format!("{what}: {cause}")),
        ))
    }

    fn read(
        &mut self,
        read: impl FnOnce(&mut dyn BufRead, &mut Vec<u8>) -> std::io::Result<usize>,
    ) -> Result<usize, ReadError> {
        let mut limited = self.input.by_ref().take((MAX_RECORD_BYTES + 1) as u64);
        let length = read(&mut limited, &mut self.record)
            .map_err(|error| ReadError::new(&self.path, error))?;
        if self.record.len() > MAX_RECORD_BYTES {
            return Err(self.error_at(self.line, Problem::TooLarge));
        }
        json::tidy(&mut self.record);
        Ok(length)
    }

    fn error_at(&self, line: usize, problem: Problem) -> ReadError {
        ReadError { path: self.path.clone(), line: Some(line), problem }
    }
}
