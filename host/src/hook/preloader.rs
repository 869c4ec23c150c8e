//! Sets up the sandbox on another core while a hook reads its input, journal and configuration.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{io, thread};

use fusebox_core::engine::Sandbox;
use fusebox_core::settings::builtin;

use crate::agents::hook::HookPhase;
use crate::config::Home;
use crate::loader::Workload;

pub(super) struct SandboxPreloader {
    phase: SyncSender<HookPhase>,
    sandbox: Receiver<anyhow::Result<Arc<Sandbox>>>,
}

impl SandboxPreloader {
    pub(super) fn start() -> io::Result<Self> {
        let ((phase, phases), (ready, sandbox)) = (sync_channel(1), sync_channel(1));
        thread::Builder::new().spawn(move || {
            let outcome = Home::locate().and_then(|home| Workload::Hook.sandbox(&home.cache));
            let sandbox = outcome.as_ref().ok().cloned();
            ready.send(outcome).ok();
            if let Some((sandbox, phase)) = sandbox.zip(phases.recv().ok()) {
                let standard: Vec<_> = builtin::common_components().collect();
                sandbox.preload(&standard, likely_events(phase));
            }
        })?;
        Ok(Self { phase, sandbox })
    }

    /// Starts loading the standard policies that a hook in this phase is likely to need.
    ///
    /// The configuration is not known yet, but a wrong guess only costs time on the other core.
    pub(super) fn preload_for(&self, phase: HookPhase) {
        self.phase.try_send(phase).ok();
    }

    /// Waits for the sandbox.
    pub(super) fn sandbox(self) -> anyhow::Result<Arc<Sandbox>> {
        self.sandbox.recv()?
    }
}

/// Returns the kinds of event in the order in which they are evaluated.
fn likely_events(phase: HookPhase) -> &'static [&'static str] {
    match phase {
        HookPhase::SessionStart => &["session-start"],
        HookPhase::Prompt => &["prompt"],
        HookPhase::BeforeTool => &["model-reply", "tool-call"],
        HookPhase::AfterTool => &["tool-result", "check-result", "files-changed"],
        HookPhase::Finish => &["model-reply", "finish-attempt"],
        _ => &[],
    }
}
