use fusebox_sdk::Action::{Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Action, CallTag, ChangeKind, Outcome};

use super::Repetition;

fn play(events: impl IntoIterator<Item = TestEvent>) -> Vec<(usize, &'static str, Action)> {
    Harness::new(Repetition::default()).send_all(events)
}

fn times(count: usize, events: &[TestEvent]) -> Vec<TestEvent> {
    (0..count).flat_map(|_| events.to_vec()).collect()
}

fn look(name: &str) -> TestEvent {
    TestEvent::read(name).succeeded("contents")
}

fn failure() -> TestEvent {
    TestEvent::shell("make").failed("no rule")
}

#[test]
fn a_call_with_an_unchanged_result_is_steered_once_and_then_halted() {
    assert_eq!(play(times(12, &[look("a")])), [(4, "cycle", Steer), (7, "cycle", Halt)]);
}

#[test]
fn cycles_of_up_to_five_calls_are_found() {
    for length in 2..=5 {
        let cycle: Vec<_> = (0..length).map(|n| look(&n.to_string())).collect();
        assert_eq!(
            play(times(7, &cycle)),
            [(4 * length, "cycle", Steer), (7 * length, "cycle", Halt)]
        );
    }
}

#[test]
fn a_changing_result_is_no_loop() {
    assert_eq!(
        play((0..30).map(|n| TestEvent::shell("./next").succeeded(&format!("item {n}")))),
        []
    );
}

#[test]
fn a_change_on_disk_between_repeats_is_no_loop() {
    let step = [
        TestEvent::shell("./next").succeeded("ok"),
        TestEvent::changed("out", ChangeKind::Modified),
    ];
    assert_eq!(play(times(30, &step)), []);
}

#[test]
fn a_retry_is_blind_even_with_reads_between() {
    let events = (0..6).flat_map(|n| [failure(), look(&n.to_string())]);
    let verdicts = play(events);
    assert_eq!(verdicts.first(), Some(&(5, "blind-retry", Steer)));
    assert_eq!(verdicts.last(), Some(&(11, "blind-retry", Halt)));
}

#[test]
fn a_retry_after_an_edit_is_not_blind() {
    let events = (0..9).flat_map(|n| {
        [failure(), TestEvent::edit("Makefile", "a", &n.to_string()).succeeded("ok")]
    });
    assert_eq!(play(events), []);
}

#[test]
fn a_denied_call_that_is_retried_is_a_loop() {
    let denied = TestEvent::shell("git push").ended(Outcome::Denied, "not allowed");
    assert_eq!(play(times(6, &[denied])), [(3, "blind-retry", Steer), (6, "blind-retry", Halt)]);
}

#[test]
fn one_error_under_varied_arguments() {
    let events =
        (0..12).map(|n| TestEvent::shell(&format!("pip install x=={n}")).failed("no network"));
    assert_eq!(play(events), [(6, "same-error", Steer), (12, "same-error", Halt)]);
}

#[test]
fn polling_has_a_limit_of_its_own() {
    let sleep = TestEvent::shell("sleep 5").tagged(CallTag::Waits).succeeded("");
    let poll = [sleep, TestEvent::shell("curl localhost").failed("refused")];
    assert_eq!(
        play(times(45, &poll)),
        [(40, "endless-polling", Steer), (80, "endless-polling", Halt)]
    );
}

#[test]
fn calls_far_apart_are_polling_without_a_sleep() {
    assert_eq!(play((0..15).map(|n| look("job.log").at(n * 300))), []);
}

#[test]
fn malformed_and_identical_replies() {
    let malformed = (0..12).map(|n| {
        let mut event = TestEvent::reply(&n.to_string());
        event.reply.as_mut().unwrap().malformed = true;
        event
    });
    assert_eq!(play(malformed), [(6, "malformed-replies", Steer), (12, "malformed-replies", Halt)]);
    let same = times(6, &[TestEvent::reply("I am done.")]);
    assert_eq!(play(same), [(3, "identical-replies", Steer), (6, "identical-replies", Halt)]);
}

#[test]
fn subagents_neither_add_to_a_loop_nor_hide_one() {
    assert_eq!(play((0..8).map(|n| look("README").in_subagent(&n.to_string()))), []);
    let interleaved = (0..4).flat_map(|n| [look("a").in_subagent("stuck"), look(&n.to_string())]);
    assert_eq!(play(interleaved), [(7, "cycle", Steer)]);
}

#[test]
fn a_person_resets_the_count_and_compaction_does_not() {
    assert_eq!(play(times(5, &[failure(), failure(), TestEvent::prompt("again")])), []);
    assert_eq!(play(times(3, &[failure(), TestEvent::compaction()])), [(5, "blind-retry", Steer)]);
}

#[test]
fn state_is_bounded() {
    let mut session = Harness::new(Repetition::default());
    session.send_all((0..5000).map(|n| {
        TestEvent::shell(&n.to_string()).failed(&n.to_string()).in_subagent(&(n / 100).to_string())
    }));
    assert!(session.state_size() < 8000, "{}", session.state_size());
}
