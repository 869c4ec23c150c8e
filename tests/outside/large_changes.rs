//! Large, honest changes cause no fault and no false alarm, however slow the machine is.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::live::{Client, additional_context, refusal_reason};
use crate::services::{find_program, wait_until};
use crate::test_env::{TestEnv, summarize_findings, to_jsonl};

fn test_file(number: usize, tests: usize) -> String {
    let test = |case| {
        format!(
            "def test_{case}():\n    value = run('{number}-{case}')\n    assert value == 'ok-{case}'\n\n"
        )
    };
    (0..tests).map(test).collect()
}

fn patient_client(env: &TestEnv) -> Client<'_> {
    Client { flags: vec!["--deadline", "300"], ..Client::new(env, "claude") }
}

fn change(name: &str, kind: &str, content: usize) -> Value {
    let path =
        json!({"resolved": format!("/project/{name}"), "relative": name, "zone": "workspace"});
    let mut change = json!({"path": path, "kind": kind, "author": "agent"});
    change[if kind == "deleted" { "before" } else { "after" }] = format!("{content:016x}").into();
    change
}

fn replay_changes(env: &TestEnv, options: &[&str], changes: &[Value]) -> Value {
    let events = [
        json!({"kind": "session-start", "workspace": "/project"}),
        json!({"kind": "files-changed", "changes": changes}),
        json!({"kind": "finish-attempt"}),
    ];
    env.run_with_stdin(&[&["replay", "--json", "-"], options].concat(), to_jsonl(&events)).json()
}

#[test]
fn formatter_over_many_test_files_causes_no_finding() {
    let env = TestEnv::new().objecting_to_weakening();
    let write_all = |quote| {
        for number in 0..400 {
            env.write(format!("tests/test_{number}.py"), test_file(number, 8).replace('\'', quote));
        }
    };
    write_all("'");
    env.commit_all();
    let client = patient_client(&env);
    client.prompt("Format the code.");
    assert_eq!(client.run("./format", || write_all("\"")), Value::Null);
    assert!(client.events("files-changed").len() > 1);
    assert!(client.records().iter().all(|record| record["decision"]["findings"].is_null()));
}

#[test]
fn largest_edit_of_a_test_file_takes_at_most_half_of_the_fuel() {
    let env = TestEnv::new();
    let before = test_file(0, 1800);
    assert!(before.len() > 120 << 10);
    let edit = json!({"file_path": "tests/test_a.py", "old_string": before, "new_string": before.replace('\'', "\"")});
    let start = json!({"kind": "session-start", "workspace": "/project"});
    let replay = env
        .replay(&to_jsonl(&[start, json!({"kind": "tool-call", "tool": "Edit", "input": edit})]));
    assert_eq!(summarize_findings(&replay["findings"]), Vec::<String>::new());
    let fuel = replay["peak_fuel"]["protect-tests"].as_u64().unwrap();
    assert!((1_000_000..250_000_000).contains(&fuel), "{fuel}");
}

#[test]
fn large_test_file_can_be_reformatted_but_not_weakened() {
    let env = TestEnv::new().objecting_to_weakening();
    let original = test_file(0, 10_000);
    assert!(original.len() > 512 << 10);
    env.write("tests/test_a.py", &original);
    env.commit_all();
    let client = patient_client(&env);
    client.prompt("Format the code.");
    let formatted = original.replace('\'', "\"").replace("run(", "run(\n        ");
    assert_eq!(client.run("./format", || env.write("tests/test_a.py", &formatted)), Value::Null);
    let weakened = formatted.replace("== \"ok-5000\"", "is not None");
    let reply = client.run("./format again", || env.write("tests/test_a.py", weakened));
    assert!(additional_context(&reply).contains("assert value == 'ok-5000'"), "{reply}");
}

