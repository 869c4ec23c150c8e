//! Describes the transcripts of Copilot CLI.

use std::path::{Path, PathBuf};

use super::{paths, transcript};
use crate::agents::decode::{Decoder, Fields, Format, TranscriptIds};

pub(super) struct Transcripts;

impl Format for Transcripts {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        transcript::detect(fields)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<transcript::EventsDecoder>::default()
    }

    fn is_append_only(&self) -> bool {
        true
    }

    fn project_dirs(&self, home: &Path, _: &Path) -> Vec<PathBuf> {
        vec![paths::sessions_dir(home)]
    }
}
