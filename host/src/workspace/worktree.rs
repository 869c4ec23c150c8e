//! Follows a session into the other worktrees of its repository.

use std::path::Path;

use fusebox_core::event::{Event, Kind};
use fusebox_core::facts::disk;

use crate::store::SessionRecord;

/// Returns the directory that a hook's events belong to. That is the session's workspace, unless
/// `cwd` shows that the agent has moved into another worktree.
pub(crate) fn active_root(session: &SessionRecord, cwd: Option<&str>, events: &[Event]) -> String {
    let state = &session.state.pipeline;
    let worktree = match events.last().map(|event| &event.kind) {
        // A run certifies the directory that it was started in.
        _ if session.state.run.is_some() => None,
        // A call can end in another directory, but its changes are looked for where it started.
        Some(Kind::ToolResult(result)) if state.tracker().is_open(&result.id) => {
            let root = state.worktree_of_call(&result.id);
            root.filter(|root| Path::new(root).is_dir()).map(str::to_owned)
        }
        _ => cwd.filter(|cwd| *cwd != session.workspace).and_then(|cwd| {
            let cwd = Path::new(cwd).canonicalize().ok()?;
            let root = disk::entered_worktree(session.workspace.as_ref(), &cwd)?;
            Some(root.to_string_lossy().into_owned())
        }),
    };
    worktree.unwrap_or_else(|| session.workspace.clone())
}
