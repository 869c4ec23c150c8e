//! A workspace on this machine, which is scanned for changes.

use std::cell::LazyCell;
use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::attribution::{FailedScan, names_file, needs_scan};
use super::input::Scan;
use super::state::SessionState;
use super::workspace::Workspace;
use crate::engine::FileSource;
use crate::event::{self, Author, Change, Event, FinishAttempt, Kind, ToolCall};
use crate::facts::disk::{Disk, Watch};
use crate::facts::{PathResolver, forget_large_edits};

/// A workspace on this machine.
#[non_exhaustive]
pub struct DiskWorkspace<'a> {
    paths: &'a PathResolver,
    /// The session's own directory for its record of the files. Without one, nothing is scanned.
    store: Option<&'a Path>,
    /// Whether only the agent can be working, as in a round of a supervised run.
    pub is_unattended: bool,
    /// Whether this is another worktree than the one that the session started in.
    pub is_other_worktree: bool,
    /// A file that the host itself writes, whose changes are not reported.
    pub excluded_file: Option<&'a Path>,
    /// Returns `true` if another session may have written to the workspace after the given time.
    pub has_other_writers: &'a dyn Fn(Option<Timestamp>) -> bool,
}

impl<'a> DiskWorkspace<'a> {
    /// Creates a workspace that keeps its record of the files in the directory `store`.
    pub fn new(paths: &'a PathResolver, store: &'a Path) -> Self {
        Self { store: Some(store), ..Self::read_only(paths) }
    }

    /// Creates a workspace that inspects the files that a call names, but never scans or writes.
    pub fn read_only(paths: &'a PathResolver) -> Self {
        Self {
            paths,
            store: None,
            is_unattended: false,
            is_other_worktree: false,
            excluded_file: None,
            has_other_writers: &|_| false,
        }
    }

    fn worktree(&self) -> Option<&str> {
        self.paths.workspace().filter(|_| self.is_other_worktree)
    }

    fn disk<'w>(&'w self, watch: &'w mut Watch) -> Disk<'w> {
        let open = if self.is_other_worktree { Disk::in_worktree } else { Disk::new };
        open(self.paths, self.store, watch)
    }

    fn presumed_author(&self, state: &SessionState, kind: &Kind) -> Author {
        if self.is_unattended {
            return Author::Agent;
        }
        state.watching.presumed_author(state.tracker(), kind, self.worktree())
    }

    /// Scans the workspace, and returns the changes since the previous scan.
    ///
    /// `presumed` is the author of a change that no call names and no other session may have made.
    fn scan_changes(
        &self,
        state: &mut SessionState,
        presumed: Author,
        now: Timestamp,
    ) -> io::Result<Vec<Change>> {
        if self.store.is_none() {
            return Ok(Vec::new());
        }
        let (history, watching) = (&state.history, &mut state.watching);
        let since = watching.last_scan.replace(now);
        watching.last_worktree = self.worktree().map(str::to_owned);
        let has_missed_agent =
            watching.failed_scan.take().is_some_and(|scan| scan.was_agent_working);
        let presumed = if has_missed_agent { Author::Agent } else { presumed };
        let writers: Vec<_> = history.tracker.writers().map(|(_, call)| call).collect();
        let is_shared = LazyCell::new(|| (self.has_other_writers)(since));
        let mut author_of = |path: &event::Path| {
            if writers.iter().any(|call| names_file(call, path)) {
                Author::Agent
            // A run that passes certifies the whole workspace, so it is responsible for every
            // change, even if another session was active.
            } else if !self.is_unattended && *is_shared {
                Author::Unattributed
            } else {
                presumed
            }
        };
        let is_agent_working = self.is_unattended || has_missed_agent || !writers.is_empty();
        let mut changes = self.disk(&mut watching.watch).scan(is_agent_working, &mut author_of)?;
        changes.retain(|change| self.excluded_file != Some(Path::new(&change.path.resolved)));
        tracing::debug!(changes = changes.len(), "scanned the workspace");
        Ok(changes)
    }

    /// Adds facts from the disk to the files that a call names.
    fn annotate(&self, state: &mut SessionState, event: &mut Event) -> io::Result<()> {
        if let Kind::ToolCall(ToolCall { facts: Some(facts), .. }) = &mut event.kind {
            self.disk(&mut state.watching.watch).annotate(&mut facts.effects.files)?;
            forget_large_edits(&mut facts.effects.files);
        }
        Ok(())
    }
}

impl Workspace for DiskWorkspace<'_> {
    fn paths(&mut self, _: &Event) -> &PathResolver {
        self.paths
    }

    fn files(&self) -> FileSource<'_> {
        self.paths
            .workspace()
            .map_or(FileSource::Absent, |root| FileSource::Directory(root.as_ref()))
    }

    fn reports_changes(&self, state: &SessionState) -> bool {
        !state.watching.watch.is_too_large
    }

    fn observe(
        &mut self,
        state: &mut SessionState,
        event: &mut Event,
        now: Timestamp,
    ) -> io::Result<Vec<Change>> {
        let presumed = self.presumed_author(state, &event.kind);
        undo_on_error(state, presumed, |state| {
            let is_due = needs_scan(state.tracker(), event);
            let changes =
                if is_due { self.scan_changes(state, presumed, now)? } else { Vec::new() };
            self.annotate(state, event)?;
            state.watching.record(event, is_due, now);
            if let Kind::ToolCall(call) = &event.kind {
                state.watching.record_worktree(&state.history.tracker, &call.id, self.worktree());
            }
            Ok(changes)
        })
    }

    fn scan(
        &mut self,
        state: &mut SessionState,
        scan: Scan,
        now: Timestamp,
    ) -> io::Result<Vec<Change>> {
        let presumed = match scan {
            Scan::ChangesBy(author) => author,
            Scan::BeforeFinish => {
                self.presumed_author(state, &Kind::FinishAttempt(FinishAttempt::default()))
            }
        };
        undo_on_error(state, presumed, |state| self.scan_changes(state, presumed, now))
    }
}

/// Restores the scan state if `work` fails, so that the next scan still reports its changes,
/// and remembers who was working at the time.
fn undo_on_error<T>(
    state: &mut SessionState,
    presumed: Author,
    work: impl FnOnce(&mut SessionState) -> io::Result<T>,
) -> io::Result<T> {
    let before = state.watching.clone();
    work(state).inspect_err(|error| {
        state.watching = before;
        state.record_failed_scan(FailedScan::new(error, presumed));
    })
}
