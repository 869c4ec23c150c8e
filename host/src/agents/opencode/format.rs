//! Describes the transcripts of OpenCode.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use super::database::Database;
use super::{paths, transcript};
use crate::agents::decode::{Decoder, Fields, Format, SearchDir, TranscriptIds};

pub(super) struct Transcripts;

impl Format for Transcripts {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        transcript::detect(fields)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(transcript::ExportDecoder)
    }

    fn subagent_dirs(&self, _: &Path, parent: &Path, _: &str) -> Vec<SearchDir> {
        vec![SearchDir::Flat(parent.to_owned())]
    }

    fn project_dirs(&self, home: &Path, _: &Path) -> Vec<PathBuf> {
        paths::databases(home)
    }

    fn list_database(&self, file: &Path) -> Option<io::Result<Vec<String>>> {
        let sessions = Database::open(file).transpose()?.and_then(|database| database.sessions());
        Some(sessions.map_err(io::Error::other))
    }

    fn read_database(&self, file: &Path, session: &str) -> Option<io::Result<Box<dyn BufRead>>> {
        let records = Database::open(file).transpose()?.and_then(|database| database.read(session));
        Some(match records {
            Ok(Some(records)) => Ok(Box::new(records)),
            Ok(None) => Err(io::Error::other("the database has no session with this id")),
            Err(error) => Err(io::Error::other(error)),
        })
    }
}
