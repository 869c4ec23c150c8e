//! A session that lives in memory, for an embedder or a replay.

use std::fmt;
use std::path::PathBuf;

use super::guard::State;
use super::{Guard, Judged, Tally};
use crate::engine::{Memories, Workspace};
use crate::event::{Decision, Event, Finding, Kind};
use crate::facts::Scene;

/// One conversation with an agent, subagents included.
pub struct Session<'a> {
    guard: &'a Guard,
    scene: Option<Scene>,
    /// What policies that read the workspace find.
    pub(crate) folder: Option<PathBuf>,
    state: State,
    pub(crate) memories: Memories,
}

impl Guard {
    /// Starts a session that lives in memory.
    pub fn session(&self) -> Session<'_> {
        Session {
            guard: self,
            scene: None,
            folder: None,
            state: State::default(),
            memories: Memories::new(),
        }
    }
}

impl Session<'_> {
    /// Feeds an event to the policies, and returns their merged decision. Acting on it is up to you.
    ///
    /// A halt is repeated in every decision until it ends: at a person's prompt if the configuration
    /// says so, else at [`Kind::Resume`]. A policy that fails is a finding, so this can't fail.
    pub fn observe(&mut self, event: Event) -> Decision {
        let decisions = self.judge(event).into_iter().map(|judged| judged.decision);
        self.state.control.with_standing_halt(decisions.fold(Decision::default(), Decision::merge))
    }

    /// Records that a person has approved what this finding asks about, so that it isn't asked again.
    pub fn approve(&mut self, finding: &Finding) {
        self.state.control.grant(finding);
    }

    /// What the session has used so far.
    pub fn tally(&self) -> &Tally {
        &self.state.tally
    }

    pub(crate) fn judge(&mut self, mut event: Event) -> Vec<Judged> {
        let scene = self.scene.get_or_insert_with(|| match &event.kind {
            Kind::SessionStart(start) => Scene::recorded(start.workspace.as_deref()),
            _ => Scene::recorded(None),
        });
        self.guard.analyst(scene).complete(&mut event);
        let workspace = self.folder.as_deref().map_or(Workspace::Absent, Workspace::Folder);
        self.guard.judge(&mut self.state, &mut self.memories, event, workspace)
    }

    /// Judges an event from the journal, which has all its facts and is followed by those it implied.
    pub(crate) fn judge_again(&mut self, event: Event, workspace: Workspace) -> Judged {
        self.guard.judge_alone(&mut self.state, &mut self.memories, event, workspace)
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Session").field("tally", self.tally()).finish_non_exhaustive()
    }
}
