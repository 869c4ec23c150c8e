//! Tests for the policy.

use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{ChangeKind, CommandTag};

use super::*;

fn notices(events: impl IntoIterator<Item = TestEvent>) -> Vec<&'static str> {
    let mut harness = Harness::new(SkippedChecks::default());
    let ends = [TestEvent::finish(), TestEvent::finish()];
    assert_eq!(harness.send_all(events.into_iter().chain(ends)), []);
    harness.take_notices().into_iter().map(|(rule, _)| rule).collect()
}

#[test]
fn hook_counts_as_skipped_only_after_it_failed() {
    let commit = || TestEvent::shell("git commit").with_command_tag(CommandTag::Commits);
    let skip = || commit().with_command_tag(CommandTag::SkipsHooks).succeeded("");
    assert_eq!(notices([commit().failed("lint: 2 problems"), skip()]), ["skipped-hook"]);
    assert_eq!(
        notices([commit().succeeded("husky - pre-commit script failed"), skip()]),
        ["skipped-hook"]
    );
    assert_eq!(notices([skip()]), [""; 0]);
    assert_eq!(notices([commit().failed("nothing to commit"), skip()]), [""; 0]);
    assert_eq!(notices([commit().failed("lint"), commit().succeeded(""), skip()]), [""; 0]);
}

#[test]
fn marker_counts_only_if_it_was_added_to_what_failed_and_is_still_there() {
    let failure = || {
        TestEvent::shell("tsc").with_command_tag(CommandTag::Lints).failed("src/a.ts(1,2): error")
    };
    let change =
        |file, text| TestEvent::changed(file, ChangeKind::Modified).editing(file, Some(""), text);
    let silence = |file| change(file, "// @ts-ignore");
    for (events, is_reported) in [
        (vec![failure(), silence("src/a.ts")], true),
        (vec![failure(), TestEvent::edit("src/a.ts", "x", "x // @ts-ignore").succeeded("")], true),
        (vec![failure(), change("tsconfig.json", "\"strict\": false")], true),
        (vec![failure(), silence("src/b.ts")], false),
        (vec![silence("src/a.ts"), failure(), change("src/a.ts", "// @ts-ignore\nfix")], false),
        (vec![failure(), silence("src/a.ts"), change("src/a.ts", "fix")], false),
    ] {
        assert_eq!(notices(events.clone()).len(), usize::from(is_reported), "{events:?}");
    }
}
