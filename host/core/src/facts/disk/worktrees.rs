//! Relates the changes in the worktrees that one session has worked in.
//!
//! Each worktree has its own [`Watch`] and its own store. Policies see paths that are relative to
//! the worktree, so a file has the same name in all of them.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::baselines::Baselines;
use super::other_worktree::{OtherWorktree, store_of};
use super::{Disk, Watch};
use crate::event::{Author, Change, ChangeKind};
use crate::facts::PathResolver;

impl<'a> Disk<'a> {
    /// Like [`Disk::new`], where `paths` describes another worktree than the session's own.
    pub(crate) fn in_worktree(
        paths: &'a PathResolver,
        store: Option<&Path>,
        watch: &'a mut Watch,
    ) -> Self {
        let root = paths.workspace().unwrap_or_default();
        let mut others = OtherWorktree::list(store, watch);
        others.retain(|other| other.root.as_deref() != Some(root));
        others.push(OtherWorktree::session_workspace(store, watch));
        let watch = watch.worktrees.entry(root.to_owned()).or_default();
        Self { others, ..Self::new(paths, store_of(store, root).as_deref(), watch) }
    }

    /// Returns the paths that the agent has committed in other worktrees. Git can bring those
    /// commits here, and they are still the agent's work.
    pub(super) fn committed_elsewhere(&self) -> io::Result<BTreeSet<String>> {
        let mut paths = BTreeSet::new();
        for other in &self.others {
            paths.append(&mut other.load()?.committed_by_agent);
        }
        Ok(paths)
    }

    /// Stops watching the worktrees that have been removed. The agent's changes went with them, so
    /// those files are reported as restored, unless they also differ here.
    pub(super) fn forget_removed_worktrees(
        &mut self,
        own: &mut Baselines,
    ) -> io::Result<Vec<Change>> {
        let mut restored = Vec::new();
        for other in self.others.iter().filter(|other| self.is_removed(other)) {
            let mut baselines = other.load()?;
            own.committed_by_agent.append(&mut baselines.committed_by_agent);
            for (path, entry) in baselines.entries_under("") {
                if entry.differs() && !own.entry(path).is_some_and(|entry| entry.differs()) {
                    restored.push(Change::new(
                        self.classify(path),
                        ChangeKind::Restored,
                        Author::Agent,
                    ));
                }
            }
        }
        self.watch.worktrees.retain(|root, _| Path::new(root).exists());
        Ok(restored)
    }

    pub(super) fn has_removed_worktree(&self) -> bool {
        self.others.iter().any(|other| self.is_removed(other))
    }

    /// Only the watch of the session's own workspace lists the others, and so can forget them.
    fn is_removed(&self, other: &OtherWorktree) -> bool {
        let root = other.root.as_ref();
        root.is_some_and(|root| {
            self.watch.worktrees.contains_key(root) && !Path::new(root).exists()
        })
    }
}
