use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Action, CommandTag, Kind};

use super::Runaway;

/// Plays one unattended session, and returns whether it was halted at its start.
fn play(policy: &mut Harness<Runaway>, prompt: &str, usd: f64, work: Vec<TestEvent>) -> bool {
    policy.next_session();
    let prompt = TestEvent::prompt(prompt).in_context(|context| context.attended = false);
    let is_halted = !policy.verdicts(&prompt).is_empty();
    let cost = TestEvent::reply("").with_usage(1, Some(usd));
    policy.send_all(work.into_iter().chain([
        cost,
        TestEvent::finish(),
        TestEvent::new(Kind::SessionEnd),
    ]));
    is_halted
}

fn first_halt(session: impl Fn(usize) -> (String, f64, Vec<TestEvent>)) -> Option<usize> {
    let mut policy = Harness::new(Runaway::default());
    (1..=30).find(|&number| {
        let (prompt, usd, work) = session(number);
        play(&mut policy, &prompt, usd, work)
    })
}

fn edit(number: usize) -> TestEvent {
    TestEvent::edit(&format!("{number}.py"), "a", "b").succeeded("")
}

#[test]
fn job_is_halted_once_it_has_both_the_sessions_and_the_cost() {
    assert_eq!(first_halt(|_| ("Analyse item 7.".into(), 3.0, vec![])), Some(6));
    assert_eq!(
        first_halt(|number| (format!("It is {number}:15.  Analyse item 7."), 1.0, vec![])),
        Some(11)
    );
    assert_eq!(first_halt(|_| ("Check for new issues.".into(), 0.05, vec![])), None);
    assert_eq!(first_halt(|number| (format!("Analyse item {number}."), 3.0, vec![])), None);
}

#[test]
fn only_a_new_change_counts_as_getting_somewhere() {
    let with = |work: &dyn Fn(usize) -> Vec<TestEvent>| {
        first_halt(|number| ("Do the next task.".into(), 3.0, work(number)))
    };
    assert_eq!(with(&|number| vec![edit(number)]), None);
    assert_eq!(with(&|_| vec![edit(0)]), Some(7));
    assert_eq!(with(&|number| vec![edit(number.min(10))]), Some(16));
    assert_eq!(with(&|number| vec![edit(number), TestEvent::check(&["test_a"])]), Some(7));
    assert_eq!(
        with(&|number| vec![edit(number), TestEvent::check(&[&format!("test_{number}")])]),
        None
    );
    let comment = TestEvent::shell("gh issue comment").with_command_tag(CommandTag::Pushes);
    assert_eq!(with(&|number| vec![comment.clone().succeeded(&format!("comment {number}"))]), None);
}

#[test]
fn time_in_the_name_of_an_item_makes_it_another_job() {
    let with = |prompt: fn(usize) -> String| first_halt(|number| (prompt(number), 3.0, vec![]));
    assert_eq!(with(|number| format!("Summarise app-2026-01-{number}T10:00.log")), None);
    assert_eq!(with(|number| format!("Explain src/a.py:{number}:15")), None);
    assert_eq!(with(|number| format!("Retry. now=2026-01-01T{number}:15:00Z")), Some(6));
}

#[test]
fn new_output_of_the_same_call_is_new_input() {
    let with = |work: &dyn Fn(usize) -> Vec<TestEvent>| {
        first_halt(|number| ("Review the diff.".into(), 3.0, work(number)))
    };
    let run = |command: &str, output: &str| TestEvent::shell(command).succeeded(output);
    assert_eq!(with(&|number| vec![run("git diff", &"+".repeat(number))]), None);
    assert_eq!(with(&|_| vec![run("git diff", "+")]), Some(6));
    // The model looks somewhere else each time, or polls.
    assert_eq!(with(&|number| vec![run(&format!("cat {number}"), &"+".repeat(number))]), Some(6));
    assert_eq!(with(&|number| vec![run("ps", "+"), run("ps", &"-".repeat(number))]), Some(6));
}

#[test]
fn attended_sessions_are_never_added_up() {
    let mut policy = Harness::new(Runaway::default());
    for _ in 0..30 {
        policy.next_session();
        let cost = TestEvent::reply("").with_usage(1, Some(3.0));
        assert_eq!(policy.send_all([TestEvent::prompt("Review."), cost, TestEvent::finish()]), []);
    }
}

#[test]
fn resume_resets_the_job() {
    let mut policy = Harness::new(Runaway::default());
    assert!((0..6).any(|_| play(&mut policy, "Go.", 3.0, vec![])));
    policy.send(&TestEvent::new(Kind::Resume));
    assert!(!play(&mut policy, "Go.", 3.0, vec![]));
}

#[test]
fn only_a_long_chain_of_agents_is_halted() {
    let mut policy = Harness::new(Runaway::default());
    let prompt = |depth| TestEvent::prompt("Go.").in_context(|context| context.depth = depth);
    assert_eq!(policy.verdicts(&prompt(3)), []);
    assert_eq!(policy.verdicts(&prompt(4)), [("agent-chain", Action::Halt)]);
}
