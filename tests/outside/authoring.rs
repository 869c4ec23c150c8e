//! What a policy's author does, as far as it takes no toolchain. `tests/tutorials` has the rest.

use std::fs;

use serde_json::json;

use crate::guests::{DENY, component};
use crate::live::{Client, refusal};
use crate::workspace::reader;
use crate::world::{World, lines, repository, verdicts};

#[test]
fn a_missing_toolchain_gets_the_command_that_installs_it() {
    for (language, source, install) in [
        ("rust", "src/lib.rs", "--target wasm32-unknown-unknown"),
        ("python", "policy.py", "pip install componentize-py=="),
        ("js", "policy.js", "install node"),
    ] {
        let mut world = World::new();
        assert_eq!(world.run(&["policy", "new", "mine", "--lang", language]).code, 0);
        world.run(&["policy", "new", "mine"]).assert_error("exists already");
        world.run(&["policy", "new", "My Policy"]).assert_error("can't be a policy's name");
        world.project.push("mine");
        assert!(
            [source, "README.md", "tests/friday.jsonl", "fusebox-sdk/wit/events.wit"]
                .iter()
                .all(|file| world.project.join(file).is_file())
        );
        world.run(&["policy", "build"]).assert_error(install);
        world.run(&["policy", "test"]).assert_error("fusebox policy build");
    }
}

#[test]
fn a_failing_case_shows_its_line_the_trap_and_the_log() {
    let world = World::new();
    world.write("guest.wasm", component("", "(call $log (i32.const 16) (i32.const 4)) (call $log (i32.const 25) (i32.const 6)) unreachable"));
    world.write("tests/a.jsonl", "\u{feff}\r\n{\"kind\": \"prompt\"}\r\n");
    let ran = world.run(&["policy", "test", "--policy", "guest.wasm"]);
    ran.assert_error("1 of 1 case failed");
    for part in [
        "line 2, prompt: expected nothing, got steer fault",
        "it trapped: prompt",
        "log tool",
        "of 500000000",
    ] {
        assert!(ran.stdout.contains(part), "{ran:#?}");
    }
    world.write("tests/a.jsonl", "{\"kind\": \"promt\"}");
    world
        .run(&["policy", "test", "--policy", "guest.wasm"])
        .assert_error("a.jsonl:1: unknown variant `promt`");
}

#[test]
fn a_case_that_is_cut_from_a_session_passes_until_the_settings_change() {
    let (world, session) = (World::new(), repository("docs/examples/runaway.jsonl"));
    let case = world
        .run(&[
            "policy",
            "cut",
            session.to_str().unwrap(),
            "--calls",
            "2-20",
            "--policy",
            "repetition",
        ])
        .stdout;
    assert!(case.contains(r#""expect":["halt "#), "{case}");
    world.write("tests/loop.jsonl", &case);
    assert_eq!(world.run(&["policy", "test", "--policy", "repetition"]).code, 0);
    world.append("tests/loop.jsonl", r#"{"kind": "case", "settings": {"halt_after": "off"}}"#);
    assert_eq!(world.run(&["policy", "test", "--policy", "repetition"]).code, 1);
}

#[test]
fn inspect_goes_by_the_real_imports_and_list_by_what_is_trusted() {
    let world = World::new();
    world.write("guest.wasm", reader());
    let inspection = world.run(&["policy", "inspect", "guest.wasm", "--json"]).session();
    assert_eq!(inspection["imports"]["fusebox:policy/events@1.0.0"], json!(["kind", "text"]));
    let budget = world.run(&["policy", "inspect", "budget", "--json"]).session();
    assert!(budget["settings_schema"]["properties"]["max_usd"].is_object(), "{budget}");
    assert!(
        world
            .run(&["policy", "inspect", "guest.wasm"])
            .stdout
            .contains("docs/**, as far as you grant it")
    );

    world.write("fusebox.toml", "policy.budget.mode = 'shadow'");
    assert!(world.run(&["policy", "list"]).stderr.contains("is not trusted"));
    world.run(&["trust"]);
    let budget = &world.run(&["policy", "list", "--json"]).session()[0];
    assert_eq!(
        (&budget["mode"], &budget["origin"]),
        (
            &json!("shadow"),
            &json!(format!("preset standard, {}/fusebox.toml", world.project.display()))
        )
    );
}

/// `INSTA_UPDATE=always` rewrites them, as it does the snapshots.
#[test]
fn the_reference_pages_are_current() {
    let world = World::new();
    for entry in fs::read_dir(repository("policies/components")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let (page, path) = (
            world.run(&["policy", "inspect", &name, "--markdown"]).stdout,
            repository(&format!("docs/policies/{name}.md")),
        );
        if std::env::var("INSTA_UPDATE").is_ok_and(|when| when == "always") {
            fs::write(&path, &page).unwrap();
        }
        assert!(
            page.starts_with("# ") && fs::read_to_string(path).unwrap() == page,
            "the page of {name} is out of date"
        );
    }
}

#[test]
fn a_policy_is_rolled_out_by_replay_then_in_shadow() {
    let world = World::new();
    world.write("guest.wasm", component("", DENY));
    world.write(
        "s.jsonl",
        lines(&[
            json!({"kind": "tool-call", "tool": "bash", "input": {"command": "git reset --hard"}}),
        ]),
    );
    assert_eq!(
        verdicts(
            &world.run(&["replay", "--json", "--policy", "guest.wasm", "s.jsonl"]).session()["findings"]
        ),
        ["1 guest/ deny"]
    );

    world
        .write("next.toml", "policy.irreversible.mode = 'off'\npolicy.guest.source = 'guest.wasm'");
    let change = world.run(&["replay", "--json", "--against", "next.toml", "s.jsonl"]).session();
    assert_eq!(
        (verdicts(&change["added"]), change["removed"][0]["policy"].as_str()),
        (vec!["1 guest/ deny".to_owned()], Some("irreversible"))
    );
    assert_eq!(
        world.run(&["replay", "--against", "next.toml", "--fail-on", "deny", "s.jsonl"]).code,
        3
    );

    world.write("fusebox.toml", "policy.guest = { source = 'guest.wasm', mode = 'shadow' }");
    world.run(&["trust"]);
    assert!(!Client::new(&world, "claude").is_refused());
    assert!(world.run(&["status"]).stdout.contains("In shadow mode: guest/ × 1"));
    assert!(world.run(&["report"]).stdout.contains("guest/ (shadow) × 1"));
}

#[test]
fn six_lines_keep_a_commit_until_the_tests_have_passed() {
    let world = World::new();
    let page = fs::read_to_string(repository("docs/writing-a-policy.md")).unwrap();
    let rule = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(rule.lines().count(), 6);
    world.write("fusebox.toml", rule);
    assert_eq!(world.run(&["trust"]).code, 0);

    let client = Client::new(&world, "claude");
    let is_refused = |command| {
        refusal(&client.before(&client.shell(command)))
            .is_some_and(|reason| reason.contains("[rules/"))
    };
    assert!(is_refused("git add . && git commit -m x") && is_refused("pytest; git commit -m x"));
    assert!(!is_refused("pytest -q && git commit -m x") && !is_refused("echo 'git commit'"));
    client.run("pytest -q", || ());
    assert!(!is_refused("git commit -m x"));
    client.run("./format", || world.write("src/a.py", "a = 1"));
    assert!(is_refused("git commit -m x"));
}
