//! A limit on findings or on remembered files never hides one from the decision.

use std::fs;

use serde_json::{Value, json};

use crate::live::{Client, TEST_SOURCE, approval_code, refusal_reason};
use crate::test_env::{OBJECT_TO_WEAKENING, TestEnv, summarize_findings, to_jsonl};

const DENY_DB: &str = "[policy.scope]\ndeny = [\"db/**\"]\n";
const TESTS_FIRST: &str = r#"
[policy.rules.tests-first]
command = "git commit"
unless_succeeded = "check"
action = "deny"
message = "the tests have not passed"
remedy = "Run the tests."
"#;

fn project(config: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("fusebox.toml", config);
    env.write("src/lib.py", "x = 1\n");
    env.commit_all();
    env.run_ok(&["trust"]);
    env
}

/// Returns `count` names, in which a number replaces the `#` of the template.
fn names(template: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| template.replace('#', &number.to_string())).collect()
}

#[track_caller]
fn approve(env: &TestEnv, reply: &Value) {
    env.run_ok(&["approve", approval_code(refusal_reason(reply).unwrap())]);
}

/// Replays shell calls that all succeed, and returns the findings of the last one.
fn findings_of_last_call(env: &TestEnv, scripts: &[&str]) -> Vec<String> {
    let mut events =
        vec![json!({"kind": "session-start", "agent": "test", "workspace": "/project"})];
    for (id, script) in scripts.iter().enumerate() {
        let id = id.to_string();
        events.push(
            json!({"kind": "tool-call", "id": id, "tool": "bash", "input": {"command": script}}),
        );
        events.push(json!({"kind": "tool-result", "id": id, "outcome": "succeeded", "output": "3 passed in 0.10s"}));
    }
    let session = env
        .run_with_stdin(&["replay", "--json", "--config", "fusebox.toml", "-"], to_jsonl(&events))
        .json();
    let prefix = format!("{} ", scripts.len());
    let findings = summarize_findings(&session["findings"]);
    findings.iter().filter_map(|finding| Some(finding.strip_prefix(&prefix)?.to_owned())).collect()
}

#[test]
fn ask_findings_do_not_hide_a_deny() {
    let env = project(DENY_DB);
    for count in [5, 1999] {
        let script = format!("touch {} db/new.sql", names("/srv/site#/a.txt", count).join(" "));
        assert_eq!(findings_of_last_call(&env, &[&script])[0], "scope/denied-path deny");
    }
}

#[test]
fn approval_of_many_files_does_not_cover_one_more() {
    for count in [5, 300] {
        let env = project("");
        let client = Client::new(&env, "codex");
        let touch = |count| {
            let script = format!("touch {}", names("/srv/site#/a.txt", count).join(" "));
            client.pre_tool_use(&client.shell(&script))
        };
        approve(&env, &touch(count));
        assert_eq!(touch(count), Value::Null);
        assert!(refusal_reason(&touch(count + 1)).is_some(), "{count}");
    }
}

#[test]
fn policies_stay_within_their_limits_on_a_call_with_two_thousand_files() {
    let env = project(&format!("{OBJECT_TO_WEAKENING}checkpoints.enabled = false"));
    for (command, template, expected) in [
        ("rm -r", "packages/service/modules/part#", "irreversible/delete ask"),
        ("rm", "packages/service/tests/test_#.py", "protect-tests/test-weakened ask"),
        ("cat", "packages/service#/config/.env", "secrets/read-secret ask"),
        ("touch", "/srv/sites/site#/index.html", "scope/outside-workspace ask"),
    ] {
        let script = format!("{command} {}", names(template, 2000).join(" "));
        let findings = findings_of_last_call(&env, &[&script]);
        assert!(findings.iter().any(|finding| finding == expected), "{command}: {findings:?}");
        assert!(
            findings.iter().all(|finding| finding.ends_with(" ask")),
            "{command}: {findings:?}"
        );
    }
}

