use fusebox_sdk::Action::{Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent};

use super::*;

fn strict(more: &str) -> Harness<NoProgress> {
    Harness::with_settings(&format!(r#"{{"steer_after": 2, "halt_after": 3, "steer_after_no_gain": "off", "halt_after_no_gain": 3{more}}}"#)).unwrap()
}

fn failing(count: usize, round: usize) -> TestEvent {
    let names: Vec<_> = (0..count).map(|test| format!("test_{round}_{test}")).collect();
    TestEvent::check(&names.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn run_without_a_change_is_not_a_round() {
    let failed = TestEvent::check(&["test_login"]);
    let events = [
        failed.clone().unchanged(),
        failed.clone(),
        failed.clone().unchanged(),
        failed.clone(),
        failed,
    ];
    assert_eq!(
        strict("").send_all(events),
        [(4, "same-failure", Steer), (5, "same-failure", Halt)]
    );
}

#[test]
fn pass_or_prompt_resets_the_counts() {
    let failed = || TestEvent::check(&["test_login"]);
    assert_eq!(
        strict("").send_all([
            failed(),
            TestEvent::check(&[]),
            failed(),
            TestEvent::prompt("Go on."),
            failed()
        ]),
        []
    );
}

#[test]
fn returning_failures_are_reported() {
    let events = ["a", "b"].repeat(4).into_iter().map(|test| TestEvent::check(&[test]));
    let verdicts = Harness::new(NoProgress::default()).send_all(events);
    assert_eq!(
        verdicts,
        [
            (5, "alternating-failures", Steer),
            (6, "no-better-score", Steer),
            (8, "alternating-failures", Halt)
        ]
    );
}

#[test]
fn fewer_failures_are_progress_even_after_a_broken_build() {
    let rounds = |counts: &[usize]| {
        counts.iter().enumerate().map(|(round, &count)| failing(count, round)).collect::<Vec<_>>()
    };
    assert_eq!(strict("").send_all(rounds(&[1, 10, 9, 8, 7, 6])), []);
    assert_eq!(strict("").send_all(rounds(&[5, 3, 5, 3, 5])), [(5, "no-better-score", Halt)]);
    assert_eq!(
        strict(r#", "max_failed_rounds": 3"#).send_all(rounds(&[9, 8, 7])),
        [(3, "failed-rounds", Halt)]
    );
}

#[test]
fn printed_score_replaces_the_failure_count() {
    let scored = |score: &str| {
        let mut event = TestEvent::check(&["threshold"]);
        event.text = format!("coverage: 1\ncoverage: lines {score}%.\n");
        event
    };
    let rising = ["61.5", "62", "1,070.25", "2e3"].map(scored);
    assert_eq!(strict(r#", "score_after": "coverage:""#).send_all(rising.clone()), []);
    assert_eq!(
        strict(r#", "score_after": "coverage:", "better": "lower""#)
            .send_all(rising)
            .last()
            .unwrap()
            .2,
        Halt
    );
}

#[test]
fn supervisor_rounds_are_counted_separately() {
    let failed = TestEvent::check(&["test_login"]);
    assert_eq!(
        strict("").send_all([
            failed.clone(),
            failed.clone().run_by(Runner::Supervisor),
            failed.run_by(Runner::Host)
        ]),
        []
    );
}

#[test]
fn state_is_bounded() {
    let mut session = Harness::new(NoProgress::default());
    for round in 0..500 {
        let mut event = failing(1 + round % 30, round);
        event.check.as_mut().unwrap().identity = round as u64 / 20;
        session.send(&event);
    }
    assert!(session.state_size() < 4000);
}
