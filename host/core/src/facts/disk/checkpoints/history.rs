//! Reads a session's checkpoints.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, slice};

use jiff::Timestamp;
use serde::Serialize;

use super::log::{Changer, CheckpointKind, Entry, Log, changes_by_path};
use super::settings::CheckpointSettings;
use super::state::CheckpointState;
use super::version::{Content, Version, is_same};
use crate::event::ChangeKind;
use crate::facts::disk::git::Git;
use crate::facts::disk::objects::{Location, Objects};
use crate::facts::disk::subtree::is_within;

/// The checkpoints of one session in one worktree, oldest first.
pub struct History {
    pub(super) root: PathBuf,
    pub(super) objects: Objects,
    pub(super) settings: CheckpointSettings,
    pub(super) entries: Vec<Entry>,
    /// The number of entries that could not be read.
    pub damaged: usize,
}

/// A state of the workspace that an undo can return to.
#[derive(Debug, Serialize)]
pub struct Checkpoint {
    pub id: String,
    pub time: Timestamp,
    pub kind: CheckpointKind,
    /// The prompt or the command.
    pub label: String,
    /// What the agent changed in the turn or the call that followed.
    pub files: Vec<ChangedFile>,
}

/// A file that the agent changed. The path of a directory ends with `/`.
#[derive(Debug, Serialize)]
pub struct ChangedFile {
    pub path: String,
    pub kind: ChangeKind,
}

/// The checkpoint to return to after a halt.
#[derive(Debug, Serialize)]
pub struct ReturnPoint {
    id: String,
    description: &'static str,
}

impl fmt::Display for ReturnPoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "To return to {}, run `fusebox undo --to {}`.", self.description, self.id)
    }
}

impl History {
    /// Reads the checkpoints of the worktree at `root`.
    pub fn read(root: &Path, location: Location, state: &CheckpointState) -> io::Result<Self> {
        Self::read_range(root, location, state, 0..state.log_bytes)
    }

    pub(super) fn read_range(
        root: &Path,
        location: Location,
        state: &CheckpointState,
        positions: Range<u64>,
    ) -> io::Result<Self> {
        let (mut entries, damaged) = Log::at(&location).read(positions)?;
        entries.retain(|entry| Some(entry.time) >= state.kept_since);
        let settings = state.settings.clone().unwrap_or_default();
        // An undo has to save what it replaces, even if the store is full.
        let objects = Objects::new(location, u64::MAX);
        Ok(Self { root: root.to_owned(), objects, settings, entries, damaged })
    }

