//! Runs the original tests against the new code, after the check has passed.

use std::path::{Path, PathBuf};

use anyhow::Context;
use fusebox_core::event::{Event, Kind};
use fusebox_core::facts::disk::experiment::Experiment;
use fusebox_core::settings::Settings;

use super::check::CheckRun;
use super::disk::SessionDisk;
use super::session::LocalSession;

/// A verification that can be completed without the session's lock.
pub(crate) struct PendingVerification {
    experiment: Experiment,
    scratch: PathBuf,
}

impl PendingVerification {
    /// Compares the test side with the start of the turn, as of the last scan. Returns `None` if
    /// the session is halted, or if no policy would use the result.
    pub(crate) fn prepare(session: &mut LocalSession, check: &str) -> anyhow::Result<Option<Self>> {
        let (txn, settings) = (&mut session.txn, session.pipeline.settings());
        if txn.state().halt().is_some() || !session.pipeline.wants_verification(txn.state()) {
            return Ok(None);
        }
        let experiment = SessionDisk::new(txn.journal, &txn.session)
            .open(session.paths, &settings.checkpoints, |workspace| {
                workspace.prepare_experiment(txn.state_mut(), &settings.tests, check)
            })
            .context("cannot compare the tests with their original versions")?;
        Ok(Some(Self { experiment, scratch: txn.journal.scratch_dir() }))
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.experiment.has_changes()
    }

    /// `reason` says why the original tests are not run.
    pub(crate) fn skip(self, reason: &str) -> Event {
        Kind::Verification(self.experiment.skip(reason)).into()
    }

    /// `check` has just passed in `directory`. `should_continue` is polled while it runs again.
    pub(crate) fn run(
        self,
        check: &str,
        settings: &Settings,
        directory: &Path,
        should_continue: &mut dyn FnMut() -> bool,
    ) -> Event {
        if !settings.tests.verify {
            return self.skip("`tests.verify` is off");
        }
        let mut run_check =
            |invocation: &_| CheckRun::run_in_copy(invocation, settings, should_continue);
        Kind::Verification(self.experiment.run(check, directory, &self.scratch, &mut run_check))
            .into()
    }
}
