//! Describes the transcripts of Codex.

use std::path::{Path, PathBuf};

use super::{paths, rollout, row};
use crate::agents::decode::{Decoder, Fields, Format, RowKey, SearchDir, TranscriptIds};

pub(super) struct Transcripts;

impl Format for Transcripts {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        rollout::detect(fields)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<rollout::RolloutDecoder>::default()
    }

    fn is_append_only(&self) -> bool {
        true
    }

    fn row_key(&self, json: &[u8]) -> Option<RowKey> {
        row::row_key(json)
    }

    fn subagent_dirs(&self, _: &Path, parent: &Path, _: &str) -> Vec<SearchDir> {
        vec![paths::subagent_dir(parent)]
    }

    fn project_dirs(&self, home: &Path, _: &Path) -> Vec<PathBuf> {
        vec![paths::sessions_dir(home)]
    }
}
