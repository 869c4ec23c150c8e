//! Finds a project's checkpoints, and returns the workspace to one of them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use fusebox_core::facts::disk::checkpoints::{History, Plan};
use fusebox_core::facts::disk::in_other_worktrees;
use fusebox_core::facts::redact;
use fusebox_core::pipeline::{DiskWorkspace, SessionState};
use jiff::Timestamp;

use super::access::Admin;
use crate::journal::SessionKey;
use crate::store::{Record, SessionRecord};
use crate::workspace::{LONGEST_CALL, SessionDisk, histories, local_paths};
use crate::{config, messages};

/// The name of the checkpoint at the last passing check.
const GREEN: &str = "green";

/// The checkpoints of one session in one worktree.
pub(crate) struct SessionHistory {
    pub(crate) session: SessionKey,
    pub(crate) history: History,
}

/// A checkpoint that the user has selected.
pub(crate) struct CheckpointSelection {
    pub(crate) source: SessionHistory,
    pub(crate) checkpoint: String,
}

pub(crate) struct UndoOutcome {
    /// The checkpoint that holds the state from before the undo.
    pub(crate) checkpoint: String,
    pub(crate) failures: BTreeMap<String, io::Error>,
}

impl Admin {
    /// Returns the checkpoints of the project around `directory`, with the latest session last.
    ///
    /// `session` is an id or an id prefix that selects one session.
    pub(crate) fn checkpoints(
        &self,
        directory: &Path,
        session: Option<&str>,
    ) -> anyhow::Result<Vec<SessionHistory>> {
        let sessions = match session {
            Some(name) => vec![self.journal.require_session(name)?],
            None => self.sessions_around(directory)?,
        };
        let (project, mut found) = (config::project_root(directory), Vec::new());
        for record in sessions {
            // In another worktree than the session's own, only that worktree's checkpoints apply.
            let is_visitor = session.is_none()
                && in_other_worktrees(&project).contains(&record.workspace.clone().into());
            let mut own = histories(&self.journal, &record)?;
            own.retain(|history| {
                history.latest_turn().is_some()
                    && history.root().is_dir()
                    && (!is_visitor || history.root() == project)
            });
            found.extend(
                own.into_iter()
                    .map(|history| SessionHistory { session: record.key.clone(), history }),
            );
        }
        found.sort_by_key(|entry| entry.history.last_activity());
        Ok(found)
    }

    /// Finds the checkpoint with this id, or by default the start of the latest turn.
    pub(crate) fn select_checkpoint(
        &self,
        directory: &Path,
        session: Option<&str>,
        name: Option<&str>,
    ) -> anyhow::Result<CheckpointSelection> {
        let mut all = self.checkpoints(directory, session)?;
        ensure!(
            !all.is_empty(),
            "there are no checkpoints for {}; they are saved while a guarded agent works there",
            directory.display()
        );
        if let Some(id) = name.filter(|name| *name != GREEN) {
            all.retain(|entry| entry.history.contains(id));
        }
        let Some(mut source) = all.pop() else {
            bail!(
                "there is no checkpoint `{}`; run `fusebox checkpoints` to list them",
                name.unwrap_or_default()
            );
        };
        self.catch_up(&mut source)?;
        let checkpoint = match name {
            Some(GREEN) => source.history.last_green().with_context(|| {
                format!("no check has passed in the {}; run `fusebox checkpoints` to choose another checkpoint", source.session)
            })?,
            Some(id) => id,
            None => source.history.latest_turn().context("the checkpoints have just been removed")?,
        };
        Ok(CheckpointSelection { checkpoint: checkpoint.to_owned(), source })
    }

    /// Adds the changes that no hook has seen, such as those of an interrupted call. Returns the
    /// paths that are not saved, with the reasons.
    pub(crate) fn catch_up(
        &self,
        source: &mut SessionHistory,
    ) -> anyhow::Result<BTreeMap<String, &'static str>> {
        let (lock, mut session) = self.lock_session(&source.session)?;
        let is_recent = Timestamp::now().duration_since(session.updated) < LONGEST_CALL;
        let root = source.history.root().to_owned();
        let unsaved = self.with_workspace(&mut session, &root, |workspace, state| {
            workspace.catch_up(state, is_recent)?;
            workspace.unsaved(state)
        })?;
        self.save_session(&mut session, &lock, &[])?;
        if let Some(history) =
            histories(&self.journal, &session)?.into_iter().find(|history| history.root() == root)
        {
            source.history = history;
        }
        Ok(unsaved)
    }

    /// Carries out a plan, unless `make_plan` shows that the files have changed since it was made.
    pub(crate) fn undo(
        &self,
        source: &SessionHistory,
        plan: &Plan,
        make_plan: impl FnOnce() -> io::Result<Plan>,
    ) -> anyhow::Result<UndoOutcome> {
        // While this lock is held, the agent can start no call.
        let (lock, mut session) = self.lock_session(&source.session)?;
        ensure!(
            make_plan()? == *plan,
            "the files have changed since they were listed, so nothing was restored; run the command again"
        );
        let checkpoint =
            self.with_workspace(&mut session, source.history.root(), |workspace, state| {
                workspace.record_undo(state, plan)
            })?;
        let steps = plan.steps().into_iter().filter(|step| step.obstacle.is_none());
        let mut files: Vec<_> = steps.map(|step| step.name.clone()).collect();
        // The names come from the disk, so they have not been masked yet.
        for name in &mut files {
            redact(name);
        }
        session.state.outbox.tell_model(messages::undone(&files));
        let record = Record::Undo { checkpoint: plan.checkpoint.clone(), files: files.len() };
        self.save_session(&mut session, &lock, &[record])?;
        Ok(UndoOutcome { checkpoint, failures: source.history.restore(plan)? })
    }

    /// Returns the sessions of the nearest workspace that contains `directory`, and those that may
    /// have moved there from another worktree.
    fn sessions_around(&self, directory: &Path) -> anyhow::Result<Vec<SessionRecord>> {
        let sessions_in = |root: &Path| {
            self.journal.sessions_active_in(&root.to_string_lossy(), Timestamp::UNIX_EPOCH)
        };
        let project = config::project_root(directory);
        let mut sessions = Vec::new();
        for root in in_other_worktrees(&project) {
            sessions.extend(sessions_in(&root)?);
        }
        let is_worktree = project.join(".git").is_file() && !sessions.is_empty();
        for root in directory.ancestors() {
            let found: Vec<SessionRecord> = sessions_in(root)?;
            if !found.is_empty() || (is_worktree && root == project) {
                sessions.extend(found);
                break;
            }
        }
        Ok(sessions)
    }

    fn with_workspace<T>(
        &self,
        session: &mut SessionRecord,
        root: &Path,
        work: impl FnOnce(&DiskWorkspace, &mut SessionState) -> io::Result<T>,
    ) -> anyhow::Result<T> {
        let is_here =
            |worktree: Option<&str>| Path::new(worktree.unwrap_or(&session.workspace)) == root;
        let state = session.state.pipeline.checkpoints().find(|(worktree, _)| is_here(*worktree));
        let settings = state.and_then(|(_, state)| state.settings()).cloned().unwrap_or_default();
        let paths = local_paths(&root.to_string_lossy(), &self.home, None);
        SessionDisk::new(&self.journal, session)
            .open(&paths, &settings, |workspace| work(workspace, &mut session.state.pipeline))
            .with_context(|| format!("cannot save the current state of {}", root.display()))
    }
}
