//! Asks git what is committed. After a session's start, only plumbing that runs no filters or hooks.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::content::Content;

pub(super) struct Git {
    root: PathBuf,
}

/// A repository as a session finds it. Paths are from the workspace's root.
#[derive(Default)]
pub(super) struct Start {
    pub(super) commit: Option<String>,
    pub(super) reflog: Option<Reflog>,
    pub(super) tracked: BTreeSet<String>,
    pub(super) modified: BTreeSet<String>,
}

/// The log of where `HEAD` has been, and how far it has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reflog {
    path: PathBuf,
    offset: u64,
}

/// One move of `HEAD`.
pub(super) struct Move {
    pub(super) commit: String,
    /// Whether the commit holds new work, rather than being reached or replayed.
    pub(super) makes_commit: bool,
}

impl Reflog {
    pub(super) fn read_on(&mut self) -> Vec<Move> {
        let size = fs::metadata(&self.path)
            .ok()
            .filter(fs::Metadata::is_file)
            .map_or(0, |metadata| metadata.len());
        let start = std::mem::replace(&mut self.offset, size);
        let mut text = Vec::new();
        if size > start {
            File::open(&self.path)
                .and_then(|mut file| {
                    file.seek(SeekFrom::Start(start))
                        .and_then(|_| file.take(size - start).read_to_end(&mut text))
                })
                .ok();
        }
        let read = |line: &str| {
            let (commits, action) = line.split_once('\t').unwrap_or((line, ""));
            let is_replay =
                ["checkout", "pull", "merge", "rebase", "reset", "cherry-pick", "commit (merge)"]
                    .iter()
                    .any(|verb| action.starts_with(verb));
            let commit = commits
                .split(' ')
                .nth(1)
                .filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
            Some(Move { commit: commit.to_owned(), makes_commit: !is_replay })
        };
        String::from_utf8_lossy(&text).lines().filter_map(read).collect()
    }
}

impl Git {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// `None` outside a repository, or without git.
    pub(super) fn start(&self) -> Option<Start> {
        let log = self.root.join(self.text(&["rev-parse", "--git-path", "logs/HEAD"])?.trim_end());
        let commit = self
            .text(&["rev-parse", "--verify", "--quiet", "HEAD"])
            .map(|id| id.trim_end().to_owned());
        Some(Start {
            reflog: Some(Reflog {
                offset: fs::metadata(&log).map_or(0, |metadata| metadata.len()),
                path: log,
            }),
            tracked: self.names(&["ls-files", "-z"]),
            modified: self.names(&[
                "diff",
                "--name-only",
                "-z",
                "--relative",
                "--no-renames",
                "--no-ext-diff",
                "--ignore-submodules",
                "HEAD",
                "--",
            ]),
            commit,
        })
    }

    pub(super) fn paths_changed_by(&self, commits: &[&str]) -> BTreeSet<String> {
        let changed = |commit| {
            self.names(&[
                "diff-tree",
                "-r",
                "-z",
                "--root",
                "--name-only",
                "--no-commit-id",
                "--relative",
                commit,
            ])
        };
        commits.iter().copied().flat_map(changed).collect()
    }

    /// Visits what each path holds in a commit, if it is there.
    pub(super) fn read(
        &self,
        commit: Option<&str>,
        paths: &[String],
        mut visit: impl FnMut(&str, Option<Content>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut child = match commit.filter(|_| !paths.is_empty()) {
            Some(commit) => {
                let mut requests = tempfile::tempfile()?;
                let lines: String = paths
                    .iter()
                    .flat_map(|path| {
                        [commit, ":./", if path.contains('\n') { "?" } else { path }, "\n"]
                    })
                    .collect();
                requests.write_all(lines.as_bytes())?;
                requests.rewind()?;
                self.command(&["cat-file", "--batch"])
                    .stdin(requests)
                    .stdout(Stdio::piped())
                    .spawn()
                    .ok()
            }
            None => None,
        };
        let mut answers = child.as_mut().and_then(|child| child.stdout.take()).map(BufReader::new);
        let visited = paths.iter().try_for_each(|path| {
            visit(path, answers.as_mut().map(next_blob).transpose()?.flatten())
        });
        drop(answers);
        child.map(|mut child| child.wait()).transpose()?;
        visited
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
            .args(arguments)
            .current_dir(&self.root);
        git.env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null()).stderr(Stdio::null());
        git
    }

    fn text(&self, arguments: &[&str]) -> Option<String> {
        let output =
            self.command(arguments).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn names(&self, arguments: &[&str]) -> BTreeSet<String> {
        self.text(arguments).unwrap_or_default().split_terminator('\0').map(str::to_owned).collect()
    }
}

/// Reads `ID TYPE SIZE` and the object after it, or a line that says it is missing.
fn next_blob(answers: &mut impl BufRead) -> io::Result<Option<Content>> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let [_, kind, size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
        return Ok(None);
    };
    let Ok(size) = size.parse() else { return Ok(None) };
    let content = Content::from_reader(&mut answers.take(size))?;
    answers.read_exact(&mut [0])?;
    Ok((kind == "blob").then_some(content))
}

/// The working trees of the repository that a folder is in, itself included.
pub(crate) fn worktrees(folder: &Path) -> Vec<String> {
    let list = Git::new(folder).text(&["worktree", "list", "--porcelain"]).unwrap_or_default();
    let trees = list.lines().filter_map(|line| line.strip_prefix("worktree "));
    // If the workspace is part of a larger tree, the rest of that one is not thereby granted.
    trees
        .filter(|tree| !folder.starts_with(tree) || folder.join(".git").is_file())
        .map(str::to_owned)
        .collect()
}
