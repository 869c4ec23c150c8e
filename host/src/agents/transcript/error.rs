//! The error for a file that cannot be read as a transcript.

use std::io;
use std::path::{Path, PathBuf};

use crate::agents::decode::MAX_RECORD_BYTES;

/// A file cannot be read as a transcript.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {kind}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub(crate) struct ReadError {
    path: PathBuf,
    line: Option<usize>,
    kind: ReadErrorKind,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ReadErrorKind {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Json(String),
    #[error(
        "a record is larger than {} MiB, which is the most that Fusebox reads",
        MAX_RECORD_BYTES >> 20
    )]
    TooLarge,
    #[error("it is not UTF-8 text; if it is compressed or in another encoding, convert it first")]
    NotText,
    #[error("it is empty, so there is nothing to replay")]
    Empty,
    #[error(
        "it is not a transcript of a supported agent or of mini-swe-agent, \
         and is not in the ATIF or Fusebox event format; check the path"
    )]
    UnknownFormat,
}

impl ReadError {
    pub(super) fn new(path: &Path, kind: impl Into<ReadErrorKind>) -> Self {
        Self { path: path.to_owned(), line: None, kind: kind.into() }
    }

    pub(super) fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Returns `true` if only one line is at fault, so that reading can continue after it.
    pub(super) fn is_damaged_line(&self) -> bool {
        matches!(self.kind, ReadErrorKind::Json(_) | ReadErrorKind::NotText)
    }

    /// Returns `true` if the file is readable and undamaged, but is not a transcript.
    pub(super) fn is_not_transcript(&self) -> bool {
        matches!(self.kind, ReadErrorKind::Empty | ReadErrorKind::UnknownFormat)
    }
}
