//! Work that a hook leaves for the background process.

use fusebox_core::settings::Organization;
use jiff::SignedDuration;

use super::timer::Timer;
use super::unsent::send_unsent_events;
use crate::admin::Admin;
use crate::config::Home;

#[derive(Clone, Copy)]
pub(crate) enum Task {
    /// Sends the events that were kept during an outage, because their session may have ended.
    SendUnsent,
    /// Removes the sessions that are older than the user's retention.
    Prune,
}

impl Task {
    pub(crate) fn request(self, home: &Home) {
        let timer = self.timer(home);
        // Otherwise each new session would postpone it.
        let is_waiting = matches!(self, Self::Prune) && timer.is_set();
        if !is_waiting && let Err(error) = timer.set(timer.interval) {
            tracing::error!("{error:#}");
        }
    }

    pub(super) fn due(home: &Home) -> impl Iterator<Item = Self> {
        [Self::SendUnsent, Self::Prune].into_iter().filter(|task| {
            let timer = task.timer(home);
            timer.is_set() && timer.is_due()
        })
    }

    pub(super) fn run(self, admin: &Admin, organization: &Organization) -> anyhow::Result<()> {
        let Admin { home, journal } = admin;
        match self {
            Self::SendUnsent => {
                self.timer(home).clear()?;
                send_unsent_events(journal).map(drop).inspect_err(|_| self.request(home))
            }
            Self::Prune => {
                let timer = self.timer(home);
                timer.set(timer.interval)?;
                admin.apply_retention(organization.collection.as_ref().map(|own| own.url.as_str()))
            }
        }
    }

    fn timer(self, home: &Home) -> Timer {
        match self {
            Self::SendUnsent => Timer::new(home, "unsent", SignedDuration::from_mins(1)),
            Self::Prune => Timer::new(home, "prune", SignedDuration::from_hours(24)),
        }
    }
}
