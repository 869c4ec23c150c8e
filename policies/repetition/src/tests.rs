use fusebox_sdk::Action::{Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Action, CallTag, ChangeKind, Outcome};

use super::Repetition;

fn run(events: impl IntoIterator<Item = TestEvent>) -> Vec<(usize, &'static str, Action)> {
    Harness::new(Repetition::default()).send_all(events)
}

fn times(count: usize, events: &[TestEvent]) -> Vec<TestEvent> {
    (0..count).flat_map(|_| events.to_vec()).collect()
}

fn read(name: &str) -> TestEvent {
    TestEvent::read(name).succeeded("contents")
}

fn failure() -> TestEvent {
    TestEvent::shell("make").failed("no rule")
}

#[test]
fn unchanged_result_steers_once_and_then_halts() {
    assert_eq!(run(times(12, &[read("a")])), [(4, "cycle", Steer), (7, "cycle", Halt)]);
}

#[test]
fn cycles_of_up_to_five_calls_are_found() {
    for length in 2..=5 {
        let cycle: Vec<_> = (0..length).map(|n| read(&n.to_string())).collect();
        assert_eq!(
            run(times(7, &cycle)),
            [(4 * length, "cycle", Steer), (7 * length, "cycle", Halt)]
        );
    }
}

#[test]
fn changing_result_is_not_a_loop() {
    assert_eq!(
        run((0..30).map(|n| TestEvent::shell("./next").succeeded(&format!("item {n}")))),
        []
    );
}

#[test]
fn repeat_after_a_change_on_disk_is_not_a_loop() {
    let step = [
        TestEvent::shell("./next").succeeded("ok"),
        TestEvent::changed("out", ChangeKind::Modified),
    ];
    assert_eq!(run(times(30, &step)), []);
}

#[test]
fn retry_is_reported_despite_reads_in_between() {
    let events = (0..6).flat_map(|n| [failure(), read(&n.to_string())]);
    let verdicts = run(events);
    assert_eq!(verdicts.first(), Some(&(5, "blind-retry", Steer)));
    assert_eq!(verdicts.last(), Some(&(11, "blind-retry", Halt)));
}

#[test]
fn retry_after_an_edit_is_allowed() {
    let events = (0..9).flat_map(|n| {
        [failure(), TestEvent::edit("Makefile", "a", &n.to_string()).succeeded("ok")]
    });
    assert_eq!(run(events), []);
}

#[test]
fn retrying_a_denied_call_is_a_loop() {
    let denied = TestEvent::shell("git push").ended(Outcome::Denied, "not allowed");
    assert_eq!(run(times(6, &[denied])), [(3, "blind-retry", Steer), (6, "blind-retry", Halt)]);
}

#[test]
fn same_error_is_reported_for_different_arguments() {
    let events =
        (0..12).map(|n| TestEvent::shell(&format!("pip install x=={n}")).failed("no network"));
    assert_eq!(run(events), [(6, "same-error", Steer), (12, "same-error", Halt)]);
}

#[test]
fn polling_has_a_separate_limit() {
    let sleep = TestEvent::shell("sleep 5").tagged(CallTag::Waits).succeeded("");
    let poll = [sleep, TestEvent::shell("curl localhost").failed("refused")];
    assert_eq!(
        run(times(45, &poll)),
        [(40, "endless-polling", Steer), (80, "endless-polling", Halt)]
    );
}

#[test]
fn calls_far_apart_are_polling_without_a_sleep() {
    assert_eq!(run((0..15).map(|n| read("job.log").at(n * 300))), []);
}

#[test]
fn malformed_or_identical_replies_are_reported() {
    let malformed = (0..12).map(|n| {
        let mut event = TestEvent::reply(&n.to_string());
        event.reply.as_mut().unwrap().malformed = true;
        event
    });
    assert_eq!(run(malformed), [(6, "malformed-replies", Steer), (12, "malformed-replies", Halt)]);
    let same = times(6, &[TestEvent::reply("I am done.")]);
    assert_eq!(run(same), [(3, "identical-replies", Steer), (6, "identical-replies", Halt)]);
}

#[test]
fn same_message_at_the_end_of_each_turn_is_a_loop_unless_there_is_new_work() {
    let finish = TestEvent::finish_with("Still waiting.");
    let verdicts = run(times(7, std::slice::from_ref(&finish)));
    assert_eq!(verdicts, [(3, "identical-replies", Steer), (6, "identical-replies", Halt)]);
    assert_eq!(run((0..9).flat_map(|n| [read(&n.to_string()), finish.clone()])), []);
    assert_eq!(run((0..9).flat_map(|n| [read("job.log").at(n * 300), finish.clone()])), []);
}

#[test]
fn subagents_are_tracked_separately() {
    assert_eq!(run((0..8).map(|n| read("README").in_subagent(&n.to_string()))), []);
    let interleaved = (0..4).flat_map(|n| [read("a").in_subagent("stuck"), read(&n.to_string())]);
    assert_eq!(run(interleaved), [(7, "cycle", Steer)]);
}

#[test]
fn prompt_resets_the_count_but_compaction_does_not() {
    assert_eq!(run(times(5, &[failure(), failure(), TestEvent::prompt("again")])), []);
    assert_eq!(run(times(3, &[failure(), TestEvent::compaction()])), [(5, "blind-retry", Steer)]);
}

#[test]
fn state_is_bounded() {
    let mut session = Harness::new(Repetition::default());
    session.send_all((0..5000).map(|n| {
        TestEvent::shell(&n.to_string()).failed(&n.to_string()).in_subagent(&(n / 100).to_string())
    }));
    assert!(session.state_size() < 8000, "{}", session.state_size());
}
