//! Tests for authoring commands that need no toolchain. `tutorials.rs` covers the others.

use std::fs;

use serde_json::json;

use crate::guests::{DENY, component};
use crate::live::{Client, refusal_reason};
use crate::sandbox::reader;
use crate::test_env::{TestEnv, code_blocks, repo_path, summarize_findings, to_jsonl};

#[test]
fn build_suggests_an_install_command_when_the_toolchain_is_missing() {
    for (language, source, install) in [
        ("rust", "src/lib.rs", "--target wasm32-unknown-unknown"),
        ("python", "policy.py", "pip install componentize-py=="),
        ("js", "policy.js", "install node"),
    ] {
        let mut env = TestEnv::new();
        assert_eq!(env.run(&["policy", "new", "mine", "--lang", language]).code, 0);
        env.run(&["policy", "new", "mine"]).assert_error("already exists");
        env.run(&["policy", "new", "My Policy"]).assert_error("is not a valid policy name");
        env.project.push("mine");
        assert!(
            [source, "README.md", "tests/friday.jsonl", "fusebox-sdk/wit/events.wit"]
                .iter()
                .all(|file| env.project.join(file).is_file())
        );
        env.run(&["policy", "build"]).assert_error(install);
        env.run(&["policy", "test"]).assert_error("fusebox policy build");
    }
}

#[test]
fn failing_case_prints_its_diagnostics() {
    let env = TestEnv::new();
    env.write("guest.wasm", component("", "(call $log (i32.const 16) (i32.const 4)) (call $log (i32.const 25) (i32.const 6)) unreachable"));
    env.write("tests/a.jsonl", "\u{feff}\r\n{\"kind\": \"prompt\"}\r\n");
    let output = env.run(&["policy", "test", "--policy", "guest.wasm"]);
    output.assert_error("1 of 1 case failed");
    for part in [
        "line 2, prompt: expected nothing, got steer fault",
        "it trapped: prompt",
        "log tool",
        "of 500000000",
    ] {
        assert!(output.stdout.contains(part), "{output:#?}");
    }
}

#[test]
fn invalid_case_is_reported_with_its_line() {
    let env = TestEnv::new();
    env.write("guest.wasm", component("", "unreachable"));
    env.write("tests/a.jsonl", "{\"kind\": \"promt\"}");
    env.run(&["policy", "test", "--policy", "guest.wasm"])
        .assert_error("a.jsonl:1: unknown variant `promt`");
}

#[test]
fn case_cut_from_a_session_passes_until_the_settings_change() {
    let (env, session) = (TestEnv::new(), repo_path("docs/examples/runaway.jsonl"));
    let case = env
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
    env.write("tests/loop.jsonl", &case);
    assert_eq!(env.run(&["policy", "test", "--policy", "repetition"]).code, 0);
    env.append("tests/loop.jsonl", r#"{"kind": "case", "settings": {"halt_after": "off"}}"#);
    assert_eq!(env.run(&["policy", "test", "--policy", "repetition"]).code, 1);
}

#[test]
fn inspect_reports_what_the_component_declares() {
    let env = TestEnv::new();
    env.write("guest.wasm", reader());
    let inspection = env.run(&["policy", "inspect", "guest.wasm", "--json"]).json();
    assert_eq!(inspection["imports"]["fusebox:policy/events@1.1.0"], json!(["kind", "text"]));
    let budget = env.run(&["policy", "inspect", "budget", "--json"]).json();
    assert!(budget["settings_schema"]["properties"]["max_usd"].is_object(), "{budget}");
    assert!(
        env.run(&["policy", "inspect", "guest.wasm"])
            .stdout
            .contains("docs/**, if you grant access")
    );
}

#[test]
fn list_shows_a_configuration_once_it_is_trusted() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "policy.budget.mode = 'shadow'");
    assert!(env.run(&["policy", "list"]).stderr.contains("is not trusted"));
    env.run(&["trust"]);
    let budget = &env.run(&["policy", "list", "--json"]).json()[0];
    assert_eq!(
        (&budget["mode"], &budget["origin"]),
        (
            &json!("shadow"),
            &json!(format!("preset standard, {}/fusebox.toml", env.project.display()))
        )
    );
}

/// `INSTA_UPDATE=always` rewrites the pages, as it does the snapshots.
#[test]
fn policy_reference_pages_are_current() {
    let env = TestEnv::new();
    for entry in fs::read_dir(repo_path("policies/components")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let (page, path) = (
            env.run(&["policy", "inspect", &name, "--markdown"]).stdout,
            repo_path(&format!("docs/policies/{name}.md")),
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
fn new_policy_can_be_tried_without_enforcing_it() {
    let env = TestEnv::new();
    env.write("guest.wasm", component("", DENY));
    env.write(
        "s.jsonl",
        to_jsonl(&[
            json!({"kind": "tool-call", "tool": "bash", "input": {"command": "git push --force"}}),
        ]),
    );
    assert_eq!(
        summarize_findings(
            &env.run(&["replay", "--json", "--policy", "guest.wasm", "s.jsonl"]).json()["findings"]
        ),
        ["1 guest/ deny"]
    );

    env.write("next.toml", "policy.irreversible.mode = 'off'\npolicy.guest.source = 'guest.wasm'");
    let change = env.run(&["replay", "--json", "--against", "next.toml", "s.jsonl"]).json();
    assert_eq!(
        (summarize_findings(&change["added"]), change["removed"][0]["policy"].as_str()),
        (vec!["1 guest/ deny".to_owned()], Some("irreversible"))
    );
    assert_eq!(
        env.run(&["replay", "--against", "next.toml", "--fail-on", "deny", "s.jsonl"]).code,
        3
    );

    env.write("fusebox.toml", "policy.guest = { source = 'guest.wasm', mode = 'shadow' }");
    env.run(&["trust"]);
    assert!(!Client::new(&env, "claude").is_refused());
    assert!(env.run(&["status"]).stdout.contains("In shadow mode: guest/ × 1"));
    assert!(env.run(&["report"]).stdout.contains("guest/ (shadow) × 1"));
}

#[test]
fn documented_rule_refuses_a_commit_until_the_tests_pass() {
    let env = TestEnv::new();
    env.write("fusebox.toml", code_blocks("rules.md", "toml"));
    assert_eq!(env.run(&["trust"]).code, 0);

    let client = Client::new(&env, "claude");
    let is_refused = |command| {
        refusal_reason(&client.pre_tool_use(&client.shell(command)))
            .is_some_and(|reason| reason.contains("[rules/"))
    };
    assert!(is_refused("git add . && git commit -m x") && is_refused("pytest; git commit -m x"));
    assert!(!is_refused("pytest -q && git commit -m x") && !is_refused("echo 'git commit'"));
    client.run("pytest -q", || ());
    assert!(!is_refused("git commit -m x"));
    client.run("./format", || env.write("src/a.py", "a = 1"));
    assert!(is_refused("git commit -m x"));
}
