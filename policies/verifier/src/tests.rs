use fusebox_sdk::Action::{Deny, Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent};

use super::*;

fn standard() -> Harness<Verifier> {
    Harness::new(Verifier::default())
}

fn strict() -> Harness<Verifier> {
    Harness::with_settings(r#"{"max_objections": "off", "halt_after": 3, "excuse_old_failures": false, "use_agents_checks": true}"#).unwrap()
}

/// Sends the host's check result, and then the finish that triggered it.
fn attempt(session: &mut Harness<Verifier>, failing: &[&str]) -> Option<Action> {
    session.send(&TestEvent::check(failing).run_by(Runner::Host));
    session.send(&TestEvent::finish()).first().map(|finding| finding.action)
}

fn finish(change: impl FnOnce(&mut Finish)) -> TestEvent {
    let mut event = TestEvent::finish();
    change(event.finish.as_mut().unwrap());
    event
}

#[test]
fn standard_refuses_once_and_strict_until_it_halts() {
    let thrice = |mut session| [(); 3].map(|()| attempt(&mut session, &["test_login"]));
    assert_eq!(thrice(standard()), [Some(Deny), None, None]);
    assert_eq!(thrice(strict()), [Some(Deny), Some(Deny), Some(Halt)]);
    assert_eq!(attempt(&mut strict(), &[]), None);
}

#[test]
fn failures_from_before_the_work_are_excused_in_standard_only() {
    let after_baseline = |mut session: Harness<Verifier>, failing| {
        session.send(&TestEvent::check(&["old", "older"]).unchanged());
        attempt(&mut session, failing)
    };
    assert_eq!(after_baseline(standard(), &["old"]), None);
    assert_eq!(after_baseline(standard(), &["old", "new"]), Some(Deny));
    assert_eq!(after_baseline(strict(), &["old"]), Some(Deny));
}

#[test]
fn failure_from_the_previous_turn_is_excused() {
    let mut session = standard();
    attempt(&mut session, &["test_login"]);
    session.send(&TestEvent::prompt("Never mind that. Fix the typo."));
    assert_eq!(attempt(&mut session, &["test_login"]), None);
}

#[test]
fn excused_finish_is_allowed_despite_a_failing_check() {
    let verdicts = |event| strict().send_all([TestEvent::check(&["test_login"]), event]);
    assert_eq!(verdicts(finish(|finish| finish.told.push("budget/max-usd".into()))), []);
    assert_eq!(verdicts(finish(|finish| finish.awaits_approval = true)), []);
    assert_eq!(verdicts(finish(|finish| finish.changed_files = false)), []);
    assert_eq!(
        verdicts(finish(|finish| finish.told.push("budget/unpriced-model".into()))),
        [(2, "check-failed", Deny)]
    );
}

#[test]
fn refusal_includes_the_end_of_the_output() {
    let mut failed = TestEvent::check(&["test_login"]);
    failed.text = "é".repeat(30_000) + "assert 1 == 2";
    let mut session = strict();
    session.send(&failed);
    let message = session.send(&TestEvent::finish()).remove(0).message;
    assert!(
        message.contains("FAILED test_login")
            && message.ends_with("assert 1 == 2")
            && message.len() < 2000
    );
}

#[test]
fn background_tasks_are_reported_once() {
    let busy = finish(|finish| finish.background_tasks.push("npm run dev".into()));
    assert_eq!(standard().send_all([busy.clone(), busy]), [(1, "background-tasks", Steer)]);
}

#[test]
fn supervised_run_is_not_verified_again() {
    assert_eq!(
        strict().send_all([
            TestEvent::check(&["test_login"]).run_by(Runner::Supervisor),
            TestEvent::finish()
        ]),
        []
    );
}

#[test]
fn old_failures_are_not_excused_when_the_list_may_be_incomplete() {
    let names: Vec<_> = (0..=MAX_LISTED_TESTS).map(|number| format!("test_{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let uncounted = |failing| {
        let mut event = TestEvent::check(failing);
        let check = event.check.as_mut().unwrap();
        check.failures = None;
        check.failing_tests.truncate(MAX_LISTED_TESTS);
        event
    };
    let events = [
        uncounted(&names[..MAX_LISTED_TESTS]).unchanged(),
        uncounted(&names).run_by(Runner::Host),
        TestEvent::finish(),
    ];
    assert_eq!(standard().send_all(events), [(3, "check-failed", Deny)]);
}

#[test]
fn user_is_told_once_when_a_turn_ends_with_a_failing_check() {
    let mut session = standard();
    let notices = [(); 3].map(|()| {
        attempt(&mut session, &["test_login"]);
        session.take_notices().len()
    });
    assert_eq!(notices, [0, 1, 0]);
    session.send_all([TestEvent::prompt("Why?"), TestEvent::finish()]);
    assert_eq!(session.take_notices(), []);
}

#[test]
fn agents_last_run_of_the_tests_counts_but_a_linters_does_not() {
    let lint = |passed| {
        let mut event = TestEvent::check(&[]);
        let check = event.check.as_mut().unwrap();
        (check.command, check.passed) = ("ruff check tests/".to_owned(), passed);
        event
    };
    let (red, green) = (|| TestEvent::check(&["test_login"]), || TestEvent::check(&[]));
    for (runs, notices) in [
        ([green(), red()], 1),
        ([red(), green()], 0),
        ([red(), lint(true)], 1),
        ([green(), lint(false)], 0),
    ] {
        let mut session = standard();
        assert_eq!(session.send_all(runs.into_iter().chain([TestEvent::finish()])), []);
        assert_eq!(session.take_notices().len(), notices);
    }
}
