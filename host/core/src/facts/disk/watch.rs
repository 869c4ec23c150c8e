//! The state that a session keeps in the journal between scans.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::checkpoints::CheckpointState;
use super::reflog::Reflog;
use super::store::FileNumber;

/// At most this many unreadable paths are reported by name.
const MAX_UNREADABLE_PATHS: usize = 10;

/// The small part of a session's scan state. The rest is in numbered files, which are written
/// before the journal refers to them, so the two agree after a crash at any point.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Watch {
    pub(super) snapshot: FileNumber,
    #[serde(rename = "ledger")]
    pub(super) baselines: FileNumber,
    pub(super) tracked: FileNumber,
    /// The commit that the session started on.
    pub(super) commit: Option<String>,
    pub(super) reflog: Option<Reflog>,
    /// The reflog of each submodule, by its directory with a trailing slash.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) submodules: BTreeMap<String, Reflog>,
    /// The state of each other worktree that the session has worked in, by its root.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) worktrees: BTreeMap<String, Watch>,
    #[serde(skip_serializing_if = "CheckpointState::is_empty")]
    pub(super) checkpoints: CheckpointState,
    /// The time of the first scan.
    pub(super) started: Option<SystemTime>,
    pub(crate) is_too_large: bool,
    /// The gaps that have been recorded, so that none is recorded twice.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    known_gaps: BTreeSet<WatchGap>,
    /// The gaps that the caller has not taken yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    new_gaps: Vec<WatchGap>,
}

/// A reason why some changes in the workspace may go unreported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WatchGap {
    /// The workspace has too many files, and is no longer scanned.
    TooLarge,
    /// The stored snapshot or baselines could not be used, and were rebuilt.
    BaselineLost,
    /// The repository no longer has the commit that the session started on.
    CommitLost,
    /// A file or directory cannot be read. The path is relative to the workspace.
    Unreadable(String),
    /// More paths are unreadable than are reported by name.
    MoreUnreadable,
    /// The workspace directory does not exist.
    WorkspaceMissing,
}

impl Watch {
    /// Returns the gaps that were found since the last call. Each gap is returned once.
    pub(crate) fn take_gaps(&mut self) -> Vec<WatchGap> {
        let mut gaps = std::mem::take(&mut self.new_gaps);
        gaps.extend(self.worktrees.values_mut().flat_map(Self::take_gaps));
        gaps
    }

    /// Returns why files could not be saved, if that has happened since the last call.
    pub(crate) fn take_saving_problem(&mut self) -> Option<String> {
        let in_worktrees = self.worktrees.values_mut().filter_map(Self::take_saving_problem).last();
        self.checkpoints.problem.take().or(in_worktrees)
    }

    /// Returns the state of the checkpoints in each worktree. `None` stands for the workspace.
    pub(crate) fn checkpoints(&self) -> impl Iterator<Item = (Option<&str>, &CheckpointState)> {
        let others =
            self.worktrees.iter().map(|(root, watch)| (Some(root.as_str()), &watch.checkpoints));
        std::iter::once((None, &self.checkpoints)).chain(others)
    }

    /// Declares that no earlier state will be used again, so that its files can be removed.
    ///
    /// Deserializing a `Watch` has the same effect.
    pub(crate) fn mark_committed(&mut self) {
        for number in [
            &mut self.snapshot,
            &mut self.baselines,
            &mut self.tracked,
            &mut self.checkpoints.versions,
        ] {
            number.mark_committed();
        }
        self.worktrees.values_mut().for_each(Self::mark_committed);
    }

    pub(super) fn stop_as_too_large(&mut self) {
        self.is_too_large = true;
        self.record_gap(WatchGap::TooLarge);
    }

    pub(super) fn record_gap(&mut self, mut gap: WatchGap) {
        let is_path = |gap: &&WatchGap| matches!(gap, WatchGap::Unreadable(_));
        if is_path(&&gap)
            && !self.known_gaps.contains(&gap)
            && self.known_gaps.iter().filter(is_path).count() >= MAX_UNREADABLE_PATHS
        {
            gap = WatchGap::MoreUnreadable;
        }
        if self.known_gaps.insert(gap.clone()) && !self.new_gaps.contains(&gap) {
            self.new_gaps.push(gap);
        }
    }

    /// Records that a gap has ended, so that it is reported again if it recurs.
    pub(super) fn close_gap(&mut self, gap: &WatchGap) {
        self.known_gaps.remove(gap);
    }
}

impl fmt::Display for WatchGap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::TooLarge => {
                "changes on disk are not checked or saved, because the workspace has too many files to watch"
            }
            Self::BaselineLost => {
                "some earlier changes may have been missed, because the session's record of the \
                 workspace was missing, damaged or written by a newer version of Fusebox"
            }
            Self::CommitLost => {
                "changed files cannot be compared with their original content, because the commit \
                 that the session started on is no longer in the repository"
            }
            // The agent can choose the name, so control characters are escaped.
            Self::Unreadable(path) => {
                let path = if path.is_empty() { "." } else { path }.escape_debug();
                return write!(
                    formatter,
                    "the contents of `{path}` are not checked, because it cannot be read"
                );
            }
            Self::MoreUnreadable => {
                "more files or directories are not checked, because they cannot be read"
            }
            Self::WorkspaceMissing => {
                "changes on disk are not checked, because the workspace directory does not exist"
            }
        })
    }
}
