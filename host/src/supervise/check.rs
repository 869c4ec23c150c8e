//! Runs the check and the original tests between the rounds of a run.

use std::path::Path;

use anyhow::ensure;
use fusebox_core::event::{Action, Author, Event, Kind, Runner};
use fusebox_core::pipeline::{Halt, HaltCause, Scan};
use fusebox_core::text::one_line;

use super::run_monitor::{RunMonitor, Signals};
use super::run_session::RunSession;
use crate::store::run::{Phase, Progress, Run};
use crate::workspace::{CheckRun, LocalSession, PendingVerification};

const MAX_QUOTED_CHARS: usize = 300;
const MAX_UNFINISHED_ROUNDS: u32 = 3;

/// Runs the check, and ends the run if the work is done.
pub(super) fn run_check(supervised: &mut RunSession, signals: &Signals) -> anyhow::Result<()> {
    let Run { check: command, directory, .. } = supervised.run.clone();
    let (mut monitor, mut polled) = (RunMonitor::for_check(signals), Ok(()));
    let outcome = CheckRun::run(&command, supervised.pipeline.settings(), &directory, &mut || {
        polled = monitor.poll(supervised);
        polled.is_ok() && supervised.halt.is_none()
    })?;
    let Some(outcome) = outcome else { return polled };
    // After a round, the agent may have broken the command, which is an ordinary failure.
    let ends_round = supervised.run.progress.phase == Phase::Unchecked;
    ensure!(
        outcome.could_start || ends_round,
        "the check `{command}` could not be started: {}",
        one_line(&outcome.output, MAX_QUOTED_CHARS)
    );
    let mut event = outcome.into_event(Runner::Supervisor);
    if let Kind::CheckResult(check) = &mut event.kind {
        check.ends_round = Some(ends_round);
    }

    let is_done = supervised.update(|session, Run { progress, from_green, .. }| {
        session.scan_workspace(Scan::ChangesBy(Author::Unattributed))?;
        let passed = session.process_and_warn(event)?.iter().any(
            |evaluation| matches!(&evaluation.event.kind, Kind::CheckResult(check) if check.passed),
        );
        (progress.phase, progress.last_passed) = (Phase::Between, Some(passed));
        progress.consecutive_failures =
            if passed { 0 } else { progress.consecutive_failures + u32::from(ends_round) };
        let is_done = passed && (!*from_green || progress.has_agent_finished);
        // No policy sees a problem in a round that ends with a passing check.
        progress.unfinished_rounds =
            if passed && !is_done { progress.unfinished_rounds + u32::from(ends_round) } else { 0 };
        if ends_round && progress.unfinished_rounds >= MAX_UNFINISHED_ROUNDS {
            let message = format!(
                "the agent did not finish in {} rounds in a row",
                progress.unfinished_rounds
            );
            session.txn.halt(Halt::new(HaltCause::AgentFailed, message));
        }
        Ok(is_done)
    })?;
    if is_done { verify_and_finish(supervised, signals, &command, &directory) } else { Ok(()) }
}

/// Runs the original tests after the check has passed, and ends the run unless a policy objects.
fn verify_and_finish(
    supervised: &mut RunSession,
    signals: &Signals,
    check: &str,
    directory: &Path,
) -> anyhow::Result<()> {
    let pending = supervised.update(|session, _| PendingVerification::prepare(session, check))?;
    let (mut monitor, mut polled) = (RunMonitor::for_check(signals), Ok(()));
    let verification = pending.map(|pending| {
        pending.run(check, supervised.pipeline.settings(), directory, &mut || {
            polled = monitor.poll(supervised);
            polled.is_ok() && supervised.halt.is_none()
        })
    });
    polled?;
    supervised.update(|session, run| {
        if let Some(event) = verification.filter(|_| session.txn.state().halt().is_none()) {
            session.process_and_warn(event)?;
        }
        if session.txn.state().halt().is_none() {
            attempt_finish(session, &mut run.progress)?;
        }
        Ok(())
    })
}

/// Presents a passing check to the policies as a finish, so that the agent never grades itself.
fn attempt_finish(session: &mut LocalSession, progress: &mut Progress) -> anyhow::Result<()> {
    let evaluations = session.process_and_warn(Event::finish_attempt("The check passes."))?;
    if evaluations.iter().any(|evaluation| evaluation.action >= Some(Action::Ask)) {
        return Ok(());
    }
    match session.txn.state().unverified() {
        None => progress.phase = Phase::Passed,
        Some(reason) => {
            let message = format!(
                "the check passes, but some of the agent's work was not evaluated ({reason}); review the changes, and run `fusebox resume` to accept them"
            );
            session.txn.halt(Halt::new(HaltCause::Unverified, message));
        }
    }
    Ok(())
}
