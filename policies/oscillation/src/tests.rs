use fusebox_sdk::Action::{Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Access, ChangeKind};

use super::*;

fn run(events: impl IntoIterator<Item = TestEvent>) -> Vec<(usize, &'static str, Action)> {
    Harness::new(Oscillation::default()).send_all(events)
}

fn edit(file: &str, before: &str, after: &str) -> TestEvent {
    TestEvent::edit(file, before, after).succeeded("")
}

fn on_disk(before: u64, after: u64) -> TestEvent {
    let mut event = TestEvent::changed("cart.js", ChangeKind::Modified);
    for change in &mut event.changes {
        (change.before, change.after) = (Some(before), Some(after));
    }
    event
}

fn back_and_forth<T: Copy>(one: T, other: T) -> impl Iterator<Item = (T, T)> {
    [(one, other), (other, one)].into_iter().cycle().take(7)
}

#[test]
fn undo_is_detected_for_every_way_of_editing() {
    let by_tool =
        back_and_forth("round", "floor").map(|(before, after)| edit("cart.js", before, after));
    assert_eq!(run(by_tool), [(4, "undone-edits", Steer), (7, "undone-edits", Halt)]);

    let overwrite = |text| {
        TestEvent::shell("cat")
            .touching(Access::Write, "cart.js", &[])
            .editing("cart.js", None, text)
            .succeeded("")
    };
    assert_eq!(
        run(back_and_forth("round", "floor").map(|(_, text)| overwrite(text))),
        [(5, "undone-edits", Steer)]
    );

    let by = |command: &'static str| {
        back_and_forth(1, 2).flat_map(move |(before, after)| {
            [on_disk(before, after), TestEvent::shell(command).succeeded("")]
        })
    };
    assert_eq!(run(by("python fix.py")), [(8, "undone-edits", Steer), (14, "undone-edits", Halt)]);
    assert_eq!(run(by("git stash")), []);
}

#[test]
fn edit_also_seen_on_disk_counts_once() {
    let events = back_and_forth((1, "a"), (2, "b")).take(3).flat_map(|(before, after)| {
        [on_disk(before.0, after.0), edit("cart.js", before.1, after.1)]
    });
    assert_eq!(run(events), []);
}

#[test]
fn repeated_or_failed_edit_is_not_an_undo() {
    assert_eq!(run(vec![edit("a.js", "var", "let"); 10]), []);
    assert_eq!(
        run(back_and_forth("a", "b")
            .map(|(before, after)| TestEvent::edit("a.js", before, after).failed("no match"))),
        []
    );
}

#[test]
fn toggle_between_other_work_is_not_reported() {
    let work =
        |round: usize| (0..9).map(move |step| edit("lib.js", "", &format!("{round} {step}")));
    let events = back_and_forth("on", "off")
        .enumerate()
        .flat_map(|(round, (before, after))| work(round).chain([edit("debug.js", before, after)]));
    assert_eq!(run(events), []);
}

#[test]
fn adding_and_removing_different_mocks_is_reported() {
    let events = (0..2).flat_map(|n| {
        let mock = format!("vi.mock('./bank{n}')");
        [edit("pay.test.ts", "", &mock), edit("pay.test.ts", &mock, "")]
    });
    assert_eq!(run(events), [(4, "mock-churn", Steer)]);
}

#[test]
fn hunk_rewrites_count_until_the_check_improves() {
    let rewrite = |n: u32| {
        edit(
            "a.py",
            &format!("def limit():\n    return size + {n}"),
            &format!("def limit():\n    return size + {}", n + 1),
        )
    };
    assert_eq!(run((0..5).map(rewrite)), [(5, "same-hunk", Steer)]);
    assert_eq!(run((0..9).flat_map(|n| [rewrite(n), TestEvent::check(&[])])), []);
}

#[test]
fn alternation_is_reported_only_for_two_files() {
    let rounds = |files: usize| {
        (0..6).flat_map(move |n| {
            [edit(&format!("f{}.py", n % files), "", &n.to_string()), TestEvent::check(&["test"])]
        })
    };
    assert_eq!(run(rounds(2)), [(10, "two-files", Steer)]);
    assert_eq!([run(rounds(1)), run(rounds(3))], [[], []]);
}

#[test]
fn state_is_bounded() {
    let mut session = Harness::new(Oscillation::default());
    session.send_all((0..500).map(|n| {
        edit(&format!("f{n}.py"), "", &format!("jest.mock('module {n}')\n").repeat(n % 20))
    }));
    assert!(session.state_size() < 4000);
}
