//! Works out what an undo would change, and what it has to leave alone.

use std::collections::BTreeSet;
use std::{fmt, io};

use cap_std::fs::Dir;

use super::commits::MovedHead;
use super::history::{History, display_path, without_implied_directories};
use super::log::{Changer, FileChange, changes_by_path};
use super::saver::Saver;
use super::version::{Reason, Version, is_same};
use crate::event::ChangeKind;
use crate::facts::disk::git::Git;
use crate::facts::disk::names;
use crate::facts::disk::parent::Parent;
use crate::facts::disk::subtree::is_within;

/// What an undo would do.
#[derive(Debug, PartialEq)]
pub struct Plan {
    /// The id of the checkpoint to return to.
    pub checkpoint: String,
    pub moved_head: Option<MovedHead>,
    /// Sorted by path, so a directory comes before its contents.
    pub(super) steps: Vec<Step>,
}

/// A path that differs from the checkpoint.
#[derive(Debug, PartialEq)]
pub struct Step {
    /// The path for display, which ends with `/` for a directory.
    pub name: String,
    /// Why the path is left alone, if it is.
    pub obstacle: Option<Obstacle>,
    pub(super) path: String,
    pub(super) current: Option<Version>,
    pub(super) target: Option<Version>,
    is_ignored: bool,
}

/// Why an undo leaves a path alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// Someone else changed the file after the agent did.
    Conflict,
    /// It is not known who changed the file.
    UnknownAuthor,
    /// The earlier version cannot be restored, for this reason.
    EarlierNotSaved(&'static str),
    /// The current version cannot be saved, for this reason, so replacing it would lose it.
    CurrentNotSaved(&'static str),
}

impl Obstacle {
    /// Returns whether a forced undo changes the path anyway.
    pub fn yields_to_force(self) -> bool {
        matches!(self, Self::Conflict | Self::UnknownAuthor)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict => write!(formatter, "both the agent and someone else changed it"),
            Self::UnknownAuthor => {
                write!(formatter, "someone other than the agent may have changed it")
            }
            Self::EarlierNotSaved(reason) => {
                write!(formatter, "its earlier version is not saved, because {reason}")
            }
            Self::CurrentNotSaved(reason) => {
                write!(
                    formatter,
                    "its current version cannot be saved, because {reason}; move it away first"
                )
            }
        }
    }
}

impl Step {
    /// Returns one word for what the undo does to the path.
    pub fn verb(&self) -> &'static str {
        match self.kind() {
            _ if self.obstacle.is_some() => "keep",
            ChangeKind::Added => "recreate",
            ChangeKind::Deleted => "remove",
            _ => "restore",
        }
    }

    /// Returns what the undo does to the path.
    pub fn kind(&self) -> ChangeKind {
        match (&self.current, &self.target) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }
}

impl Plan {
    /// Returns the steps to show the user. A directory is implied by the files in it.
    pub fn steps(&self) -> Vec<&Step> {
        without_implied_directories(self.steps.iter().collect(), |step| &step.name)
    }

    pub fn changes_anything(&self) -> bool {
        self.unobstructed().next().is_some()
    }

    pub(super) fn unobstructed(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| step.obstacle.is_none())
    }

    pub(super) fn changes(&self) -> Vec<FileChange> {
        let change = |step: &Step| FileChange {
            path: step.path.clone(),
            by: Changer::Undo,
            before: step.current.clone(),
            after: step.target.clone(),
            is_ignored: step.is_ignored,
            is_own: false,
        };
        self.unobstructed().map(change).collect()
    }
}

