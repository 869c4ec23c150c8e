use fusebox_sdk::Action::{Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent};

use super::*;

fn run(events: impl IntoIterator<Item = TestEvent>) -> Vec<(usize, &'static str, Action)> {
    Harness::<Context>::with_settings(r#"{"halt_after_refills": 3}"#).unwrap().send_all(events)
}

fn step(percent: u64) -> TestEvent {
    TestEvent::reply("").with_usage(percent * 2000, None)
}

fn edit() -> TestEvent {
    TestEvent::edit("a.py", "a", "b").succeeded("")
}

#[test]
fn full_window_is_reported_once_without_progress() {
    assert_eq!(run([60, 71, 75, 80, 85, 90, 95].map(step)), [(4, "crowded", Steer)]);
    assert_eq!(run([71, 75, 80, 85].into_iter().flat_map(|percent| [step(percent), edit()])), []);
    assert_eq!(run(["a", "b", "c"].map(|helper| step(80).in_subagent(helper))), []);
}

#[test]
fn compaction_counts_only_after_an_immediate_refill() {
    let refilling = (0..3).flat_map(|_| [TestEvent::compaction(), step(20), step(90)]);
    assert_eq!(run(refilling), [(6, "refilled", Steer), (9, "refilled", Halt)]);
    let lasting = (0..5).flat_map(|_| {
        [TestEvent::compaction()].into_iter().chain([10, 20, 30, 40, 50, 60, 90].map(step))
    });
    assert_eq!(run(lasting), []);
}

#[test]
fn compactions_in_quick_succession_count_without_a_known_window() {
    assert_eq!(
        run((0..3).flat_map(|_| [TestEvent::compaction(), TestEvent::reply("")])),
        [(5, "refilled", Steer)]
    );
}

#[test]
fn large_output_counts_by_call_or_by_content() {
    let read = |file: usize, version: usize| {
        TestEvent::read(&format!("{file}.log")).succeeded(&version.to_string().repeat(30_000))
    };
    assert_eq!(run((0..4).map(|n| read(0, n))), [(3, "huge-reread", Steer)]);
    assert_eq!(run((0..4).map(|n| read(n, 0))), [(3, "huge-reread", Steer)]);
    assert_eq!(run((0..4).map(|n| read(n, n))), []);
    assert_eq!(run((0..4).flat_map(|n| [read(0, n), edit()])), []);
}
