//! Removes old sessions from the journal.

use std::num::NonZeroU16;

use fusebox_core::settings::Retention;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::access::Admin;
use crate::config;
use crate::journal::SessionRow;

const DEFAULT_DAYS: u16 = 90;

#[derive(Default)]
pub(crate) struct Pruned {
    pub(crate) removed: usize,
    pub(crate) not_uploaded: usize,
}

/// The parts of a stored state that matter here.
#[derive(Deserialize)]
struct Marks {
    #[serde(default)]
    may_expire: bool,
    unsent_events: Option<IgnoredAny>,
}

impl Admin {
    /// Removes the sessions that have been idle since this time.
    ///
    /// If the journal is uploaded to `server`, the sessions that it has not confirmed are kept.
    pub(crate) fn prune(
        &self,
        idle_since: Timestamp,
        server: Option<&str>,
    ) -> anyhow::Result<Pruned> {
        let pruned = self.remove_sessions(idle_since, server, |_| true)?;
        if pruned.removed > 0 {
            self.journal.remove_unused_blobs()?;
            self.journal.vacuum()?;
        }
        Ok(pruned)
    }

    /// Like [`Self::prune`], by the user's retention. Hooks may be running, so the file is not rewritten.
    pub(crate) fn apply_retention(&self, server: Option<&str>) -> anyhow::Result<()> {
        let (Some(days), is_chosen) = self.retention()? else { return Ok(()) };
        let idle_since =
            Timestamp::now().checked_sub(SignedDuration::from_hours(24 * i64::from(days)))?;
        // Whoever stored the other sessions expected them to stay.
        self.remove_sessions(idle_since, server, |session| {
            !session.key.is_server_session() && (is_chosen || session.state.may_expire)
        })?;
        self.journal.remove_unused_blobs()
    }

    /// Returns how many days an idle session is kept, and whether the user has chosen that.
    pub(crate) fn retention(&self) -> anyhow::Result<(Option<u16>, bool)> {
        Ok(match config::user_default(&self.home)?.keep_sessions_days {
            None => (Some(DEFAULT_DAYS), false),
            Some(Retention::Days(days)) => (Some(NonZeroU16::get(days)), true),
            Some(Retention::Off) => (None, true),
        })
    }

    fn remove_sessions(
        &self,
        idle_since: Timestamp,
        server: Option<&str>,
        is_selected: impl Fn(&SessionRow<Marks>) -> bool,
    ) -> anyhow::Result<Pruned> {
        let mut pruned = Pruned::default();
        for session in self.journal.sessions_idle_since(idle_since)?.into_iter().filter(is_selected)
        {
            let server = server.filter(|_| !session.key.is_server_session());
            let unconfirmed = server.map(|url| self.journal.count_not_uploaded(url, session.id));
            if unconfirmed.transpose()? > Some(0) || session.state.unsent_events.is_some() {
                pruned.not_uploaded += 1;
            } else if self.journal.remove(&session.key, idle_since)? {
                pruned.removed += 1;
            }
        }
        Ok(pruned)
    }
}
