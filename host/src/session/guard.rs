//! A configuration, loaded: it gives events their facts, and has the policies judge them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::control::Control;
use super::remote::Remote;
use super::{RoundCount, Tally};
use crate::config::{Config, ConfigError, Home};
use crate::engine::{Engine, Memories, Sandbox, Verdict, Workload, Workspace};
use crate::event::{Action, Decision, Event, Finding, Kind, ToolCall};
use crate::facts::disk::{Disk, Watch};
use crate::facts::text::one_line;
use crate::facts::{Analyst, Prices, Scene, Tracker};

const MAX_SHADOW_RULES: usize = 32;

/// A configuration's policies, loaded and ready. Share it between sessions and threads.
pub struct Guard {
    pub(crate) config: Config,
    pub(crate) engine: Engine,
    /// The server that decides in place of the engine.
    pub(super) remote: Option<Remote>,
}

impl Guard {
    /// Loads the policies. Their compiled code is cached in the user's cache folder, or under
    /// `FUSEBOX_HOME`.
    ///
    /// # Errors
    ///
    /// There is no home folder, or a policy can't be loaded or refuses its settings.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        let home = Home::locate().map_err(|error| ConfigError::unplaced(&format!("{error:#}")))?;
        Self::with_cache(config, home.cache)
    }

    /// Loads the policies, with their compiled code cached in `cache_folder`. Whoever can write
    /// there can run code in this process.
    ///
    /// # Errors
    ///
    /// A policy can't be loaded, or refuses its settings.
    pub fn with_cache(config: Config, cache_folder: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let sandbox = Sandbox::new(cache_folder.as_ref(), Workload::Embedded).map_err(|error| {
            ConfigError::unplaced(&format!("cannot set up the sandbox: {error:#}"))
        })?;
        Self::within(config, &sandbox)
    }

    /// For one of Fusebox's own commands.
    pub(crate) fn at_home(config: Config, home: &Home) -> anyhow::Result<Self> {
        Self::load(config, &home.cache, Workload::Light)
    }

    /// For a session that is running. If the configuration names a server, no policy is loaded here.
    pub(crate) fn live(config: Config, sandbox: &Arc<Sandbox>) -> anyhow::Result<Self> {
        let Some(remote) = config.server.as_ref().map(Remote::for_agent).transpose()? else {
            return Ok(Self::within(config, sandbox)?);
        };
        // A project's prices would reach the server's budget.
        let config = Config { prices: Prices::default(), ..config.with_only(Vec::new()) };
        Ok(Self { remote: Some(remote), ..Self::within(config, sandbox)? })
    }

    /// Compiles every policy, so that no hook has to.
    pub(crate) fn compile(&self) -> anyhow::Result<()> {
        Ok(self
            .engine
            .policies()
            .iter()
            .try_for_each(|policy| policy.compile().map_err(|error| self.config.explain(&error)))?)
    }

    pub(crate) fn load(
        config: Config,
        cache_folder: &Path,
        workload: Workload,
    ) -> anyhow::Result<Self> {
        Ok(Self::within(config, &Sandbox::new(cache_folder, workload)?)?)
    }

    fn within(config: Config, sandbox: &Arc<Sandbox>) -> Result<Self, ConfigError> {
        let engine =
            Engine::load(sandbox, &config.policies).map_err(|error| config.explain(&error))?;
        Ok(Self { config, engine, remote: None })
    }

    /// Judges one call against the disk as it is, outside any session.
    pub(crate) fn judge_once(&self, scene: &Scene, mut event: Event) -> anyhow::Result<Judged> {
        self.analyst(scene).complete(&mut event);
        let mut state = State::default();
        state.tracker.sees_disk = true;
        if let Kind::ToolCall(ToolCall { facts: Some(facts), .. }) = &mut event.kind {
            Disk::new(scene, Path::new("/nonexistent"), &mut Watch::default())
                .annotate(&mut facts.effects.files)?;
        }
        let workspace =
            scene.workspace().map_or(Workspace::Absent, |root| Workspace::Folder(root.as_ref()));
        self.judge(&mut state, &mut Memories::new(), event, workspace)
            .pop()
            .context("the event was not judged")
    }

    /// The names of the settings that govern a finding's rule.
    pub(crate) fn settings_behind(&self, finding: &Finding) -> &[String] {
        let policy =
            self.engine.policies().iter().find(|policy| policy.spec().name == finding.policy);
        let rule = policy.and_then(|policy| {
            policy.description().rules.iter().find(|rule| rule.name == finding.rule)
        });
        rule.map_or(&[], |rule| &rule.settings)
    }

    pub(crate) fn analyst<'a>(&'a self, scene: &'a Scene) -> Analyst<'a> {
        Analyst { scene, prices: &self.config.prices, check: self.config.check.as_deref() }
    }

    /// Judges an event whose own facts are complete, and the events that it implies.
    pub(super) fn judge(
        &self,
        state: &mut State,
        memories: &mut Memories,
        event: Event,
        workspace: Workspace,
    ) -> Vec<Judged> {
        let events = state.tracker.follow(event);
        events
            .into_iter()
            .map(|event| self.judge_alone(state, memories, event, workspace))
            .collect()
    }

    pub(super) fn judge_alone(
        &self,
        state: &mut State,
        memories: &mut Memories,
        event: Event,
        workspace: Workspace,
    ) -> Judged {
        let event = self.admit(state, event);
        let verdict = self.engine.decide(memories, &event, workspace);
        self.conclude(state, event, verdict)
    }

    /// Counts an event, and makes it what the policies will see.
    pub(super) fn admit(&self, state: &mut State, mut event: Event) -> Arc<Event> {
        state.tally.count(&mut event, &self.config.prices);
        if event.starts_turn() {
            state.turn = Tally::default();
        }
        event.usage().into_iter().for_each(|usage| state.turn.add(usage));
        state.rounds.note(&event);
        state.control.brief(&mut event);
        Arc::new(event)
    }

    pub(super) fn conclude(
        &self,
        state: &mut State,
        event: Arc<Event>,
        verdict: Verdict,
    ) -> Judged {
        for name in
            verdict.decision.shadow_findings().iter().map(|finding| one_line(&finding.name(), 120))
        {
            if state.shadow_findings.len() < MAX_SHADOW_RULES
                || state.shadow_findings.contains_key(&name)
            {
                *state.shadow_findings.entry(name).or_default() += 1;
            }
        }
        if let Some(fault) =
            verdict.decision.findings().iter().find(|finding| finding.fault.is_some())
        {
            state.unverified.get_or_insert_with(|| {
                format!("{}: {}", fault.name(), one_line(&fault.message, 300))
            });
        }
        let decision =
            state.control.review(&event, verdict.decision.clone(), self.config.halt_ends);
        let action = state.control.action_for(&decision);
        Judged { event, verdict, decision, action }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Guard")
            .field("policies", &self.config.policies)
            .finish_non_exhaustive()
    }
}

/// What the host itself carries from one event of a session to the next.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) tracker: Tracker,
    pub(crate) tally: Tally,
    /// The spend since a person's last prompt.
    pub(crate) turn: Tally,
    pub(crate) rounds: RoundCount,
    pub(crate) control: Control,
    /// How often each `policy/rule` in shadow mode has spoken.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) shadow_findings: BTreeMap<String, u64>,
    /// The first reason why some of the agent's work was not evaluated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unverified: Option<String>,
}

/// An event as the policies saw it, and what they made of it.
pub(crate) struct Judged {
    pub(crate) event: Arc<Event>,
    pub(crate) verdict: Verdict,
    /// The verdict's decision, less what a person has approved.
    pub(crate) decision: Decision,
    /// What came of it, a standing halt included.
    pub(crate) action: Option<Action>,
}