impl History {
    /// Plans the return to a checkpoint, and saves the current version of each file involved.
    ///
    /// If there are any `paths`, only they and their contents are considered.
    pub fn plan(&self, checkpoint: &str, paths: &[String], is_forced: bool) -> io::Result<Plan> {
        let root = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        let (entries, mut steps) = (self.entries_from(checkpoint), Vec::new());
        let mut saver = Saver::new(&self.objects, &self.settings);
        for (path, changes) in changes_by_path(entries) {
            let is_selected = paths.is_empty() || paths.iter().any(|named| is_within(path, named));
            let is_parent = paths.iter().any(|named| is_within(named, path));
            if (is_selected || is_parent)
                && changes.iter().any(|change| change.by.may_be_reverted())
            {
                let current = match Parent::find(&root, path)? {
                    Some(parent) => saver.save(&parent.dir, parent.name, path)?,
                    None => None,
                };
                let step = self.step(path, &changes, current, is_forced);
                // A parent is restored only if the selected path cannot exist without it.
                steps.extend(step.filter(|step| {
                    is_selected
                        || (is_directory(step.target.as_ref())
                            && !is_directory(step.current.as_ref()))
                }));
            }
        }
        keep_occupied_directories(&root, &mut steps);

        let moves: Vec<_> = entries.iter().filter_map(|entry| entry.head.as_ref()).collect();
        let git = Git::discover(&self.root).filter(|_| paths.is_empty());
        let moved_head = git.map(|git| MovedHead::new(&git, &moves)).transpose()?.flatten();
        Ok(Plan { checkpoint: checkpoint.to_owned(), moved_head, steps })
    }

    /// Returns whether any checkpoint mentions `path` or something under it.
    pub fn mentions(&self, path: &str) -> bool {
        self.entries
            .iter()
            .flat_map(|entry| &entry.changes)
            .any(|change| is_within(&change.path, path))
    }

    /// Returns `None` if the path is already as it should be.
    fn step(
        &self,
        path: &str,
        changes: &[&FileChange],
        current: Option<Version>,
        is_forced: bool,
    ) -> Option<Step> {
        // What someone else did before the agent touched the file is kept.
        let own = changes.iter().position(|change| change.by.is_revertible());
        let start =
            own.or_else(|| changes.iter().position(|change| change.by.may_be_reverted()))?;
        let changes = changes.get(start..)?;
        let (target, is_ignored) =
            changes.first().map(|first| (first.before.clone(), first.is_ignored))?;
        if is_same(target.as_ref(), current.as_ref()) {
            return None;
        }
        let obstacle = if let Some(lost) =
            target.as_ref().filter(|version| !version.is_restorable(&self.objects))
        {
            let reason =
                lost.not_saved().map_or("newer versions have displaced it", Reason::describe);
            Some(Obstacle::EarlierNotSaved(reason))
        } else if let Some(reason) = current.as_ref().and_then(Version::not_saved) {
            Some(Obstacle::CurrentNotSaved(reason.describe()))
        } else if is_forced {
            None
        } else if own.is_none() {
            Some(Obstacle::UnknownAuthor)
        } else {
            (!is_agents_alone(changes, current.as_ref())).then_some(Obstacle::Conflict)
        };
        let name = display_path(path, target.as_ref(), current.as_ref());
        Some(Step { name, obstacle, path: path.to_owned(), current, target, is_ignored })
    }
}

/// Returns whether `changes` lead to `current` without any change by someone else.
fn is_agents_alone(changes: &[&FileChange], current: Option<&Version>) -> bool {
    // An undo is logged before it runs, so it may not have reached this file.
    let leads_to = |change: &FileChange, next: Option<&Version>| {
        is_same(change.after.as_ref(), next)
            || (change.by == Changer::Undo && is_same(change.before.as_ref(), next))
    };
    let next_versions =
        changes.iter().skip(1).map(|change| change.before.as_ref()).chain([current]);
    changes
        .iter()
        .zip(next_versions)
        .all(|(change, next)| change.by.is_revertible() && leads_to(change, next))
}

fn is_directory(version: Option<&Version>) -> bool {
    version.is_some_and(|version| version.mode.is_directory())
}

/// Drops the removal of each directory that will still contain something.
fn keep_occupied_directories(root: &Dir, steps: &mut Vec<Step>) {
    let mut removed = BTreeSet::new();
    steps.reverse();
    steps.retain(|step| {
        if step.target.is_some() || step.obstacle.is_some() {
            return true;
        }
        let is_removed = |entry: io::Result<cap_std::fs::DirEntry>| {
            let name = entry.map(|entry| names::encode(entry.file_name().as_encoded_bytes()));
            name.is_ok_and(|name| removed.contains(&format!("{}/{name}", step.path)))
        };
        let will_be_empty = !is_directory(step.current.as_ref())
            || root
                .read_dir(names::decode(&step.path))
                .is_ok_and(|mut entries| entries.all(is_removed));
        will_be_empty && removed.insert(step.path.clone())
    });
    steps.reverse();
}
