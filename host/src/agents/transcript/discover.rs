//! Finds the sessions in files and directories, and the subagent files that belong to each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use fusebox_core::event::Kind;
use jiff::Timestamp;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::copies::RowOwners;
use super::database;
use super::error::ReadError;
use super::file::{STDIN, TranscriptFile};
use super::forks::Forks;
use super::format::Header;
use super::session_files::{SessionFiles, SubagentFile};
use crate::agents::agent::Agent;
use crate::agents::decode::{Format, SearchDir, TranscriptIds};

/// The greatest depth of a subagent's file in a directory that is searched recursively.
const MAX_SUBAGENT_DEPTH: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Discovery {
    /// The sessions, in the order of the given paths, and sorted by name within a directory.
    pub(crate) sessions: Vec<SessionFiles>,
    pub(crate) errors: Vec<ReadError>,
    /// The number of JSON files in the directories that are not transcripts.
    pub(crate) skipped: usize,
}

/// Finds the sessions at these paths.
///
/// A file that is named directly must be a transcript. Other files in a directory are only counted.
pub(crate) fn discover(paths: &[PathBuf]) -> Discovery {
    let mut found = Discovery::default();
    let mut known = BTreeSet::new();
    let mut candidates = Vec::new();
    for path in paths {
        let is_dir = path != Path::new(STDIN) && path.is_dir();
        let files = if is_dir {
            walk(path, usize::MAX).collect()
        } else {
            database::sessions(path).unwrap_or_else(|| vec![Ok(path.clone())])
        };
        for file in files {
            match file {
                Ok(file) if known.insert(canonical_path(&file)) => candidates.push((file, is_dir)),
                Ok(_) => {}
                Err(error) => found.errors.push(error),
            }
        }
    }

    let headers: Vec<_> = candidates.par_iter().map(|(path, _)| read_header(path)).collect();
    let mut transcripts = Vec::new();
    for ((path, is_in_dir), header) in candidates.into_iter().zip(headers) {
        match header {
            Ok(header) => transcripts.push((path, header)),
            Err(error) if is_in_dir && error.is_not_transcript() => found.skipped += 1,
            Err(error) => found.errors.push(error),
        }
    }
    found.sessions = group_by_session(transcripts, &mut known, &mut found.errors);
    found
}

/// Returns the clients' transcripts of the sessions that ran in this directory or below it.
pub(crate) fn project_transcripts(project: &Path) -> Vec<PathBuf> {
    let formats = Agent::ALL.into_iter().filter_map(|agent| agent.client().transcript_format());
    formats.flat_map(|format| project_sessions(format, project)).map(|(path, _)| path).collect()
}

/// Returns when the agent last started a session in this project, according to its transcripts.
pub(crate) fn latest_session_start(agent: Agent, project: &Path) -> Option<Timestamp> {
    let sessions = project_sessions(agent.client().transcript_format()?, project);
    sessions.into_iter().filter_map(|(_, start)| start).max()
}

fn project_sessions(format: &dyn Format, project: &Path) -> Vec<(PathBuf, Option<Timestamp>)> {
    let Some(home) = env::home_dir() else { return Vec::new() };
    let dirs = format.project_dirs(&home, project);
    let files: Vec<PathBuf> = dirs.iter().flat_map(|dir| walk(dir, usize::MAX)).flatten().collect();
    let with_start = |path: PathBuf| {
        let Ok(mut transcript) = TranscriptFile::open(&path) else {
            tracing::debug!("skipped {}, which cannot be read as a transcript", path.display());
            return None;
        };
        let is_main = transcript.header.ids.subagent.is_none();
        let first = transcript.peek(&mut RowOwners::default()).ok()??;
        let Kind::SessionStart(start) = &first.kind else { return None };
        let is_inside =
            start.workspace.as_ref().is_none_or(|root| Path::new(root).starts_with(project));
        (is_main && is_inside).then_some((path, first.time))
    };
    files.into_par_iter().filter_map(with_start).collect()
}

fn walk(dir: &Path, depth: usize) -> impl Iterator<Item = Result<PathBuf, ReadError>> {
    let has_extension = |path: &Path, known: &[&str]| {
        let extension = path.extension().unwrap_or_default();
        known.iter().any(|known| extension.eq_ignore_ascii_case(known)) && path.is_file()
    };
    let entries = WalkDir::new(dir).max_depth(depth).sort_by_file_name().into_iter();
    entries.flat_map(move |entry| match entry {
        Ok(entry) if has_extension(entry.path(), &["json", "jsonl", "ndjson", "record"]) => {
            vec![Ok(entry.into_path())]
        }
        Ok(entry) if entry.depth() == 0 || has_extension(entry.path(), &["db"]) => {
            database::sessions(entry.path()).unwrap_or_default()
        }
        Ok(_) => Vec::new(),
        Err(error) => {
            let path = error.path().unwrap_or(dir).to_owned();
            vec![Err(ReadError::new(&path, io::Error::from(error)))]
        }
    })
}

