//! Finds the sessions in files and folders, and the subagents' files that belong to each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use fusebox_core::event::Kind;
use jiff::Timestamp;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::format::Header;
use super::{Format, ReadError, STDIN, Transcript};
use crate::agents::{claude, codex, gemini};

/// How many folders down a subagent's file may be.
const DEEP: usize = 4;

/// The files of one session.
#[derive(Clone, Debug)]
pub(crate) struct SessionFiles {
    pub(crate) main: PathBuf,
    pub(super) subagents: Vec<SubagentFile>,
}

#[derive(Clone, Debug)]
pub(super) struct SubagentFile {
    pub(super) path: PathBuf,
    pub(super) id: String,
    pub(super) start: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(crate) struct Found {
    /// In the order of the paths given, and by name within a folder.
    pub(crate) sessions: Vec<SessionFiles>,
    pub(crate) errors: Vec<ReadError>,
    /// How many JSON files in the folders are something other than transcripts.
    pub(crate) foreign: usize,
}

/// A file that was asked for by name has to be a transcript. One in a folder need not be.
pub(crate) fn discover(paths: &[PathBuf]) -> Found {
    let mut found = Found::default();
    let mut known = BTreeSet::new();
    let mut candidates = Vec::new();
    for path in paths {
        let is_folder = path != Path::new(STDIN) && path.is_dir();
        let files =
            if is_folder { walk(path, usize::MAX).collect() } else { vec![Ok(path.clone())] };
        for file in files {
            match file {
                Ok(file) if known.insert(identity(&file)) => candidates.push((file, is_folder)),
                Ok(_) => {}
                Err(error) => found.errors.push(error),
            }
        }
    }

    let headers: Vec<_> = candidates.par_iter().map(|(path, _)| header_of(path)).collect();
    let mut transcripts = Vec::new();
    for ((path, is_in_folder), header) in candidates.into_iter().zip(headers) {
        match header {
            Ok(header) => transcripts.push((path, header)),
            Err(error) if is_in_folder && error.is_foreign() => found.foreign += 1,
            Err(error) => found.errors.push(error),
        }
    }
    found.sessions = group(transcripts, &mut known, &mut found.errors);
    found
}

/// The transcripts that the clients have kept of sessions in this folder or under it.
pub(crate) fn of_project(project: &Path) -> Vec<PathBuf> {
    let Some(home) = env::home_dir() else { return Vec::new() };
    let folders = [
        claude::project_folders(&home, project),
        vec![codex::sessions_folder(&home)],
        gemini::project_folders(&home, project),
    ];
    let files: Vec<PathBuf> =
        folders.iter().flatten().flat_map(|folder| walk(folder, usize::MAX)).flatten().collect();
    let is_of_project = |path: &PathBuf| {
        let Ok(mut transcript) = Transcript::open(path) else { return false };
        let is_main = transcript.header.subagent.is_none();
        match transcript.peek().ok().flatten().map(|event| &event.kind) {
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
    files.into_par_iter().filter(is_of_project).collect()
}

fn walk(folder: &Path, depth: usize) -> impl Iterator<Item = Result<PathBuf, ReadError>> {
    let is_json = |path: &Path| {
        path.extension().is_some_and(|end| {
            ["json", "jsonl", "ndjson", "record"]
                .iter()
                .any(|known| end.eq_ignore_ascii_case(known))
        })
    };
    WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter().filter_map(move |entry| {
        match entry {
            Ok(entry) => {
                (is_json(entry.path()) && entry.path().is_file()).then(|| Ok(entry.into_path()))
            }
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                Some(Err(ReadError::new(&path, io::Error::from(error))))
            }
        }
    })
}

fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// `None` for a stream, which can be read only once.
fn header_of(path: &Path) -> Result<Option<Header>, ReadError> {
    if path == Path::new(STDIN)
        || !fs::metadata(path).map_err(|error| ReadError::new(path, error))?.is_file()
    {
        return Ok(None);
    }
    Transcript::open(path).map(|transcript| Some(transcript.header))
}

fn group(
    transcripts: Vec<(PathBuf, Option<Header>)>,
    known: &mut BTreeSet<PathBuf>,
    errors: &mut Vec<ReadError>,
) -> Vec<SessionFiles> {
    let mut sessions = Vec::new();
    let mut owners = BTreeMap::<_, Vec<usize>>::new();
    let mut nearby = BTreeSet::new();
    let mut subagents = Vec::new();
    for (path, header) in transcripts {
        match header {
            Some(header) if header.subagent.is_some() => subagents.push((path, header, true)),
            header => {
                if let Some(Header { format, session: Some(session), .. }) = header {
                    nearby.extend(subagent_folders(format, &path, &session));
                    owners.entry((format, session)).or_default().push(sessions.len());
                }
                sessions.push(SessionFiles { main: path, subagents: Vec::new() });
            }
        }
    }
    let neighbours = nearby.iter().flat_map(|(folder, depth)| walk(folder, *depth)).flatten();
    let neighbours: Vec<_> = neighbours.filter(|path| known.insert(identity(path))).collect();
    let headers: Vec<_> = neighbours.par_iter().map(|path| header_of(path)).collect();
    for (path, header) in neighbours.into_iter().zip(headers) {
        match header {
            Ok(header) => subagents.extend(header.map(|header| (path, header, false))),
            // Any other neighbour may be another session's, and is nothing to this one.
            Err(error) if !error.is_foreign() && is_in_folder_of_session(&path, &nearby) => {
                errors.push(error)
            }
            Err(_) => {}
        }
    }

    for (path, header, was_asked_for) in subagents {
        let Header { format, session, subagent: Some(id), start } = header else { continue };
        // Copies of a session may lie in several folders, each with its own subagents.
        let closeness = |main: &Path| {
            main.with_extension("").iter().zip(&path).take_while(|(a, b)| a == b).count()
        };
        let candidates =
            session.and_then(|session| owners.get(&(format, session))).into_iter().flatten();
        let owner = candidates
            .rev()
            .max_by_key(|&&index| sessions.get(index).map(|session| closeness(&session.main)));
        match owner.and_then(|&index| sessions.get_mut(index)) {
            Some(owner) => owner.subagents.push(SubagentFile { path, id, start }),
            None if was_asked_for => {
                sessions.push(SessionFiles { main: path, subagents: Vec::new() })
            }
            None => {}
        }
    }
    sessions
}

fn is_in_folder_of_session(path: &Path, nearby: &BTreeSet<(PathBuf, usize)>) -> bool {
    let is_of_one_session = |folder: &&Path| !folder.ends_with("sessions");
    path.ancestors()
        .filter(is_of_one_session)
        .any(|folder| nearby.contains(&(folder.to_owned(), DEEP)))
}

/// Where a client puts the files of a session's subagents, and how deep.
fn subagent_folders(format: Format, main: &Path, session: &str) -> Vec<(PathBuf, usize)> {
    let beside =
        main.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // The id is the transcript's word, and must not lead anywhere else.
    let named_after_session = Path::new(session).file_name().map(|name| (beside.join(name), DEEP));
    match format {
        Format::Claude => [(beside.to_owned(), 1), (main.with_extension(""), DEEP)]
            .into_iter()
            .chain(named_after_session)
            .collect(),
        Format::Codex => vec![
            codex::sessions_folder_of(beside)
                .map_or((beside.to_owned(), 1), |root| (root.to_owned(), DEEP)),
        ],
        Format::Gemini => named_after_session.into_iter().collect(),
        _ => Vec::new(),
    }
}
