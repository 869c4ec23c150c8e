//! One event in, one decision out.

mod tally;

use std::path::Path;
use std::sync::Arc;

pub use tally::Tally;

use crate::config::{Config, Home};
use crate::engine::{Engine, Memories, Sandbox, Verdict, Workload};
use crate::event::{Decision, Event, Kind};
use crate::facts::{Analyst, Scene, Tracker};

/// A configuration's policies, loaded and ready. Share it between sessions and threads.
pub struct Guard {
    config: Config,
    engine: Engine,
}

impl Guard {
    /// Loads the policies. Their compiled code is cached in the user's cache folder, or under
    /// `FUSEBOX_HOME`.
    ///
    /// # Errors
    ///
    /// A policy can't be loaded, or refuses its settings.
    pub fn new(config: Config) -> anyhow::Result<Self> {
        Self::with_cache(config, &Home::locate()?.cache)
    }

    /// Loads the policies, with their compiled code cached in `cache_folder`. Whoever can write
    /// there can run code in this process.
    ///
    /// # Errors
    ///
    /// A policy can't be loaded, or refuses its settings.
    pub fn with_cache(config: Config, cache_folder: &Path) -> anyhow::Result<Self> {
        Self::load(config, cache_folder, Workload::Light)
    }

    pub(crate) fn load(
        config: Config,
        cache_folder: &Path,
        workload: Workload,
    ) -> anyhow::Result<Self> {
        let sandbox = Sandbox::new(cache_folder, workload)?;
        let engine =
            Engine::load(&sandbox, &config.policies).map_err(|error| config.explain(&error))?;
        Ok(Self { config, engine })
    }

    /// Starts a session that lives in memory.
    pub fn session(&self) -> Session<'_> {
        Session { guard: self, scene: None, state: State::default() }
    }

    fn analyst<'a>(&'a self, scene: &'a Scene) -> Analyst<'a> {
        Analyst { scene, prices: &self.config.prices }
    }

    /// Judges an event whose own facts are complete, and the events that it implies.
    fn judge(&self, state: &mut State, event: Event) -> Vec<Judged> {
        let judge_one = |mut event: Event| {
            state.tally.count(&mut event, &self.config.prices);
            let event = Arc::new(event);
            Judged { verdict: self.engine.decide(&mut state.memories, &event), event }
        };
        state.tracker.follow(event).into_iter().map(judge_one).collect()
    }
}

/// All that a session carries from one event to the next.
#[derive(Clone, Debug, Default)]
struct State {
    tracker: Tracker,
    tally: Tally,
    memories: Memories,
}

/// An event as the policies saw it, and what they made of it.
pub(crate) struct Judged {
    pub(crate) event: Arc<Event>,
    pub(crate) verdict: Verdict,
}

/// One conversation with an agent, subagents included.
pub struct Session<'a> {
    guard: &'a Guard,
    scene: Option<Scene>,
    state: State,
}

impl Session<'_> {
    /// Feeds an event to the policies, and returns their merged decision. Acting on it is up to you.
    ///
    /// A policy that fails is a finding, so this can't fail. It needs 2 MiB of stack, which Rust's
    /// threads have by default.
    pub fn observe(&mut self, event: Event) -> Decision {
        self.judge(event)
            .into_iter()
            .map(|judged| judged.verdict.decision)
            .fold(Decision::default(), Decision::merge)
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
        self.guard.judge(&mut self.state, event)
    }
}