fn canonical_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Returns `None` for a stream, because it can be read only once.
fn read_header(path: &Path) -> Result<Option<Header>, ReadError> {
    let is_file = || {
        fs::metadata(path).map_err(|error| ReadError::new(path, error)).map(|file| file.is_file())
    };
    if path == Path::new(STDIN) || !(database::is_session(path) || is_file()?) {
        return Ok(None);
    }
    TranscriptFile::open(path).map(|transcript| Some(transcript.header))
}

fn group_by_session(
    transcripts: Vec<(PathBuf, Option<Header>)>,
    known: &mut BTreeSet<PathBuf>,
    errors: &mut Vec<ReadError>,
) -> Vec<SessionFiles> {
    let mut sessions = Vec::new();
    let mut owners = BTreeMap::<_, Vec<usize>>::new();
    let mut search_dirs = BTreeSet::new();
    let mut subagents = Vec::new();
    let (mut forks, mut main_headers) = (Forks::default(), Vec::new());
    for (path, header) in transcripts {
        match header {
            Some(header) if header.ids.subagent.is_some() => subagents.push((path, header, true)),
            header => {
                if let Some(header @ Header { format, ids, .. }) = &header
                    && let Some(session) = &ids.session
                {
                    let parent = path.parent().filter(|dir| !dir.as_os_str().is_empty());
                    let parent = parent.unwrap_or(Path::new("."));
                    search_dirs.extend(format.subagent_dirs(&path, parent, session));
                    owners
                        .entry((format.name(), session.clone()))
                        .or_default()
                        .push(sessions.len());
                    forks.add(&path, header, true);
                }
                sessions.push(SessionFiles::new(path));
                main_headers.push(header);
            }
        }
    }
    let neighbours = search_dirs.iter().flat_map(search).flatten();
    let neighbours: Vec<_> = neighbours.filter(|path| known.insert(canonical_path(path))).collect();
    let headers: Vec<_> = neighbours.par_iter().map(|path| read_header(path)).collect();
    for (path, header) in neighbours.into_iter().zip(headers) {
        match header {
            Ok(Some(header)) => {
                forks.add(&path, &header, false);
                subagents.push((path, header, false));
            }
            // An unreadable file anywhere else may belong to another session, so it is ignored.
            Err(error) if !error.is_not_transcript() && is_in_session_dir(&path, &search_dirs) => {
                errors.push(error)
            }
            Ok(None) | Err(_) => {}
        }
    }
    for (session, header) in sessions.iter_mut().zip(main_headers) {
        session.ancestors =
            header.map(|header| forks.ancestors(&session.main, &header)).unwrap_or_default();
    }

    for (path, header, was_requested) in subagents {
        let Header { format, ids, start } = header;
        let TranscriptIds { session, subagent: Some(id), origin } = ids else { continue };
        // Several directories may contain a copy of the session, each with its own subagents.
        let shared_prefix_len = |main: &Path| {
            main.with_extension("").iter().zip(&path).take_while(|(a, b)| a == b).count()
        };
        let candidates =
            session.and_then(|session| owners.get(&(format.name(), session))).into_iter().flatten();
        let owner = candidates.rev().max_by_key(|&&index| {
            sessions.get(index).map(|session| shared_prefix_len(&session.main))
        });
        match owner.and_then(|&index| sessions.get_mut(index)) {
            Some(owner) => {
                let may_have_copies = origin.is_some();
                owner.subagents.push(SubagentFile { path, id, start, may_have_copies });
            }
            None if was_requested => sessions.push(SessionFiles::new(path)),
            None => {}
        }
    }
    sessions
}

fn is_in_session_dir(path: &Path, search_dirs: &BTreeSet<SearchDir>) -> bool {
    path.ancestors().any(|dir| search_dirs.contains(&SearchDir::Session(dir.to_owned())))
}

fn search(dir: &SearchDir) -> impl Iterator<Item = Result<PathBuf, ReadError>> {
    match dir {
        SearchDir::Flat(dir) => walk(dir, 1),
        SearchDir::Shared(dir) | SearchDir::Session(dir) => walk(dir, MAX_SUBAGENT_DEPTH),
    }
}
