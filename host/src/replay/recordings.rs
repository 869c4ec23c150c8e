//! Finds the sessions that the user names, in transcript files, directories or the journal.

use std::path::PathBuf;

use anyhow::ensure;

use crate::agents::transcript::{self, Discovery, SessionFiles};
use crate::config::{self, Home};
use crate::journal::Journal;
use crate::store::SessionRecord;

pub(crate) enum Recording {
    Transcript(SessionFiles),
    /// A session and the directory of its journal. Each thread opens its own connection.
    Journalled(PathBuf, Box<SessionRecord>),
}

impl Recording {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Transcript(files) => files.main.display().to_string(),
            Self::Journalled(_, session) => session.key.name.clone(),
        }
    }

    /// Returns `true` for standard input, which can be read only once.
    pub(crate) fn is_stream(&self) -> bool {
        matches!(self, Self::Transcript(files) if files.main.as_os_str() == transcript::STDIN)
    }
}

pub(crate) struct Recordings {
    pub(crate) found: Vec<Recording>,
    pub(crate) errors: Vec<anyhow::Error>,
    /// The number of JSON files in the directories that are in an unknown format.
    pub(crate) unrecognized: usize,
}

impl Recordings {
    /// Finds the recordings at `paths`, or this project's transcripts if `paths` is empty.
    pub(crate) fn find(paths: &[PathBuf], home: &Home) -> anyhow::Result<Self> {
        let mut files = if paths.is_empty() { project_transcripts()? } else { Vec::new() };
        let mut found = Vec::new();
        for path in paths {
            let name = path.to_str().filter(|&name| {
                name != transcript::STDIN && !path.exists() && Journal::exists(&home.state)
            });
            match name
                .map(|name| Journal::open(&home.state)?.find_session(name))
                .transpose()?
                .flatten()
            {
                Some(session) => {
                    found.push(Recording::Journalled(home.state.clone(), Box::new(session)))
                }
                None => files.push(path.clone()),
            }
        }
        let Discovery { sessions, errors, skipped } = transcript::discover(&files);
        found.extend(sessions.into_iter().map(Recording::Transcript));
        Ok(Self {
            found,
            errors: errors.into_iter().map(Into::into).collect(),
            unrecognized: skipped,
        })
    }
}

fn project_transcripts() -> anyhow::Result<Vec<PathBuf>> {
    let project = config::project_root(&std::env::current_dir()?);
    let paths = transcript::project_transcripts(&project);
    ensure!(
        !paths.is_empty(),
        "found no transcripts of any agent that ran in {}; pass the path of a transcript or a directory",
        project.display()
    );
    Ok(paths)
}
