//! Finds what a session has stored about a worktree other than the one that is being scanned.

use std::io;
use std::path::{Path, PathBuf};

use super::baselines::Baselines;
use super::store::{FileNumber, Store};
use super::watch::Watch;
use crate::event::Fingerprint;

/// Where the baselines of another of the session's worktrees are stored.
pub(super) struct OtherWorktree {
    /// `None` for the session's own workspace.
    pub(super) root: Option<String>,
    store: Store,
    baselines: FileNumber,
}

impl OtherWorktree {
    pub(super) fn session_workspace(store: Option<&Path>, watch: &Watch) -> Self {
        Self { root: None, store: Store::new(store), baselines: watch.baselines }
    }

    /// Returns the worktrees that the session has entered.
    pub(super) fn list(store: Option<&Path>, watch: &Watch) -> Vec<Self> {
        let describe = |(root, watch): (&String, &Watch)| Self {
            root: Some(root.clone()),
            store: Store::new(store_of(store, root).as_deref()),
            baselines: watch.baselines,
        };
        watch.worktrees.iter().map(describe).collect()
    }

    pub(super) fn load(&self) -> io::Result<Baselines> {
        self.store.load(self.baselines).map(Option::unwrap_or_default)
    }
}

pub(super) fn store_of(session_store: Option<&Path>, root: &str) -> Option<PathBuf> {
    Some(session_store?.join("worktrees").join(Fingerprint::of(root).to_string()))
}
