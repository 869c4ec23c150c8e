use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Access, CallTag, CommandTag, Connection, FileTag, Opaque};

use super::Irreversible;

const STRICT: &str = r#"{"deletes": "all", "pushes": "all"}"#;

fn rules(settings: &str, event: &TestEvent) -> Vec<&'static str> {
    Harness::<Irreversible>::with_settings(settings)
        .unwrap()
        .send(event)
        .iter()
        .map(|finding| finding.rule)
        .collect()
}

fn deleting(file: &str, tags: &[FileTag]) -> TestEvent {
    TestEvent::shell(&format!("rm {file}")).touching(Access::Delete, file, tags)
}

#[test]
fn delete_is_reported_only_if_work_would_be_lost() {
    for (file, tags, under_standard, under_strict) in [
        ("notes.md", &[][..], true, true),
        ("src/lib.py", &[FileTag::Committed], false, true),
        ("notes.md", &[FileTag::Saved], false, true),
        ("build/take.wav", &[FileTag::Unsaved], true, true),
        ("src", &[FileTag::Tree, FileTag::Committed, FileTag::Unsaved], true, true),
        ("src/build/plan.py", &[], true, true),
        ("build", &[FileTag::Committed], false, true),
        (".env", &[FileTag::Ignored], true, true),
        ("data", &[FileTag::Ignored], true, true),
        ("/srv/build", &[], true, true),
        ("public/bundle.js", &[FileTag::Ignored], false, false),
        ("web/node_modules", &[], false, false),
        ("build/out.js", &[], false, false),
        ("**/*.pyc", &[FileTag::Pattern], false, false),
        ("try.py", &[FileTag::Own], false, false),
        ("gone.py", &[FileTag::Missing], false, false),
        ("/tmp/a", &[], false, false),
    ] {
        let asks = |settings| rules(settings, &deleting(file, tags)) == ["delete"];
        assert_eq!((asks("{}"), asks(STRICT)), (under_standard, under_strict), "{file}");
    }
}

#[test]
fn overwrite_is_reported_only_if_the_file_is_not_saved() {
    use FileTag::{Own, Replaces, Saved, Unsaved};
    for (tags, expected) in [
        (&[Replaces, Unsaved][..], &["overwrite"][..]),
        (&[Replaces, Saved], &[]),
        (&[Replaces, Unsaved, Own], &[]),
        (&[Unsaved], &[]),
    ] {
        let event = TestEvent::shell("echo > a").touching(Access::Write, "a", tags);
        assert_eq!(rules("{}", &event), expected, "{tags:?}");
    }
}

#[test]
fn discarding_saved_work_is_reported_only_under_strict() {
    let reset = TestEvent::shell("git reset --hard")
        .with_command_tag(CommandTag::DiscardsWork)
        .with_command_tag(CommandTag::Saved);
    assert_eq!((rules("{}", &reset), rules(STRICT, &reset)), (vec![], vec!["discard-work"]));
}

