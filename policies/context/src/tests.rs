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
fn full_window_is_reported_once_if_the_agent_rereads() {
    let read = |file: u64| TestEvent::read(&format!("{file}.py")).succeeded(&"x".repeat(500));
    let steps = [71, 75, 80, 85, 90];
    assert_eq!(
        run(steps.into_iter().flat_map(|percent| [step(percent), read(0)])),
        [(6, "crowded", Steer)]
    );
    assert_eq!(run(steps.into_iter().flat_map(|percent| [step(percent), read(percent)])), []);
    assert_eq!(run(steps.into_iter().flat_map(|percent| [step(percent), read(0), edit()])), []);
    assert_eq!(run(steps.into_iter().flat_map(|_| [step(60), read(0)])), []);
}

#[test]
fn long_context_gives_one_notice_with_the_saving() {
    let mut harness = Harness::new(Context::default());
    let step = |tokens| TestEvent::reply("").with_usage(tokens, Some(0.3));
    harness.send_all([step(99_000), step(150_000).in_subagent("helper")]);
    assert_eq!(harness.take_notices(), []);
    harness.send_all([step(120_000), TestEvent::prompt("More."), step(150_000)]);
    let [(_, notice)] = &harness.take_notices()[..] else { panic!("expected one notice") };
    assert!(
        notice.contains("$0.300 at each step") && notice.contains("saves about $0.225"),
        "{notice}"
    );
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
