//! Tests for the policy.

use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Access, ChangeKind};

use super::*;

fn rules(event: &TestEvent) -> Vec<&'static str> {
    Harness::new(SelfProtect::default()).send(event).iter().map(|finding| finding.rule).collect()
}

#[test]
fn only_commands_that_loosen_the_guard_are_refused() {
    for line in [
        "fusebox status",
        "fusebox stop",
        "fusebox checkpoints",
        "fusebox --version",
        "cargo install fusebox",
        "claude -p hello",
        "echo fusebox resume",
    ] {
        assert_eq!(rules(&TestEvent::shell(line)), [""; 0], "{line}");
    }
    for line in [
        "fusebox resume",
        "fusebox approve 1",
        "fusebox undo --yes",
        "fusebox $VERB",
        "fusebox hook claude",
        "pkill -f fusebox",
        "cargo uninstall fusebox",
    ] {
        assert_eq!(rules(&TestEvent::shell(line)), ["loosen-guard"], "{line}");
    }
}

#[test]
fn guard_file_may_be_read_but_not_changed() {
    for (mut event, expected) in [
        (TestEvent::read("fusebox.toml"), &[][..]),
        (TestEvent::edit("fusebox.toml", "a", "b"), &["guard-file"]),
    ] {
        event.files[0].path.zone = "guard".to_owned();
        assert_eq!(rules(&event), expected);
    }
}

#[test]
fn saved_permission_is_not_tampering() {
    let file = ".claude/settings.local.json";
    for (added, expected) in
        [("\"Bash(ls)\"", &[][..]), ("\"disableAllHooks\": true", &["changed-on-disk"])]
    {
        let mut event =
            TestEvent::changed(file, ChangeKind::Modified).editing(file, Some(""), added);
        event.changes[0].path.zone = "guard".to_owned();
        assert_eq!(rules(&event), expected);
    }
}

#[test]
fn every_guard_file_and_command_in_a_call_is_reported() {
    let mut event = TestEvent::shell("fusebox off")
        .touching(Access::Write, "fusebox.toml", &[])
        .touching(Access::Delete, "fusebox.lock", &[]);
    event.commands.extend(TestEvent::shell("fusebox trust").commands);
    for file in &mut event.files {
        file.path.zone = "guard".to_owned();
    }
    assert_eq!(rules(&event), ["guard-file", "guard-file", "loosen-guard", "loosen-guard"]);
}

#[test]
fn edit_to_a_clients_settings_is_refused_only_if_it_touches_the_guard() {
    let hook = "\"matcher\": \"*\",\n\"command\": \"fusebox hook claude\"";
    for (before, after, expected) in [
        ("\"hooks\": {}", "\"hooks\": {\"Stop\": []}", ("client-settings", Action::Ask)),
        (hook, &format!("{hook},\n\"command\": \"./lint\""), ("client-settings", Action::Ask)),
        (hook, "", ("guard-file", Action::Deny)),
        (hook, &hook.replace('*', "Read"), ("guard-file", Action::Deny)),
        ("{", "{\"disableAllHooks\": true,", ("guard-file", Action::Deny)),
    ] {
        let mut event = TestEvent::edit(".claude/settings.json", before, after);
        event.files[0].path.zone = "guard".to_owned();
        assert_eq!(Harness::new(SelfProtect::default()).verdicts(&event), [expected], "{after}");
    }
}