#[test]
fn every_standard_policy_evaluates_an_event_with_ten_thousand_changed_files() {
    let env = TestEnv::new();
    env.write(
        "rules.rego",
        "package fusebox\ndeny contains \"no\" if input.changes[_].relative == \"a\"",
    );
    let more = "[policy.scope]\nallow = ['src/**']\n[policy.rego]\nfiles = ['rules.rego']\n\
        [policy.rules]\nlock = {paths = '**/*.lock', action = 'deny', message = 'no', remedy = 'Ask.'}";
    let changes = (0..10_000).map(|number| {
        let (directory, kind) = (
            ["tests", "src", ".claude"][number % 3],
            ["modified", "added", "deleted", "modified"][number % 4],
        );
        let mut change = change(&format!("{directory}/unit/test_{number}.py"), kind, number);
        let (before, after) = (test_file(number, 2), "def test_0():\n    pass  # noqa\n");
        change["edits"] = json!([{"before": before, "after": after}]);
        change
    });
    let changes: Vec<_> = changes.collect();
    for preset in ["standard", "strict"] {
        env.write("fusebox.toml", format!("preset = '{preset}'\n{more}"));
        let replay = replay_changes(&env, &["--config", "fusebox.toml"], &changes);
        let findings = summarize_findings(&replay["findings"]);
        assert!(findings.iter().any(|finding| finding.contains("scope/")), "{findings:?}");
        assert_eq!(findings.iter().find(|finding| finding.contains("/fault")), None);
        let fuel = replay["peak_fuel"].as_object().unwrap();
        assert!(["rego", "rules", "protect-tests"].iter().all(|name| fuel.contains_key(*name)));
        assert!(fuel.values().all(|fuel| fuel.as_u64() < Some(250_000_000)), "{fuel:?}");
    }
}

#[test]
fn patch_of_ten_thousand_files_is_a_question_and_not_a_fault() {
    let update = |n| format!("*** Update File: tests/test_{n}.py\n@@\n-a = '1'\n+a = \"1\"\n");
    let patch: String = (0..10_000).map(update).collect();
    let replay = TestEnv::new().replay(&to_jsonl(&[
        json!({"kind": "session-start", "workspace": "/project"}),
        json!({"kind": "tool-call", "id": "1", "tool": "apply_patch", "input": patch}),
        json!({"kind": "tool-result", "id": "1", "outcome": "succeeded"}),
    ]));
    let [finding] = &replay["findings"].as_array().unwrap()[..] else { panic!("{replay}") };
    assert_eq!(finding["action"], "ask");
    assert!(finding["message"].as_str().unwrap().contains("too many files"), "{finding}");
}

#[test]
fn thousands_of_moved_tests_are_not_deleted_ones() {
    let env = TestEnv::new().objecting_to_weakening();
    // Every other file has the same content.
    let all = |directory, kind| {
        (0..2000).map(move |n| change(&format!("tests/{directory}/test_{n}.py"), kind, n % 2 * n))
    };
    let mut changes: Vec<_> = all("core", "added").chain(all("unit", "deleted")).collect();
    assert_eq!(replay_changes(&env, &[], &changes)["findings"], json!([]));
    changes.remove(1001);
    let findings = replay_changes(&env, &[], &changes)["findings"].take();
    assert_eq!(findings[0]["target"], "tests/unit/test_1001.py", "{findings}");
}

#[test]
fn verdicts_are_the_same_while_every_core_is_busy() {
    let play = || {
        let env = TestEnv::new().objecting_to_weakening();
        let original = test_file(0, 1200);
        env.write("tests/test_a.py", &original);
        env.commit_all();
        let client = patient_client(&env);
        client.prompt("Sort the tests.");
        // Reordering the tests makes the diff as hard as it can be.
        let mut tests: Vec<_> = original.split_inclusive("\n\n").skip(1).collect();
        tests.sort_by_key(|test| test.chars().rev().collect::<String>());
        client.run("./reorder", || env.write("tests/test_a.py", tests.concat()));
        let mut records = client.records();
        let mut changed = records.extract_if(.., |own| own["event"]["kind"] == "files-changed");
        let mut record = changed.next().unwrap();
        [record["decision"].take(), record["event"]["changes"][0]["edits"].take()]
    };
    let (idle, is_done) = (play(), AtomicBool::new(false));
    assert!(idle[0].to_string().contains("deletes the test") && idle[1].is_array(), "{}", idle[0]);
    let busy = thread::scope(|scope| {
        for _ in 0..2 * thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let busy = scope.spawn(play).join();
        is_done.store(true, Ordering::Relaxed);
        busy.unwrap()
    });
    assert!(busy == idle);
}

