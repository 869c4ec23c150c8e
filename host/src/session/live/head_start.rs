//! Sets up the sandbox on another core, while a hook reads its input, the journal and the configuration.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{io, thread};

use crate::agents::hook::Moment;
use crate::config::{Home, builtin};
use crate::engine::{Sandbox, Workload};

pub(crate) struct HeadStart {
    moment: SyncSender<Moment>,
    sandbox: Receiver<anyhow::Result<Arc<Sandbox>>>,
}

impl HeadStart {
    pub(crate) fn take() -> io::Result<Self> {
        let ((moment, told), (ready, sandbox)) = (sync_channel(1), sync_channel(1));
        thread::Builder::new().spawn(move || {
            let outcome = Home::locate().and_then(|home| Sandbox::new(&home.cache, Workload::Hook));
            let sandbox = outcome.as_ref().ok().cloned();
            ready.send(outcome).ok();
            if let Some((sandbox, moment)) = sandbox.zip(told.recv().ok()) {
                let standard: Vec<_> = builtin::components().collect();
                sandbox.preload(&standard, likely_events(moment));
            }
        })?;
        Ok(Self { moment, sandbox })
    }

    /// Which policies are in force is not known yet, so it loads the standard ones.
    /// A wrong guess costs only the other core's time.
    pub(super) fn preload_for(&self, moment: Moment) {
        self.moment.try_send(moment).ok();
    }

    pub(super) fn sandbox(self) -> anyhow::Result<Arc<Sandbox>> {
        self.sandbox.recv()?
    }
}

/// In the order in which they are judged.
fn likely_events(moment: Moment) -> &'static [&'static str] {
    match moment {
        Moment::SessionStart => &["session-start"],
        Moment::Prompt => &["prompt"],
        Moment::BeforeTool => &["model-reply", "tool-call"],
        Moment::AfterTool => &["tool-result", "check-result", "files-changed"],
        Moment::Finish => &["model-reply", "finish-attempt"],
        _ => &[],
    }
}
