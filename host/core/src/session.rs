//! The session type for programs that embed Fusebox.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::PolicyStates;
use crate::event::{Access, Author, Decision, Event, FileEffect, Finding, Kind, Runner};
use crate::facts::PathResolver;
use crate::pipeline::{
    ApprovalRequest, DiskWorkspace, Halt, Input, Intervention, Pipeline, PipelineError, Processed,
    RecordedWorkspace, Scan, SessionState, UsageTotals, Workspace,
};

/// The version of the format that [`Session::save`] writes.
const FORMAT_VERSION: u32 = 1;

type Clock = Box<dyn Fn() -> Timestamp + Send + Sync>;

/// One conversation with an agent, including its subagents.
///
/// A session remembers what its policies have seen, what the user has approved, and whether it is
/// halted. It only reports decisions: your program has to act on them.
pub struct Session {
    pipeline: Arc<Pipeline>,
    state: SessionState,
    location: Location,
    clock: Clock,
    /// The result of a scan that has not been returned to the caller yet.
    scanned: Option<Processed>,
}

enum Location {
    Recorded(RecordedWorkspace),
    Disk { paths: PathResolver, store: PathBuf },
}

/// Configures a [`Session`]. Create one with [`Session::builder`].
#[must_use]
pub struct SessionBuilder(Session);

/// The error from [`SessionBuilder::restore`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// The text is not a saved session.
    #[error("the saved session is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    /// A later version of Fusebox saved the session, in the format with this number.
    #[error(
        "the session was saved in format {0}, but this version of Fusebox reads only format {FORMAT_VERSION}; upgrade Fusebox"
    )]
    NewerFormat(u32),
}

#[derive(Serialize, Deserialize)]
struct Saved<State, Policies> {
    version: u32,
    workspace: Option<String>,
    state: State,
    policies: Policies,
}

impl Session {
    /// Starts a session that uses the system clock and does not read the disk.
    ///
    /// Paths are resolved as text, against the workspace that a first [`Kind::SessionStart`] event
    /// names. Changes to files are inferred from tool calls.
    pub fn new(pipeline: impl Into<Arc<Pipeline>>) -> Self {
        Self {
            pipeline: pipeline.into(),
            state: SessionState::default(),
            location: Location::Recorded(RecordedWorkspace::default()),
            clock: Box::new(Timestamp::now),
            scanned: None,
        }
    }

    /// Returns a builder for a session with a workspace on disk, its own clock, or saved state.
    pub fn builder(pipeline: impl Into<Arc<Pipeline>>) -> SessionBuilder {
        SessionBuilder(Self::new(pipeline))
    }

    /// Passes an event to the policies, and returns their merged decision.
    ///
    /// While the session is halted, every decision includes the halt. If the decision is a
    /// question about a tool call or a finish, it is added to [`Self::pending_approvals`].
    ///
    /// # Errors
    ///
    /// Returns an error if the workspace cannot be scanned. Do not run the tool call in that case.
    /// A policy that fails is not an error: it is reported as a finding.
    pub fn observe(&mut self, event: Event) -> Result<Decision, PipelineError> {
        self.process(event).map(|processed| processed.decision)
    }

    /// Works like [`Self::observe`], and also returns each event as the policies saw it, with
    /// their fuel and logs.
    ///
    /// # Errors
    ///
    /// Returns an error if the workspace cannot be scanned.
    pub fn process(&mut self, event: Event) -> Result<Processed, PipelineError> {
        self.state.discard_earlier_states();
        let can_be_refused = event.can_be_refused();
        let is_own_check =
            matches!(&event.kind, Kind::CheckResult(check) if check.runner != Runner::Agent);
        if is_own_check {
            // The files that the check writes are not the agent's work.
            self.scan(Scan::ChangesBy(Author::Unattributed))?;
        }
        let processed = self.run(Input::Live { event, now: (self.clock)() })?;
        if can_be_refused {
            self.state.request_approval("", &processed.decision, None);
        }
        Ok(processed)
    }

    /// Returns `true` if a policy wants the result of the check before the agent finishes.
    ///
    /// Call this when the agent says that it is done. If it returns `true`, run the check and
    /// observe an [`Event::check_result`] with [`Runner::Host`] before the finish attempt. The
    /// findings about any changes on disk are part of the next event's decision.
    ///
    /// # Errors
    ///
    /// Returns an error if the workspace cannot be scanned.
    pub fn needs_check(&mut self) -> Result<bool, PipelineError> {
        self.scan(Scan::BeforeFinish)?;
        Ok(self.pipeline.needs_check(&self.state))
    }

    /// Returns the questions that the user has not answered, oldest first.
    pub fn pending_approvals(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.state.pending_approvals()
    }

    /// Records that the user has approved these findings, so that they are not raised again.
    ///
    /// An approval covers one rule, target and context for the rest of the session. It has no
    /// effect on a finding whose action is not [`Action::Ask`](crate::Action::Ask).
    pub fn approve(&mut self, findings: &[Finding]) {
        self.approve_once(&findings.iter().cloned().map(Finding::for_session).collect::<Vec<_>>());
    }

