//! Describes the transcripts of Claude Code.

use std::path::{Path, PathBuf};

use super::{paths, row, transcript};
use crate::agents::decode::{Decoder, Fields, Format, RowKey, SearchDir, TranscriptIds};

pub(super) struct Transcripts;

impl Format for Transcripts {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        transcript::detect(fields)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<transcript::TranscriptDecoder>::default()
    }

    fn is_append_only(&self) -> bool {
        true
    }

    fn row_key(&self, json: &[u8]) -> Option<RowKey> {
        row::row_key(json)
    }

    fn subagent_dirs(&self, main: &Path, parent: &Path, session: &str) -> Vec<SearchDir> {
        paths::subagent_dirs(main, parent, session)
    }

    fn project_dirs(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        paths::transcript_dirs(home, project)
    }
}
