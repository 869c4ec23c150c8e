//! Finds the sessions that a person names: transcripts, folders of them, or sessions in the journal.

use std::path::PathBuf;

use anyhow::ensure;

use crate::agents::transcript::{self, Found, SessionFiles};
use crate::config;
use crate::config::Home;
use crate::journal::Journal;
use crate::store::SessionRecord;

pub(crate) enum Recording {
    Transcript(SessionFiles),
    /// With the journal's folder, since each thread needs a connection of its own.
    Journalled(PathBuf, Box<SessionRecord>),
}

pub(crate) struct Recordings {
    pub(crate) found: Vec<Recording>,
    pub(crate) errors: Vec<anyhow::Error>,
    /// How many JSON files in the folders are in no known format.
    pub(crate) foreign: usize,
}

impl Recordings {
    /// With no paths, this project's transcripts.
    pub(crate) fn find(paths: &[PathBuf], home: &Home) -> anyhow::Result<Self> {
        let (mut files, mut found) =
            (if paths.is_empty() { of_this_project()? } else { Vec::new() }, Vec::new());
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
        let Found { sessions, errors, foreign } = transcript::discover(&files);
        found.extend(sessions.into_iter().map(Recording::Transcript));
        Ok(Self { found, errors: errors.into_iter().map(Into::into).collect(), foreign })
    }
}

fn of_this_project() -> anyhow::Result<Vec<PathBuf>> {
    let project = config::project_root(&std::env::current_dir()?);
    let paths = transcript::of_project(&project);
    ensure!(
        !paths.is_empty(),
        "found no transcripts of Claude Code, Codex or Gemini CLI for {}; name a file or folder",
        project.display()
    );
    Ok(paths)
}
