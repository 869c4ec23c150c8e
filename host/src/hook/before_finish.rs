//! Runs the check and the original tests before the agent's finish is evaluated.

use std::path::Path;
use std::time::Duration;

use fusebox_core::event::{Author, Fingerprint, Kind, Runner};
use fusebox_core::pipeline::Scan;

use super::invocation::Invocation;
use crate::messages;
use crate::workspace::{CheckRun, LocalSession, PendingVerification};

/// The time allowed for ending a check that has timed out, and for evaluating its result.
const TIME_AFTER_CHECK: Duration = Duration::from_secs(20);
/// The time allowed for copying the workspace and removing the copy.
const TIME_FOR_COPY: Duration = Duration::from_mins(5);

/// Gives the policies the results that they have asked for, if the turn has changed files.
pub(super) fn verify_turn(
    session: &mut LocalSession,
    invocation: &Invocation,
) -> anyhow::Result<()> {
    let (pipeline, settings) = (session.pipeline, session.pipeline.settings());
    let wants_check = settings.check.is_some() && pipeline.wants_check(session.txn.state());
    if !wants_check && !pipeline.wants_verification(session.txn.state()) {
        return Ok(());
    }
    session.scan_workspace(Scan::BeforeFinish)?;
    let root = Path::new(session.paths.workspace().unwrap_or("."));
    let check = settings.check.as_deref().unwrap_or_default();

    let prepare = |session: &mut LocalSession| {
        anyhow::Ok(
            PendingVerification::prepare(session, check)?.filter(PendingVerification::has_changes),
        )
    };
    let mut has_passed = None;
    // An ignored file can change the tests, although it does not count as a changed file.
    if wants_check && (pipeline.needs_check(session.txn.state()) || prepare(session)?.is_some()) {
        (invocation.extend_deadline)(
            settings.check_timeout * settings.check_runs.into() + TIME_AFTER_CHECK,
        );
        has_passed = Some(run_check(session, check, root)?);
    }

    let Some(pending) = prepare(session)? else {
        return Ok(());
    };
    let event = match has_passed {
        Some(true) => {
            (invocation.extend_deadline)((settings.check_timeout + TIME_FOR_COPY) * 2);
            session.txn.unlocked(|| pending.run(check, settings, root, &mut || true))?
        }
        Some(false) => pending.skip("the check fails"),
        None if settings.check.is_none() => pending.skip("no `check` is set in fusebox.toml"),
        None => pending.skip("the check was not run"),
    };
    session.process_and_warn(event).map(drop)
}

/// Returns whether the check passes.
fn run_check(session: &mut LocalSession, command: &str, root: &Path) -> anyhow::Result<bool> {
    let settings = session.pipeline.settings();
    let run = || CheckRun::run(command, settings, root, &mut || true);
    let Some(run) = session.txn.unlocked(run)?? else { return Ok(false) };
    if !run.could_start {
        session.outbox().queue_notice_once(Fingerprint::of(command), messages::check_not_started());
    }
    session.scan_workspace(Scan::ChangesBy(Author::Unattributed))?;
    let evaluations = session.process_and_warn(run.into_event(Runner::Host))?;
    Ok(evaluations.iter().any(
        |evaluation| matches!(&evaluation.event.kind, Kind::CheckResult(check) if check.passed),
    ))
}