#[test]
fn finish_is_refused_until_the_last_of_two_thousand_tests_is_restored() {
    let env = TestEnv::new().objecting_to_weakening();
    let tests = names("tests/test_#.py", 2000);
    let write = |tests: &[String], text: &str| tests.iter().for_each(|test| env.write(test, text));
    write(&tests, TEST_SOURCE);
    env.commit_all();
    let client = Client::new(&env, "codex");
    client.prompt("Fix the tests.");

    client.run("python weaken.py", || write(&tests, &TEST_SOURCE.replace('7', "8")));
    client.run("python restore.py", || write(&tests[1..], TEST_SOURCE));
    assert!(refusal_reason(&client.finish()).unwrap().contains("tests/test_0.py"));
    client.run("python restore_first.py", || write(&tests[..1], TEST_SOURCE));
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn finish_needs_approval_when_more_files_changed_than_the_state_holds() {
    let env = project(DENY_DB);
    let client = Client::new(&env, "codex");
    client.prompt("Generate the schema.");
    let files = names(&format!("db/{}#.sql", "long_name_".repeat(20)), 300);

    client.run("python generate.py", || files.iter().for_each(|file| env.write(file, "-- new\n")));
    client.run("python clean.py", || fs::remove_dir_all(env.project.join("db")).unwrap());
    approve(&env, &client.finish());
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn passing_tests_count_only_until_the_next_edit() {
    let env = project(TESTS_FIRST);
    let long_message = format!("pytest && git commit -m '{}'", "word ".repeat(300));
    let allowed: &[&[&str]] = &[
        &["pytest", "git add -A && git commit -m wip"],
        &["pytest", "git status > /tmp/status.txt 2>&1; git commit -m wip"],
        &["pytest", "git diff > $(mktemp) && git commit -m wip"],
        &["pytest", "git commit -m wip && echo next > src/lib.py"],
        &["pytest", "git commit -m 'Do not run a > b' > commit.txt"],
        &["pytest | tee results.txt", "git commit -m wip"],
        &["echo fixed > src/lib.py; pytest", "git commit -m wip"],
        &["for n in 1 2; do echo $n > src/lib.py; done; pytest", "git commit -m wip"],
        &["pytest && git commit -m 'Fix a; keep b | c'"],
        &["pytest > results.txt &&\n  git commit -m wip | tail -1"],
        &["python -m pytest -q && git commit -m \"$(cat <<'END'\nIt's done (mostly\nEND\n)\""],
        &["bash -c 'uv run pytest && git commit -m wip'"],
        &["sed -i s/1/2/ src/lib.py && pytest && git add src/lib.py && git commit -m wip"],
        &["cat > src/lib.py <<END\ngit commit -m wip\nEND\npytest && git commit -m wip"],
        &[&long_message],
    ];
    let denied: &[&[&str]] = &[
        &["pytest", "echo broken > src/lib.py && git commit -am wip"],
        &["pytest", "sed -i s/1/2/ src/*.py; git commit -am wip"],
        &["pytest", "sed -i s/1/2/ $FILE && git commit -am wip"],
        &["pytest", "echo broken | tee src/lib.py && git commit -am wip"],
        &["pytest", "git rm src/lib.py && git commit -m wip"],
        &["pytest", "cd src && mv lib.py old.py && git commit -am wip"],
        &["pytest", "echo $(rm src/lib.py) && git commit -am wip"],
        &["pytest", "sudo sh -c 'rm src/lib.py; git commit -am wip'"],
        &["pytest", "git commit -m wip && rm src/lib.py && git commit -m wip"],
        &["pytest", "for n in 1 2; do git commit -am wip; echo $n > src/lib.py; done"],
        &["pytest && echo broken > src/lib.py", "git commit -am wip"],
        &["pytest && echo broken > src/lib.py && git commit -am wip"],
        &["pytest; git commit -m wip"],
        &["pytest | tail && git commit -m wip"],
        &["true || pytest && git commit -m wip"],
        &["! pytest && git commit -m wip"],
        &["echo pytest && git commit -m wip && pytest"],
    ];
    let is_denied = |scripts: &[&str]| {
        findings_of_last_call(&env, scripts).contains(&"rules/tests-first deny".to_owned())
    };
    let wrong: Vec<_> = allowed
        .iter()
        .filter(|scripts| is_denied(scripts))
        .chain(denied.iter().filter(|scripts| !is_denied(scripts)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
