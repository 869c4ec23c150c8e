//! Decides when to refresh and upload, and runs both in a short process that no hook waits for.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use fusebox_core::pipeline::ApprovalRequest;
use fusebox_core::settings::{Organization, Period};
use jiff::{SignedDuration, Timestamp};

use super::task::Task;
use super::timer::{Timer, lock_file};
use super::upload::{Uploaded, upload};
use crate::admin::Admin;
use crate::config::{FollowedChannel, Home};
use crate::distribution::{Network, refresh};
use crate::job::spawn_detached;
use crate::store::SessionRecord;

pub(crate) const COMMAND: &str = "sync";
pub(crate) const BACKGROUND_FLAG: &str = "background";
/// After a failed refresh, the next attempt comes this soon if the interval is longer.
const RETRY_DELAY: SignedDuration = SignedDuration::from_mins(1);
const POLL_DELAY: Duration = Duration::from_secs(3);
/// How long after a question the process waits for an approver. Later, the next prompt fetches the answer.
const POLL_TIME: SignedDuration = SignedDuration::from_mins(10);

pub(crate) struct Synchronizer<'a> {
    pub(crate) admin: &'a Admin,
    pub(crate) organization: &'a Organization,
}

/// The result of each step that was taken.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) refresh: Option<anyhow::Result<()>>,
    pub(crate) upload: Option<anyhow::Result<Uploaded>>,
}

/// Starts the background process if a step is due, or if `is_urgent` says not to wait for that.
pub(crate) fn start_in_background(organization: &Organization, home: &Home, is_urgent: bool) {
    let mut timers = timers(organization, home).into_iter().flatten();
    if !timers.any(|timer| is_urgent || timer.is_due()) && Task::due(home).next().is_none() {
        return;
    }
    if let Err(error) = spawn_detached([COMMAND, &format!("--{BACKGROUND_FLAG}")], Stdio::null()) {
        tracing::error!("cannot start `fusebox {COMMAND}`: {error}");
    }
}

impl Synchronizer<'_> {
    /// Uploads, and refreshes the channel if that is due or `is_forced`.
    pub(crate) fn run(&self, is_forced: bool) -> anyhow::Result<Outcome> {
        if self.organization.is_empty() {
            return Ok(Outcome::default());
        }
        let running = lock_file(&self.admin.home, "running")?;
        running.lock()?;
        self.run_locked(is_forced)
    }

    pub(crate) fn run_in_background(&self) -> anyhow::Result<()> {
        // One process may wait behind the running one, so that the last hook's records are sent too.
        let home = &self.admin.home;
        let (waiting, running) = (lock_file(home, "waiting")?, lock_file(home, "running")?);
        if waiting.try_lock().is_err() {
            return Ok(());
        }
        running.lock()?;
        drop(waiting);
        for error in
            Task::due(home).filter_map(|task| task.run(self.admin, self.organization).err())
        {
            tracing::warn!("{error:#}");
        }
        let mut outcome = self.run_locked(false)?;
        drop(running);

        let polling = lock_file(home, "polling")?;
        if self.expects_answer(&outcome)? && polling.try_lock().is_ok() {
            while self.expects_answer(&outcome)? {
                thread::sleep(POLL_DELAY);
                outcome = self.run(false)?;
            }
        }
        Ok(())
    }

    fn run_locked(&self, is_forced: bool) -> anyhow::Result<Outcome> {
        let [refresh_timer, upload_timer] = timers(self.organization, &self.admin.home);
        let mut outcome = Outcome::default();
        if let Some(timer) = refresh_timer {
            outcome.refresh = self.refresh_if_due(&timer, is_forced).transpose();
        }
        if let Some((timer, collection)) = upload_timer.zip(self.organization.collection.as_ref()) {
            timer.set(timer.interval)?;
            outcome.upload = Some(upload(self.admin, collection));
        }
        for error in outcome.errors() {
            tracing::warn!("{error:#}");
        }
        Ok(outcome)
    }

    fn refresh_if_due(&self, timer: &Timer, is_forced: bool) -> anyhow::Result<Option<()>> {
        let Admin { home, journal } = self.admin;
        let Some(mut channel) = FollowedChannel::find(home)? else { return Ok(None) };
        let is_paused = channel.state.paused_until > Some(Timestamp::now());
        if !is_forced && (is_paused || (!timer.is_due() && channel.in_force().is_ok())) {
            return Ok(None);
        }
        timer.set(timer.interval.min(RETRY_DELAY))?;
        refresh(&mut channel, journal, home, Network::default())?;
        timer.set(timer.interval).map(Some)
    }

    fn expects_answer(&self, outcome: &Outcome) -> anyhow::Result<bool> {
        let since = Timestamp::now().checked_sub(POLL_TIME)?;
        Ok(match &outcome.upload {
            Some(Ok(uploaded)) => uploaded
                .waiting_since
                .is_some_and(|asked| (since..=since + POLL_TIME * 2).contains(&asked)),
            // The server may not have the question yet.
            Some(Err(_)) if !self.organization.controls().local_approvals => {
                let sessions: Vec<SessionRecord> =
                    self.admin.journal.sessions_active_since(since)?;
                sessions.iter().any(|own| {
                    own.state.pipeline.pending_approvals().any(ApprovalRequest::is_waiting)
                })
            }
            _ => false,
        })
    }
}

impl Outcome {
    pub(crate) fn errors(&self) -> impl Iterator<Item = &anyhow::Error> {
        let refresh = self.refresh.iter().filter_map(|result| result.as_ref().err());
        refresh.chain(self.upload.iter().filter_map(|result| result.as_ref().err()))
    }
}

/// Returns the timers of the refresh and of the upload.
fn timers(organization: &Organization, home: &Home) -> [Option<Timer>; 2] {
    let timer = |name, Period(interval)| Timer::new(home, name, interval);
    [
        organization.channel.as_ref().map(|channel| timer("refresh", channel.interval)),
        organization.collection.as_ref().map(|collection| timer("upload", collection.interval)),
    ]
}
