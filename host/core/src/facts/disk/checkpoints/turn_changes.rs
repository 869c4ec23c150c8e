//! The files that the agent has changed in the current turn, with their earlier versions.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;

use super::history::History;
use super::log::Changer;
use super::state::{CheckpointState, Turn};
use super::version::{Version, is_same};
use crate::event::ChangeKind;
use crate::facts::disk::objects::Location;

pub(in crate::facts::disk) struct TurnChanges {
    history: History,
    pub(in crate::facts::disk) files: BTreeMap<String, TurnChange>,
}

/// The net change to one file or symlink.
pub(in crate::facts::disk) struct TurnChange {
    before: Option<Version>,
    after: Option<Version>,
    pub(in crate::facts::disk) is_ignored: bool,
}

impl TurnChanges {
    /// Returns `None` if the log does not cover the whole turn. Without a `turn`, as in a
    /// supervised run, the whole session counts as one.
    pub(in crate::facts::disk) fn read(
        root: &Path,
        location: Location,
        state: &CheckpointState,
        turn: Option<&Turn>,
    ) -> io::Result<Option<Self>> {
        let history =
            History::read_range(root, location, state, state.turn_position..state.log_bytes)?;
        let started = turn.map(|turn| turn.started).or(state.started);
        let has_restarted = state.restarted > turn.map(|turn| turn.started);
        if state.settings.is_none()
            || has_restarted
            || state.kept_since > started
            || history.entries.is_empty()
            || history.damaged > 0
        {
            return Ok(None);
        }
        let mut files = BTreeMap::new();
        let file =
            |version: &Option<Version>| version.clone().filter(|found| !found.mode.is_directory());
        for entry in &history.entries {
            for change in &entry.changes {
                // What someone else did before the agent touched a file is not the agent's change.
                if change.by.may_be_reverted() || files.contains_key(&change.path) {
                    let (before, is_ignored) = (file(&change.before), change.is_ignored);
                    let first = TurnChange { before, after: None, is_ignored };
                    files.entry(change.path.clone()).or_insert(first).after = file(&change.after);
                }
            }
            // A run is responsible for every change, however it was made.
            for path in entry.from_git.iter().filter(|_| turn.is_some()) {
                files.remove(path);
            }
        }
        // A change by an unknown author counts only if the agent was changing files too.
        let mut changes = history.entries.iter().flat_map(|entry| &entry.changes);
        let was_active = changes.any(|change| matches!(change.by, Changer::Agent(_)));
        files.retain(|_, change| {
            was_active && !is_same(change.before.as_ref(), change.after.as_ref())
        });
        Ok(Some(Self { history, files }))
    }

    /// Returns the text before and after a change, unless one of them is not available as text.
    /// The text of a file that does not exist is empty.
    pub(in crate::facts::disk) fn texts(&self, change: &TurnChange) -> Option<(String, String)> {
        let text = |version: &Option<Version>| self.history.text(version.as_ref()).ok();
        Some((text(&change.before)?, text(&change.after)?))
    }

    /// Writes a file's earlier version, if it had one, under another `root`.
    pub(in crate::facts::disk) fn write_original(&self, root: &Dir, path: &str) -> io::Result<()> {
        let before = self.files.get(path).and_then(|change| change.before.as_ref());
        before.map_or(Ok(()), |version| self.history.write(root, path, version))
    }
}

impl TurnChange {
    pub(in crate::facts::disk) fn kind(&self) -> ChangeKind {
        match (&self.before, &self.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }
}
