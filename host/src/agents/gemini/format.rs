//! Describes the transcripts of Gemini CLI.

use std::path::{Path, PathBuf};

use super::{chat, paths};
use crate::agents::decode::{Decoder, Fields, Format, SearchDir, TranscriptIds};

pub(super) struct Transcripts;

impl Format for Transcripts {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn detect(&self, fields: &Fields, path: &Path) -> Option<TranscriptIds> {
        chat::detect(fields, path)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<chat::ChatDecoder>::default()
    }

    fn is_append_only(&self) -> bool {
        true
    }

    fn subagent_dirs(&self, _: &Path, parent: &Path, session: &str) -> Vec<SearchDir> {
        Vec::from_iter(SearchDir::for_session(parent, session))
    }

    fn project_dirs(&self, home: &Path, project: &Path) -> Vec<PathBuf> {
        paths::transcript_dirs(home, project)
    }
}