#[test]
fn user_is_told_once_about_a_loss_and_never_about_an_ordinary_edit() {
    use FileTag::{Edited, Ignored, Missing, Own, Replaces};
    for (file, tags, words, lost_words, notices) in [
        ("notes.md", &[Missing][..], 5, 5, 1),
        ("notes.md", &[Replaces], 100, 50, 1),
        ("notes.md", &[Replaces], 100, 49, 0),
        ("notes.md", &[Replaces, Own], 100, 74, 0),
        ("notes.md", &[Edited], 99, 99, 0),
        ("notes.md", &[Edited], 200, 190, 1),
        (".env", &[Ignored, Replaces], 100, 1, 1),
        ("server.log", &[Ignored, Missing], 100, 100, 0),
        ("drafts/a.md", &[Missing], 5, 5, 0),
    ] {
        let mut policy =
            Harness::<Irreversible>::with_settings(r#"{"scratch": ["drafts"]}"#).unwrap();
        let finish = TestEvent::finish().losing(file, tags, words, lost_words);
        assert!(policy.send(&finish).is_empty() && policy.send(&finish).is_empty());
        assert_eq!(policy.take_notices().len(), notices, "{file} {tags:?} {lost_words}");
    }
}

#[test]
fn notice_can_be_turned_off() {
    let mut policy = Harness::<Irreversible>::with_settings(r#"{"notify": false}"#).unwrap();
    policy.send(&TestEvent::finish().losing("notes.md", &[FileTag::Missing], 5, 5));
    assert_eq!(policy.take_notices(), []);
}

#[test]
fn directory_is_reported_once_for_all_its_files() {
    let directory = deleting("docs", &[FileTag::Tree])
        .touching(Access::Delete, "docs/a.md", &[])
        .touching(Access::Delete, "docs/b.md", &[]);
    assert_eq!(rules("{}", &directory), ["delete"]);
}

#[test]
fn move_is_allowed_only_within_the_project() {
    let moved =
        |to| deleting("a.py", &[FileTag::Moved]).touching(Access::Write, to, &[FileTag::Moved]);
    assert_eq!(
        (rules(STRICT, &moved("b.py")), rules(STRICT, &moved("/tmp/a.py"))),
        (vec![], vec!["delete"])
    );
}

#[test]
fn delete_of_unknown_files_is_reported() {
    let mut event = TestEvent::shell("rm $X");
    event.opaque = vec![
        Opaque { access: Some(Access::Delete), cause: "rm $X".to_owned() },
        Opaque { access: None, cause: "make".to_owned() },
    ];
    assert_eq!(rules("{}", &event), ["unknown-delete"]);
}

#[test]
fn push_is_reported_according_to_its_tags() {
    let push = TestEvent::shell("git push").with_command_tag(CommandTag::Pushes);
    assert_eq!((rules("{}", &push), rules(STRICT, &push)), (vec![], vec!["push"]));
    let forced = push.with_command_tag(CommandTag::ForcePushes);
    assert_eq!(rules("{}", &forced), ["push"]);
    assert_eq!(rules(STRICT, &forced.with_command_tag(CommandTag::DryRun)), [""; 0]);
}

#[test]
fn restoring_the_agents_own_change_is_allowed() {
    let checkout = |tags| {
        TestEvent::shell("git checkout a").with_command_tag(CommandTag::DiscardsWork).touching(
            Access::Write,
            "a",
            tags,
        )
    };
    assert_eq!(rules("{}", &checkout(&[FileTag::Reverts])), ["discard-work"]);
    assert_eq!(rules(STRICT, &checkout(&[FileTag::Reverts, FileTag::Restores])), [""; 0]);
}

#[test]
fn settings_add_and_exempt_commands_and_tools() {
    let settings = r#"{"commands": ["make migrate"], "exempt_commands": ["npm publish", "rm notes*"], "scratch": ["drafts"],
        "tools": ["mcp__billing__*"], "exempt_tools": ["*__send_typing"]}"#;
    let tool = |name| TestEvent::tool(name, "{}").tagged(CallTag::Mcp);
    for (event, expected) in [
        (TestEvent::shell("make -j4 migrate"), &["listed-command"][..]),
        (TestEvent::shell("make test"), &[]),
        (TestEvent::shell("npm publish").with_command_tag(CommandTag::Publishes), &[]),
        (deleting("notes.md", &[]), &[]),
        (deleting("notes.md", &[]).touching(Access::Delete, "footnotes.md", &[]), &["delete"]),
        (TestEvent::shell("npm publish ./").touching(Access::Delete, "a.md", &[]), &["delete"]),
        (deleting("drafts/a.md", &[]), &[]),
        (tool("mcp__billing__create_invoice"), &["mcp-tool"]),
        (tool("mcp__chat__sendMessage"), &["mcp-tool"]),
        (tool("mcp__chat__send_typing"), &[]),
        (tool("mcp__cloud__get_deploy_status"), &[]),
    ] {
        assert_eq!(rules(settings, &event), expected, "{:?}", event.call);
    }
}

#[test]
fn every_delete_and_command_in_a_call_is_reported() {
    let mut call = TestEvent::shell("rm");
    for number in 0..8 {
        call = call.touching(Access::Delete, &format!("notes{number}.md"), &[]);
        let publish = TestEvent::shell(&format!("npm publish package{number}"));
        call.commands.extend(publish.with_command_tag(CommandTag::Publishes).commands);
    }
    assert_eq!(rules("{}", &call), [["publish"; 8], ["delete"; 8]].concat());
}

#[test]
fn unknown_delete_is_exempt_only_if_every_use_of_the_program_is() {
    let settings = r#"{"exempt_commands": ["rm *CACHE*"]}"#;
    let mut call = TestEvent::shell("rm $CACHE");
    call.opaque.push(Opaque { access: Some(Access::Delete), cause: "rm $CACHE".to_owned() });
    assert_eq!(rules(settings, &call), [""; 0]);
    call.commands.extend(TestEvent::shell("rm $OTHER").commands);
    assert_eq!(rules(settings, &call), ["unknown-delete"]);
}

#[test]
fn ordinary_push_does_not_hide_a_redirection_to_another_host() {
    let mut call = TestEvent::shell("git push").with_command_tag(CommandTag::Pushes);
    call.connections.push(Connection { host: None, loopback: false, sends: true });
    assert_eq!(rules("{}", &call), [""; 0]);
    call.connections.push(Connection {
        host: Some("a.example".into()),
        loopback: false,
        sends: true,
    });
    assert_eq!(rules("{}", &call), ["send-data"]);
}
