//! A workspace on this machine, which is scanned for changes.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use jiff::Timestamp;

use super::attribution::{FailedScan, WatchState, needs_scan};
use super::input::Scan;
use super::scan_authors::ScanAuthors;
use super::state::SessionState;
use super::workspace::Workspace;
use crate::engine::FileSource;
use crate::event::{Author, Change, Event, FinishAttempt, Kind, SessionContext, ToolCall};
use crate::facts::disk::checkpoints::{CheckpointSettings, Location, Plan, Turn};
use crate::facts::disk::experiment::Experiment;
use crate::facts::disk::{Disk, Watch, current_branch, remote_url};
use crate::facts::{PathResolver, TestSettings, Tracker, forget_large_edits};
use crate::text::one_line;

const MAX_LABEL_CHARS: usize = 200;

/// A workspace on this machine.
#[non_exhaustive]
pub struct DiskWorkspace<'a> {
    paths: &'a PathResolver,
    /// The session's own directory for its record of the files. Without one, nothing is scanned.
    store: Option<&'a Path>,
    /// Where the session's checkpoints are stored, and their settings.
    checkpoints: Option<(Option<Location>, &'a CheckpointSettings)>,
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
            checkpoints: None,
            is_unattended: false,
            is_other_worktree: false,
            excluded_file: None,
            has_other_writers: &|_| false,
        }
    }

    /// Saves checkpoints at `location`. Without one, calls are tagged with what would be saved.
    pub fn with_checkpoints(
        self,
        location: Option<Location>,
        settings: &'a CheckpointSettings,
    ) -> Self {
        Self { checkpoints: Some((location, settings)), ..self }
    }

    /// Saves the changes that no hook has seen yet, without evaluating them.
    ///
    /// `is_recent` says whether a call that has no result could have ended only a short time ago.
    pub fn catch_up(&self, state: &mut SessionState, is_recent: bool) -> io::Result<()> {
        let presumed = match self.presumed_author(state, &Kind::Interrupt) {
            Author::Agent if !is_recent => Author::Unattributed,
            presumed => presumed,
        };
        let SessionState { history, watching, .. } = state;
        let since = watching.last_scan;
        let find_other_writers = || (self.has_other_writers)(since);
        let authors = self.authors(&history.tracker, watching, presumed, &find_other_writers);
        self.disk(&mut watching.watch).catch_up(&authors)
    }

    /// Returns the paths that are not saved although they may be someone's work, with the reasons.
    pub fn unsaved(&self, state: &mut SessionState) -> io::Result<BTreeMap<String, &'static str>> {
        self.disk(&mut state.watching.watch).unsaved()
    }

    /// Logs an undo that is about to run, and returns the id of the checkpoint before it.
    pub fn record_undo(&self, state: &mut SessionState, plan: &Plan) -> io::Result<String> {
        self.disk(&mut state.watching.watch).record_undo(plan)
    }

    /// Compares the test side with the start of the turn, as of the last scan.
    pub fn prepare_experiment(
        &self,
        state: &mut SessionState,
        settings: &TestSettings,
        check: &str,
    ) -> io::Result<Experiment> {
        let WatchState { watch, turn, .. } = &mut state.watching;
        self.disk(watch).prepare_experiment(turn.as_ref(), settings, check)
    }

    fn worktree(&self) -> Option<&str> {
        self.paths.workspace().filter(|_| self.is_other_worktree)
    }

    fn disk<'w>(&'w self, watch: &'w mut Watch) -> Disk<'w> {
        let open = if self.is_other_worktree { Disk::in_worktree } else { Disk::new };
        let disk = open(self.paths, self.store, watch);
        let Some((location, settings)) = &self.checkpoints else { return disk };
        let in_worktree = location
            .as_ref()
            .zip(self.worktree())
            .map(|(location, root)| location.in_worktree(root));
        disk.with_checkpoints(in_worktree.or(location.clone()), settings)
    }

    fn presumed_author(&self, state: &SessionState, kind: &Kind) -> Author {
        if self.is_unattended {
            return Author::Agent;
        }
        state.watching.presumed_author(state.tracker(), kind, self.worktree())
    }

    fn authors<'s>(
        &'s self,
        tracker: &'s Tracker,
        watching: &WatchState,
        presumed: Author,
        find_other_writers: &'s dyn Fn() -> bool,
    ) -> ScanAuthors<'s> {
        let has_missed_agent =
            watching.failed_scan.as_ref().is_some_and(|scan| scan.was_agent_working);
        ScanAuthors {
            writers: tracker.writers().map(|(_, call)| call).collect(),
            presumed: if has_missed_agent { Author::Agent } else { presumed },
            is_working_unseen: self.is_unattended || has_missed_agent,
            has_finished: watching.has_finished,
            host_file: self.excluded_file,
            find_other_writers,
            // A run that passes certifies the whole workspace, so it is responsible for every
            // change, even if another session was active.
            has_other_writers: if self.is_unattended { false.into() } else { OnceCell::new() },
        }
    }

    /// Scans the workspace, and returns the changes since the previous scan. If the scan is for a
    /// call, the facts from the disk are added to it.
    ///
    /// `presumed` is the author of a change that no call names and no other session may have made.
    fn scan_changes(
        &self,
        state: &mut SessionState,
        event: Option<&mut Event>,
        presumed: Author,
        now: Timestamp,
    ) -> io::Result<Vec<Change>> {
        let SessionState { history, watching, .. } = state;
        let since = watching.last_scan.replace(now);
        let find_other_writers = || (self.has_other_writers)(since);
        let authors = self.authors(&history.tracker, watching, presumed, &find_other_writers);
        watching.failed_scan = None;
        watching.last_worktree = self.worktree().map(str::to_owned);

        let mut disk = self.disk(&mut watching.watch);
        let mut changes = disk.scan(&authors)?;
        // This worktree may not have been in use when the turn started. The agent has changed
        // nothing in it since, because every call that could write is preceded by a scan.
        watching.turn.iter().for_each(|turn| disk.start_turn(turn));
        event.into_iter().try_for_each(|event| annotate(&mut disk, event))?;
        changes.retain(|change| self.excluded_file != Some(Path::new(&change.path.resolved)));
        tracing::debug!(changes = changes.len(), "scanned the workspace");
        Ok(changes)
    }

    /// Adds the work that the turn has removed to an event that ends it.
    fn add_lost_work(&self, state: &mut SessionState, event: &mut Event) {
        let has_finished = state.watching.has_finished;
        let lost_work = match &mut event.kind {
            _ if event.subagent.is_some() || self.checkpoints.is_none() => return,
            Kind::FinishAttempt(finish) => &mut finish.lost_work,
            Kind::Prompt(prompt) if !prompt.synthetic && !has_finished => &mut prompt.lost_work,
            _ => return,
        };
        *lost_work = self.disk(&mut state.watching.watch).lost_work();
    }
}

