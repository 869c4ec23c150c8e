//! Finds the sessions in files and directories, and the subagent files that belong to each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use fusebox_core::event::Kind;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::copies::RowOwners;
use super::error::ReadError;
use super::file::{STDIN, TranscriptFile};
use super::forks::Forks;
use super::format::{Header, transcript_dirs};
use super::session_files::{SessionFiles, SubagentFile};
use crate::agents::decode::{SearchDir, TranscriptIds};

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
        let files = if is_dir { walk(path, usize::MAX).collect() } else { vec![Ok(path.clone())] };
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
    let Some(home) = env::home_dir() else { return Vec::new() };
    let dirs = transcript_dirs(&home, project);
    let files: Vec<PathBuf> = dirs.iter().flat_map(|dir| walk(dir, usize::MAX)).flatten().collect();
    let is_in_project = |path: &PathBuf| {
        let Ok(mut transcript) = TranscriptFile::open(path) else {
            tracing::debug!("skipped {}, which cannot be read as a transcript", path.display());
            return false;
        };
        let is_main = transcript.header.ids.subagent.is_none();
        match transcript.peek(&mut RowOwners::default()).ok().flatten().map(|event| &event.kind) {
            Some(Kind::SessionStart(start)) => {
                is_main
                    && start
                        .workspace
                        .as_ref()
                        .is_none_or(|root| Path::new(root).starts_with(project))
            }
            _ => false,
        }
    };
    files.into_par_iter().filter(is_in_project).collect()
}

fn walk(dir: &Path, depth: usize) -> impl Iterator<Item = Result<PathBuf, ReadError>> {
    let is_json = |path: &Path| {
        path.extension().is_some_and(|extension| {
            ["json", "jsonl", "ndjson", "record"]
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
        })
    };
    WalkDir::new(dir).max_depth(depth).sort_by_file_name().into_iter().filter_map(move |entry| {
        match entry {
            Ok(entry) => {
                (is_json(entry.path()) && entry.path().is_file()).then(|| Ok(entry.into_path()))
            }
            Err(error) => {
                let path = error.path().unwrap_or(dir).to_owned();
                Some(Err(ReadError::new(&path, io::Error::from(error))))
            }
        }
    })
}

fn canonical_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Returns `None` for a stream, because it can be read only once.
fn read_header(path: &Path) -> Result<Option<Header>, ReadError> {
    if path == Path::new(STDIN)
        || !fs::metadata(path).map_err(|error| ReadError::new(path, error))?.is_file()
    {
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
                    search_dirs.extend(format.subagent_dirs(&path, session));
                    owners.entry((*format, session.clone())).or_default().push(sessions.len());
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
            session.and_then(|session| owners.get(&(format, session))).into_iter().flatten();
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
