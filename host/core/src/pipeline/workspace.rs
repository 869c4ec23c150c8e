//! How the pipeline learns about the directory that a session works in.

use std::io;
use std::path::PathBuf;

use jiff::Timestamp;

use super::input::Scan;
use super::state::SessionState;
use crate::engine::FileSource;
use crate::event::{Change, Event, Kind, SessionContext, ToolCall};
use crate::facts::PathResolver;
use crate::facts::disk::assume_saved;
use crate::facts::disk::checkpoints::CheckpointSettings;

/// The pipeline's view of the directory that a session works in.
pub trait Workspace {
    /// Returns the resolver for the paths in `event`.
    fn paths(&mut self, event: &Event) -> &PathResolver;

    /// Returns where policies read the files that they are granted.
    fn files(&self) -> FileSource<'_>;

    /// Returns `true` if changes on disk arrive as events. Otherwise they are inferred from calls.
    fn reports_changes(&self, state: &SessionState) -> bool;

    /// Adds what the disk shows to the context of a live event.
    fn describe(&self, _context: &mut SessionContext, _event: &Event) {}

    /// Adds what the disk shows to a live event, and returns the changes that came before it.
    fn observe(
        &mut self,
        _state: &mut SessionState,
        _event: &mut Event,
        _now: Timestamp,
    ) -> io::Result<Vec<Change>> {
        Ok(Vec::new())
    }

    /// Returns the changes since the previous scan.
    fn scan(
        &mut self,
        _state: &mut SessionState,
        _scan: Scan,
        _now: Timestamp,
    ) -> io::Result<Vec<Change>> {
        Ok(Vec::new())
    }

    /// Handles the checkpoints for an event that is about to be evaluated, whether it is live,
    /// past or implied.
    fn record(&mut self, state: &mut SessionState, event: &mut Event);
}

/// A workspace that is on another machine or in the past. Its paths are resolved as text.
#[derive(Default)]
pub struct RecordedWorkspace {
    /// If the root was not given, the first event decides it.
    paths: Option<PathResolver>,
    readable_files: Option<PathBuf>,
    reports_changes: bool,
    assumed_checkpoints: Option<CheckpointSettings>,
}

impl RecordedWorkspace {
    /// Creates a workspace with this root, which is `None` if it is unknown.
    pub fn at(root: Option<&str>) -> Self {
        Self { paths: Some(PathResolver::recorded(root)), ..Self::default() }
    }

    /// Lets policies read the files that they are granted from this directory.
    pub fn with_readable_files(self, directory: PathBuf) -> Self {
        Self { readable_files: Some(directory), ..self }
    }

    /// Sets whether the source of the events includes the changes on its disk.
    pub fn with_reported_changes(self, reports_changes: bool) -> Self {
        Self { reports_changes, ..self }
    }

    /// Tags calls as a live session with these settings would have, as far as paths can show.
    pub fn with_assumed_checkpoints(self, settings: CheckpointSettings) -> Self {
        Self { assumed_checkpoints: Some(settings), ..self }
    }

    pub(crate) fn known_paths(&self) -> Option<&PathResolver> {
        self.paths.as_ref()
    }
}

impl Workspace for RecordedWorkspace {
    fn paths(&mut self, event: &Event) -> &PathResolver {
        self.paths.get_or_insert_with(|| match &event.kind {
            Kind::SessionStart(start) => PathResolver::recorded(start.workspace.as_deref()),
            _ => PathResolver::recorded(None),
        })
    }

    fn files(&self) -> FileSource<'_> {
        self.readable_files.as_deref().map_or(FileSource::Absent, FileSource::Directory)
    }

    fn reports_changes(&self, _: &SessionState) -> bool {
        self.reports_changes
    }

    fn record(&mut self, _: &mut SessionState, event: &mut Event) {
        if let Some((settings, paths)) = self.assumed_checkpoints.as_ref().zip(self.paths.as_ref())
            && let Kind::ToolCall(ToolCall { facts: Some(facts), .. }) = &mut event.kind
            && facts.is_fresh
        {
            assume_saved(&mut facts.effects, paths, settings);
        }
    }
}