    /// Like [`Self::approve`], but a finding that is marked as [`once`](Finding::once) is approved
    /// for one call only.
    pub fn approve_once(&mut self, findings: &[Finding]) {
        self.state.apply(Intervention::Approve(findings.to_vec()));
    }

    /// Returns the halt that is in force, if there is one.
    pub fn halt(&self) -> Option<&Halt> {
        self.state.halt()
    }

    /// Halts the session until [`Self::resume`] is called.
    pub fn stop(&mut self) {
        self.state.apply(Intervention::Stop);
    }

    /// Ends the halt. Policies reset their loop counters, but not what they count as spent.
    pub fn resume(&mut self) {
        self.state.apply(Intervention::Resume);
    }

    /// Returns the first reason why some of the agent's work was not evaluated, if there is one.
    ///
    /// A policy may have failed, for example. Do not report the work as verified in that case.
    pub fn unverified(&self) -> Option<&str> {
        self.state.unverified()
    }

    /// Returns what the session has used so far.
    pub fn usage(&self) -> &UsageTotals {
        self.state.usage()
    }

    /// Describes an access to a file, for a tool that Fusebox does not know.
    ///
    /// A relative path starts at the workspace root. Pass the result to
    /// [`ToolCall::with_effects`](crate::event::ToolCall::with_effects).
    pub fn file_effect(&self, access: Access, path: &str) -> FileEffect {
        let unknown = PathResolver::recorded(None);
        let paths = self.paths().unwrap_or(&unknown);
        FileEffect::new(access, paths.resolve(access, path))
    }

    /// Returns the state of the session as JSON, for [`SessionBuilder::restore`].
    ///
    /// The format is versioned, and later releases can read it. With a workspace on disk, save
    /// after every event: an older state may refer to files in the store that have been removed.
    ///
    /// # Errors
    ///
    /// Returns an error if the state contains a path that is not valid UTF-8.
    pub fn save(&self) -> serde_json::Result<String> {
        serde_json::to_string(&Saved {
            version: FORMAT_VERSION,
            workspace: self.paths().and_then(PathResolver::workspace).map(str::to_owned),
            state: &self.state,
            policies: &self.state.policies,
        })
    }

    fn paths(&self) -> Option<&PathResolver> {
        match &self.location {
            Location::Recorded(workspace) => workspace.known_paths(),
            Location::Disk { paths, .. } => Some(paths),
        }
    }

    fn scan(&mut self, scan: Scan) -> Result<(), PipelineError> {
        self.scanned = Some(self.run(Input::Scan { scan, now: (self.clock)() })?);
        Ok(())
    }

    fn run(&mut self, input: Input<'_>) -> Result<Processed, PipelineError> {
        let workspace: &mut dyn Workspace = match &mut self.location {
            Location::Recorded(workspace) => workspace,
            Location::Disk { paths, store } => &mut DiskWorkspace::new(paths, store),
        };
        let processed = self.pipeline.process(&mut self.state, workspace, input)?;
        Ok(match self.scanned.take() {
            Some(earlier) => processed.after(earlier),
            None => processed,
        })
    }
}

impl SessionBuilder {
    /// Watches the directory `root`, so that policies see what really changes on disk.
    ///
    /// Symbolic links are resolved, and policies can read the files that they are granted. `store`
    /// is a directory outside the workspace where this session alone keeps its record of the
    /// files. Pass the same directories when you restore the session.
    ///
    /// # Errors
    ///
    /// Returns an error if `root` does not exist.
    pub fn workspace(
        mut self,
        root: impl AsRef<Path>,
        store: impl AsRef<Path>,
    ) -> std::io::Result<Self> {
        let (root, store) = (root.as_ref().canonicalize()?, std::path::absolute(store)?);
        let protected = vec![store.clone()];
        let paths = PathResolver::live(&root.to_string_lossy(), protected, Box::new(Vec::new));
        self.0.location = Location::Disk { paths, store };
        Ok(self)
    }

    /// Sets the source of the time for events that do not have one.
    pub fn clock(mut self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        self.0.clock = Box::new(clock);
        self
    }

    /// Continues from the state that [`Session::save`] returned.
    ///
    /// # Errors
    ///
    /// Returns an error if the text is damaged, or was saved in a newer format.
    pub fn restore(mut self, saved: &str) -> Result<Self, RestoreError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Header { version } = serde_json::from_str(saved)?;
        if version > FORMAT_VERSION {
            return Err(RestoreError::NewerFormat(version));
        }
        let saved: Saved<SessionState, PolicyStates> = serde_json::from_str(saved)?;
        self.0.state = saved.state;
        self.0.state.policies = saved.policies;
        if let (Location::Recorded(workspace), Some(root)) = (&mut self.0.location, saved.workspace)
        {
            *workspace = RecordedWorkspace::at(Some(&root));
        }
        Ok(self)
    }

    /// Returns the session.
    pub fn build(self) -> Session {
        self.0
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Session");
        fields.field("usage", self.usage()).field("halt", &self.halt()).finish_non_exhaustive()
    }
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SessionBuilder").finish_non_exhaustive()
    }
}