/// Adds facts from the disk to the effects of a call.
fn annotate(disk: &mut Disk, event: &mut Event) -> io::Result<()> {
    if let Kind::ToolCall(ToolCall { facts: Some(facts), .. }) = &mut event.kind {
        disk.annotate(&mut facts.effects)?;
        forget_large_edits(&mut facts.effects.files);
    }
    Ok(())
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

    fn describe(&self, context: &mut SessionContext, event: &Event) {
        let Some(root) = self.paths.workspace() else { return };
        let directory = match &event.kind {
            Kind::ToolCall(ToolCall { cwd: Some(cwd), .. }) => Path::new(root).join(cwd),
            _ => root.into(),
        };
        context.branch = current_branch(&directory);
        // The remote is read once, so that the agent cannot leave a rule's reach by changing it.
        if context.workspace.is_none() {
            context.workspace = Some(root.to_owned());
            remote_url(root.as_ref()).inspect(|url| context.set_remote_url(url));
        }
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
            let changes = if is_due && self.store.is_some() {
                self.scan_changes(state, Some(event), presumed, now)?
            } else {
                annotate(&mut self.disk(&mut state.watching.watch), event)?;
                Vec::new()
            };
            self.add_lost_work(state, event);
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
        if self.store.is_none() {
            return Ok(Vec::new());
        }
        let presumed = match scan {
            Scan::ChangesBy(author) => author,
            Scan::Repeated => self.presumed_author(state, &Kind::Interrupt),
            Scan::BeforeFinish => {
                self.presumed_author(state, &Kind::FinishAttempt(FinishAttempt::default()))
            }
        };
        undo_on_error(state, presumed, |state| self.scan_changes(state, None, presumed, now))
    }

    fn record(&mut self, state: &mut SessionState, event: &mut Event) {
        let watching = &mut state.watching;
        match &event.kind {
            _ if self.checkpoints.is_none() => {}
            Kind::Prompt(prompt) if event.starts_turn() => {
                let prompt = one_line(&prompt.text, MAX_LABEL_CHARS);
                let turn = watching.turn.insert(Turn { started: Timestamp::now(), prompt });
                self.disk(&mut watching.watch).start_turn(turn);
            }
            Kind::CheckResult(check) if check.passed => {
                self.disk(&mut watching.watch)
                    .record_passed_check(&one_line(&check.command, MAX_LABEL_CHARS));
            }
            _ => {}
        }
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