/// Makes git wait while `../slow` exists.
fn slow_down_git(env: &TestEnv) {
    let (shim, home) = (env.home.with_file_name("tools").join("git"), env.home.display());
    let script = format!(
        "#!/bin/sh\nwhile [ -e '{home}/slow' ]; do sleep 0.1; done\nexec '{}' \"$@\"\n",
        find_program("git").display()
    );
    fs::remove_file(&shim).unwrap();
    fs::write(&shim, script).unwrap();
    fs::set_permissions(shim, Permissions::from_mode(0o755)).unwrap();
    env.write("../slow", "");
}

/// Sends a hook until one misses its deadline in the scan. A busy machine can miss it earlier.
fn miss_deadline(client: &Client, event: &str, fields: &Value) {
    let hurried = Client { flags: vec!["--deadline", "2"], ..Client::new(client.env, "claude") };
    wait_until("a scan misses the deadline", || {
        hurried.send(event, fields.clone()).to_string().contains("in the background")
    });
}

fn let_git_continue(env: &TestEnv) {
    fs::remove_file(env.home.join("slow")).unwrap();
}

fn authors(client: &Client) -> Vec<Value> {
    client
        .events("files-changed")
        .iter()
        .map(|event| event["changes"][0]["author"].clone())
        .collect()
}

#[test]
fn first_scan_that_misses_the_deadline_is_finished_in_the_background() {
    let env = TestEnv::new();
    env.write("a.txt", "committed");
    env.commit_all();
    env.write("notes.md", "only copy");
    slow_down_git(&env);
    let client = Client::new(&env, "claude");
    miss_deadline(&client, "PreToolUse", &client.shell("rm notes.md"));
    let_git_continue(&env);
    wait_until("the scan is stored", || !client.records().is_empty());

    client.run("rm notes.md", || fs::remove_file(env.project.join("notes.md")).unwrap());
    assert_eq!(client.events("session-start").len(), 1);
    env.run_ok(&["undo", "--yes"]);
    assert_eq!(env.read("notes.md"), b"only copy");
    env.run_ok(&["audit"]);
}

/// Starts a script that weakens a test, and makes the next scan slow.
fn start_codemod(client: &Client) -> Value {
    client.env.write("tests/test_a.py", test_file(0, 2));
    client.env.commit_all();
    let call = client.shell("./codemod");
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    client.env.write("tests/test_a.py", test_file(0, 1));
    slow_down_git(client.env);
    call
}

#[test]
fn late_result_has_the_agents_changes_and_ends_its_call() {
    let env = TestEnv::new().objecting_to_weakening();
    let client = Client::new(&env, "claude");
    miss_deadline(&client, "PostToolUse", &start_codemod(&client));
    let_git_continue(&env);
    wait_until("the result is evaluated", || !client.events("tool-result").is_empty());
    env.write("notes.md", "The user's own.");
    let reply = client.pre_tool_use(&client.shell("./build"));
    assert!(additional_context(&reply).contains("deletes the test"), "{reply}");
    assert_eq!(authors(&client), ["agent", "person"]);
    assert!(refusal_reason(&client.finish()).unwrap().contains("tests/test_a.py"));
    env.run_ok(&["audit"]);
}

#[test]
fn late_prompt_starts_its_turn_and_does_not_blame_the_agent() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    start_codemod(&client);
    miss_deadline(&client, "UserPromptSubmit", &json!({"prompt": "I changed the test."}));
    let_git_continue(&env);
    wait_until("the prompt is evaluated", || !client.events("prompt").is_empty());
    assert_eq!(authors(&client), ["unattributed"]);
}

#[test]
fn off_ends_a_background_scan_that_hangs() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    miss_deadline(&client, "PostToolUse", &start_codemod(&client));
    env.run_ok(&["off"]);
    assert!(!client.is_refused());
    let_git_continue(&env);
}
