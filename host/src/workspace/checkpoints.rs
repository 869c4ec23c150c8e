//! Reads the checkpoints of a stored session.

use std::path::Path;

use anyhow::Context;
use fusebox_core::facts::disk::checkpoints::{History, ReturnPoint};

use crate::journal::Journal;
use crate::store::SessionRecord;

/// Returns the checkpoints in each worktree that the session has worked in.
pub(crate) fn histories(
    journal: &Journal,
    session: &SessionRecord,
) -> anyhow::Result<Vec<History>> {
    let own = journal.checkpoints(&session.key);
    let read = |(worktree, state): (Option<&str>, _)| {
        let location = worktree.map_or_else(|| own.clone(), |root| own.in_worktree(root));
        History::read(Path::new(worktree.unwrap_or(&session.workspace)), location, state)
    };
    let histories: Result<_, _> = session.state.pipeline.checkpoints().map(read).collect();
    histories.with_context(|| format!("cannot read the checkpoints of the {}", session.key))
}

/// Returns the checkpoint to go back to after a halt, if the agent has changed any files.
pub(crate) fn return_point(journal: &Journal, session: &SessionRecord) -> Option<ReturnPoint> {
    // A halt has to be reported even if its checkpoints cannot be read.
    let histories =
        histories(journal, session).inspect_err(|error| tracing::warn!("{error:#}")).ok()?;
    histories.into_iter().max_by_key(History::last_activity)?.return_point()
}
