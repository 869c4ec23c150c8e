//! Work that a hook leaves for the background process.

use jiff::SignedDuration;

use super::timer::Timer;
use super::unsent::send_unsent_events;
use crate::admin::Admin;
use crate::config::{self, Home};
use crate::loader::{self, Workload};

const RETRY_DELAY: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy)]
pub(crate) enum Task {
    /// Compiles the policies of the machine's configuration, which a hook cannot do.
    Compile,
    /// Sends the events that were kept during an outage, because their session may have ended.
    SendUnsent,
}

impl Task {
    pub(crate) fn request(self, home: &Home) {
        let delay = match self {
            Self::Compile => SignedDuration::ZERO,
            Self::SendUnsent => RETRY_DELAY,
        };
        if let Err(error) = self.timer(home).set(delay) {
            tracing::error!("{error:#}");
        }
    }

    pub(super) fn due(home: &Home) -> impl Iterator<Item = Self> {
        [Self::Compile, Self::SendUnsent].into_iter().filter(|task| {
            let timer = task.timer(home);
            timer.is_set() && timer.is_due()
        })
    }

    pub(super) fn run(self, admin: &Admin) -> anyhow::Result<()> {
        let Admin { home, journal } = admin;
        self.timer(home).clear()?;
        match self {
            Self::Compile => {
                Ok(loader::local(config::machine_only()?, home, Workload::Light)?.compile()?)
            }
            Self::SendUnsent => {
                send_unsent_events(journal).map(drop).inspect_err(|_| self.request(home))
            }
        }
    }

    fn timer(self, home: &Home) -> Timer {
        let name = match self {
            Self::Compile => "compile",
            Self::SendUnsent => "unsent",
        };
        Timer::new(home, name, RETRY_DELAY)
    }
}
