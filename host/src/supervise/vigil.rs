//! Keeps watch while the agent or the check is running, for whatever should end it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::Supervisor;
use super::agent::AgentCommand;
use super::hooks::Hooks;
use crate::config::Config;
use crate::event::{Kind, Usage};
use crate::facts::text::cut_middle;
use crate::session::run::Run;
use crate::session::{Halt, HaltCause};

pub(super) const POLL: Duration = Duration::from_millis(200);
const SHORTEST_TICK: Duration = Duration::from_secs(1);
const LONGEST_TICK: Duration = Duration::from_secs(30);
const MAX_LAST_WORDS: usize = 400;

/// Whether this process has been asked to end.
pub(super) struct Signals(Arc<AtomicBool>);

impl Signals {
    pub(super) fn catch() -> std::io::Result<Self> {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        // An overnight run outlives the terminal that it was started from.
        signal_hook::flag::register(SIGHUP, Arc::default())?;
        Ok(Self(flag))
    }
}

pub(super) struct Vigil {
    started: Instant,
    last_tick: Instant,
    limit: Option<SignedDuration>,
    hooks: Option<Hooks>,
}

impl Vigil {
    pub(super) fn start() -> Self {
        Self { started: Instant::now(), last_tick: Instant::now(), limit: None, hooks: None }
    }

    pub(super) fn over_agent(run: &Run, command: &AgentCommand) -> Self {
        let root = Config::project_root(&run.folder);
        let hooks = run.wired.map(|agent| {
            let mut files = agent.client().hook_settings(&command.user_home, &root);
            files.extend(
                agent
                    .client()
                    .hook_settings(&command.user_home, &run.folder)
                    .into_iter()
                    .filter(|_| root != run.folder),
            );
            Hooks::watch(agent, files)
        });
        Self { limit: Some(run.round_timeout), hooks, ..Self::start() }
    }

    /// Leaves the supervisor halted if there is a reason to be.
    pub(super) fn keep(&mut self, supervisor: &mut Supervisor) -> anyhow::Result<()> {
        let state = supervisor.session()?.state;
        let is_stopped = supervisor.operator.is_stopped(&supervisor.workspace)?;
        let halt = if supervisor.signals.0.load(Ordering::Relaxed) {
            Some(Halt::new(HaltCause::Interrupted, "the supervisor was interrupted".to_owned()))
        } else if let Some(limit) =
            self.limit.filter(|limit| self.started.elapsed() > limit.unsigned_abs())
        {
            Some(Halt::new(
                HaltCause::RoundTimeout,
                format!("the agent was still at work after {limit:#} (--round-timeout)"),
            ))
        } else {
            let heard = state.run.and_then(|run| run.progress.heard);
            self.hooks.as_mut().and_then(|hooks| hooks.trouble(heard.as_ref(), None))
        };

        // Events are the only clock that policies have, so a silent agent needs some that cost nothing.
        let tick_is_due = self.last_tick.elapsed()
            > (self.started.elapsed() / 20).clamp(SHORTEST_TICK, LONGEST_TICK);
        if halt.is_some() || tick_is_due || is_stopped || state.core.control.halt.is_some() {
            self.last_tick = Instant::now();
            supervisor.sit(|site, _| match halt {
                Some(halt) => {
                    site.sitting.halt(halt);
                    Ok(())
                }
                None if !tick_is_due => Ok(()),
                None => site.hear_and_advise(Kind::Usage(Usage::default()).into()).map(drop),
            })?;
        }
        Ok(())
    }

    /// The last look, after the agent has exited of its own accord.
    pub(super) fn close(mut self, supervisor: &mut Supervisor, output: &str) -> anyhow::Result<()> {
        let mut last_words = output.trim().to_owned();
        cut_middle(&mut last_words, MAX_LAST_WORDS);
        match self.hooks.as_mut().and_then(|hooks| {
            hooks.trouble(supervisor.run.progress.heard.as_ref(), Some(&last_words))
        }) {
            Some(halt) => supervisor.sit(|site, _| {
                site.sitting.halt(halt);
                Ok(())
            }),
            None => Ok(()),
        }
    }
}
