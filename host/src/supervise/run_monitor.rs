//! Polls for signals, timeouts and hook failures while the agent or the check runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fusebox_core::event::{Kind, Usage};
use fusebox_core::pipeline::{Halt, HaltCause};
use fusebox_core::text::cut_middle;
use jiff::SignedDuration;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::agent::AgentCommand;
use super::hook_monitor::HookMonitor;
use super::run_session::RunSession;
use crate::config;
use crate::store::run::Run;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(200);
const MIN_TICK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_TICK_INTERVAL: Duration = Duration::from_secs(30);
const MAX_QUOTED_OUTPUT_BYTES: usize = 400;

/// Records whether this process has been asked to exit.
#[derive(Clone)]
pub(super) struct Signals(Arc<AtomicBool>);

impl Signals {
    pub(super) fn install() -> std::io::Result<Self> {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        // An overnight run must continue after its terminal is closed.
        signal_hook::flag::register(SIGHUP, Arc::default())?;
        Ok(Self(flag))
    }
}

pub(super) struct RunMonitor {
    signals: Signals,
    started: Instant,
    last_tick: Instant,
    timeout: Option<SignedDuration>,
    hooks: Option<HookMonitor>,
}

impl RunMonitor {
    pub(super) fn for_check(signals: &Signals) -> Self {
        let now = Instant::now();
        Self { signals: signals.clone(), started: now, last_tick: now, timeout: None, hooks: None }
    }

    pub(super) fn for_agent(signals: &Signals, run: &Run, command: &AgentCommand) -> Self {
        let root = config::project_root(&run.directory);
        let hooks = run.client.map(|agent| {
            let mut files = agent.client().hook_settings_files(&command.user_home, &root);
            if root != run.directory {
                files
                    .extend(agent.client().hook_settings_files(&command.user_home, &run.directory));
            }
            HookMonitor::new(agent, files)
        });
        Self { timeout: Some(run.round_timeout), hooks, ..Self::for_check(signals) }
    }

    /// Halts the session if there is a reason to, and refreshes `session.halt`.
    pub(super) fn poll(&mut self, session: &mut RunSession) -> anyhow::Result<()> {
        let stored = session.read()?.state;
        let elapsed = self.started.elapsed();
        let halt = if self.signals.0.load(Ordering::Relaxed) {
            Some(Halt::new(HaltCause::Interrupted, "the supervisor was interrupted"))
        } else if let Some(limit) = self.timeout.filter(|limit| elapsed > limit.unsigned_abs()) {
            let message = format!("the agent was still working after {limit:#} (--round-timeout)");
            Some(Halt::new(HaltCause::RoundTimeout, message))
        } else {
            let last_hook = stored.run.and_then(|run| run.progress.last_hook);
            self.hooks.as_mut().and_then(|hooks| hooks.check(last_hook.as_ref(), None))
        };
        if let Some(halt) = halt {
            return session.halt(halt);
        }

        // Policies see the time only in events, so send an empty one in case the agent is silent.
        if self.last_tick.elapsed() > (elapsed / 20).clamp(MIN_TICK_INTERVAL, MAX_TICK_INTERVAL) {
            self.last_tick = Instant::now();
            let tick = Kind::Usage(Usage::default()).into();
            session.update(|session, _| session.process_and_warn(tick).map(drop))
        } else if stored.pipeline.halt().is_some() || session.is_project_stopped()? {
            session.update(|_, _| Ok(()))
        } else {
            Ok(())
        }
    }

    /// Checks the hooks once more, after the agent has exited by itself.
    pub(super) fn finish(self, session: &mut RunSession, output: &str) -> anyhow::Result<()> {
        let mut output = output.trim().to_owned();
        cut_middle(&mut output, MAX_QUOTED_OUTPUT_BYTES);
        let last_hook = session.run.progress.last_hook.as_ref();
        let halt = self.hooks.and_then(|mut hooks| hooks.check(last_hook, Some(&output)));
        halt.map_or(Ok(()), |halt| session.halt(halt))
    }
}
