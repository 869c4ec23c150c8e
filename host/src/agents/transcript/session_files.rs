//! The files from which one session is read.

use std::path::PathBuf;

use jiff::Timestamp;

/// The files of one session.
#[derive(Clone, Debug)]
pub(crate) struct SessionFiles {
    pub(crate) main: PathBuf,
    pub(super) subagents: Vec<SubagentFile>,
    /// The transcripts of earlier sessions whose rows `main` may have copied.
    pub(super) ancestors: Vec<PathBuf>,
}

impl SessionFiles {
    pub(super) fn new(main: PathBuf) -> Self {
        Self { main, subagents: Vec::new(), ancestors: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct SubagentFile {
    pub(super) path: PathBuf,
    pub(super) id: String,
    pub(super) start: Option<Timestamp>,
    pub(super) may_have_copies: bool,
}