    /// Returns the root of the worktree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn checkpoints(&self) -> Vec<Checkpoint> {
        let describe = |(index, entry): (usize, &Entry)| {
            let files = changed_files(match entry.kind {
                CheckpointKind::Start | CheckpointKind::Turn => self.turn_from(index),
                CheckpointKind::Other => return None,
                _ => slice::from_ref(entry),
            });
            let Entry { time, kind, .. } = *entry;
            let (id, label) = (entry.id.clone(), entry.label.clone());
            (kind != CheckpointKind::Start || !files.is_empty()).then_some(Checkpoint {
                id,
                time,
                kind,
                label,
                files,
            })
        };
        self.entries.iter().enumerate().filter_map(describe).collect()
    }

    pub fn contains(&self, id: &str) -> bool {
        self.entries.iter().any(|entry| entry.id == id)
    }

    /// Returns the id of the checkpoint at the start of the latest turn.
    pub fn latest_turn(&self) -> Option<&str> {
        // In a very long turn, that checkpoint can have expired.
        let turn = self.entries.iter().rfind(|entry| entry.kind == CheckpointKind::Turn);
        turn.or(self.entries.first()).map(|entry| entry.id.as_str())
    }

    /// Returns the id of the checkpoint at the last passing check.
    pub fn last_green(&self) -> Option<&str> {
        let green = self.entries.iter().rfind(|entry| entry.kind == CheckpointKind::Green);
        green.map(|entry| entry.id.as_str())
    }

    /// Returns when a turn last started or the agent last changed a file.
    pub fn last_activity(&self) -> Option<Timestamp> {
        let is_activity =
            |entry: &&Entry| matches!(entry.kind, CheckpointKind::Turn | CheckpointKind::Call);
        self.entries.iter().rfind(is_activity).map(|entry| entry.time)
    }

    /// Returns the last passing check or start of a turn that the agent has changed files after.
    pub fn return_point(&self) -> Option<ReturnPoint> {
        let is_agents = |entry: &Entry| {
            entry.changes.iter().any(|change| matches!(change.by, Changer::Agent(_)))
        };
        let before = self.entries.get(..self.entries.iter().rposition(is_agents)?)?;
        before.iter().rev().find_map(|entry| {
            let description = match entry.kind {
                CheckpointKind::Green => "the last passing check",
                CheckpointKind::Turn => "the start of the last turn that changed files",
                CheckpointKind::Start => "the start of the session",
                _ => return None,
            };
            Some(ReturnPoint { id: entry.id.clone(), description })
        })
    }

    /// Returns what the agent has changed since a checkpoint.
    pub fn changed_since(&self, id: &str) -> Vec<ChangedFile> {
        changed_files(self.entries_from(id))
    }

    pub(super) fn entries_from(&self, id: &str) -> &[Entry] {
        let index = self.entries.iter().rposition(|entry| entry.id == id);
        index.and_then(|index| self.entries.get(index..)).unwrap_or_default()
    }

    /// Writes the content of a file or a symlink to `target`.
    pub(super) fn copy_content(&self, version: &Version, target: &mut dyn Write) -> io::Result<()> {
        let id = version.id().ok_or_else(|| io::Error::other("it was not saved"))?;
        let git = Git::discover(&self.root).filter(|_| !self.objects.contains(id));
        let copy = |content: &mut dyn Read| id.copy_verified(content, target);
        match (&version.content, git) {
            (Content::Committed { blob, .. }, Some(git)) => git.read_blob(blob, None, copy),
            (Content::Lfs { blob, path, .. }, Some(git)) => git.read_blob(blob, Some(path), copy),
            _ => id.copy_verified(&mut self.objects.open(id)?, target),
        }
    }

    /// Returns the entries of the turn that starts at `index`, up to any undo.
    fn turn_from(&self, index: usize) -> &[Entry] {
        let rest = self.entries.get(index + 1..).unwrap_or_default();
        let is_end =
            |entry: &Entry| matches!(entry.kind, CheckpointKind::Turn | CheckpointKind::Undo);
        rest.split(is_end).next().unwrap_or_default()
    }
}

/// Returns the net effect of the changes that an undo would revert.
fn changed_files(entries: &[Entry]) -> Vec<ChangedFile> {
    let mut files = Vec::new();
    for (path, mut changes) in changes_by_path(entries) {
        changes.retain(|change| change.by.is_revertible());
        let Some((first, last)) = changes.first().zip(changes.last()) else { continue };
        let (before, after) = (first.before.as_ref(), last.after.as_ref());
        let kind = match (before, after) {
            _ if is_same(before, after) => continue,
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        files.push(ChangedFile { path: display_path(path, before, after), kind });
    }
    without_implied_directories(files, |file| &file.path)
}

pub(super) fn display_path(path: &str, one: Option<&Version>, other: Option<&Version>) -> String {
    let is_directory = one.into_iter().chain(other).all(|version| version.mode.is_directory());
    if is_directory { format!("{path}/") } else { path.to_owned() }
}

/// Sorts items by path, and drops each directory that has another item under it.
pub(super) fn without_implied_directories<T>(
    mut items: Vec<T>,
    path: impl Fn(&T) -> &str,
) -> Vec<T> {
    items.sort_by(|one, other| path(other).cmp(path(one)));
    items.dedup_by(|parent, child| {
        path(parent).ends_with('/') && is_within(path(child), path(parent))
    });
    items.reverse();
    items
}
