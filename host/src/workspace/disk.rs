//! Describes a session's workspace on this machine to the pipeline.

use std::path::PathBuf;

use fusebox_core::facts::PathResolver;
use fusebox_core::facts::disk::checkpoints::{CheckpointSettings, Location};
use fusebox_core::pipeline::DiskWorkspace;
use jiff::{SignedDuration, Timestamp};

use crate::journal::Journal;
use crate::store::SessionRecord;
use crate::store::run::Phase;

/// A call that has been open for longer than this belongs to a client that has died.
pub(crate) const LONGEST_CALL: SignedDuration = SignedDuration::from_mins(30);

/// The parts of a session that its workspace depends on. They are copied, so that the session can
/// change while the workspace is in use.
pub(crate) struct SessionDisk<'a> {
    journal: &'a Journal,
    id: Option<i64>,
    root: String,
    store: PathBuf,
    checkpoints: Location,
    state_file: Option<PathBuf>,
    is_unattended: bool,
}

impl<'a> SessionDisk<'a> {
    pub(crate) fn new(journal: &'a Journal, session: &SessionRecord) -> Self {
        let run = session.state.run.as_ref();
        Self {
            journal,
            id: session.id,
            root: session.workspace.clone(),
            store: journal.session_dir(&session.key),
            checkpoints: journal.checkpoints(&session.key),
            state_file: run.map(|run| run.state_file.clone()),
            is_unattended: run.is_some_and(|run| run.progress.phase == Phase::Working),
        }
    }

    /// Calls `work` with the session's workspace, or with the worktree that `paths` describes.
    pub(crate) fn open<T>(
        &self,
        paths: &PathResolver,
        settings: &CheckpointSettings,
        work: impl FnOnce(&mut DiskWorkspace) -> T,
    ) -> T {
        let root = paths.workspace().unwrap_or_default();
        let has_other_writers = |since| self.has_other_writers(root, since);
        let mut workspace = DiskWorkspace::new(paths, &self.store)
            .with_checkpoints(Some(self.checkpoints.clone()), settings);
        workspace.is_unattended = self.is_unattended;
        workspace.is_other_worktree = root != self.root;
        workspace.excluded_file = self.state_file.as_deref();
        workspace.has_other_writers = &has_other_writers;
        work(&mut workspace)
    }

    fn has_other_writers(&self, root: &str, since: Option<Timestamp>) -> bool {
        // If the lookup fails, no other session can excuse a change.
        let active = self
            .journal
            .sessions_active_in(root, Timestamp::now() - LONGEST_CALL)
            .inspect_err(|error| {
                tracing::warn!("cannot look up the other sessions in the workspace: {error:#}");
            });
        active.iter().flatten().any(|other: &SessionRecord| {
            other.id != self.id && other.state.pipeline.may_have_written_since(since)
        })
    }
}
