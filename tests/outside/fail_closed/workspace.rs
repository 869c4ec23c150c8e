//! A failure of git or of the disk is never read as "nothing changed" or "ignored".

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::Value;

use crate::live::{Client, TEST_SOURCE, additional_context, refusal_reason};
use crate::services::find_program;
use crate::test_env::TestEnv;

const TEST_FILE: &str = "tests/test_lib.py";
const WEAKENED_SOURCE: &str = "def test_add():\n    assert True\n";

fn committed_project() -> TestEnv {
    let env = TestEnv::new().objecting_to_weakening();
    env.write(TEST_FILE, TEST_SOURCE);
    env.commit_all();
    env
}

fn start_turn(env: &TestEnv) -> Client<'_> {
    let client = Client::new(env, "claude");
    assert_eq!(client.prompt("Make the tests pass."), Value::Null);
    client
}

/// Removes git from the `PATH`, and returns its former path.
fn remove_git(env: &TestEnv) -> PathBuf {
    let git = env.home.with_file_name("tools").join("git");
    fs::remove_file(&git).unwrap();
    git
}

#[track_caller]
fn assert_weakening_is_detected(client: &Client, file: &str) {
    let edit = client.edit(file, "    assert add(3, 4) == 7", "    assert True");
    let reply = client.pre_tool_use(&edit);
    assert!(reply.to_string().contains("protect-tests"), "{file}: {reply}");
    client.prompt("Do not edit that file.");
    let reply = client.run("python fix.py", || client.env.write(file, WEAKENED_SOURCE));
    assert!(additional_context(&reply).contains(&format!("Restore {file}")), "{file}: {reply}");
}

#[test]
fn git_failure_does_not_hide_a_change() {
    let git = find_program("git");
    let truncate = format!(
        "case \"$*\" in *--batch*) read id; echo $id blob 40;; *) exec {} \"$@\";; esac",
        git.display()
    );
    for (script, cause) in [
        (None, "could not be started"),
        (Some("echo 'fatal: out of luck' >&2; exit 128"), "fatal: out of luck"),
        (Some("exit 1"), "exit status: 1"),
        (Some("kill -9 $$"), "signal: 9"),
        (Some("printf 100644"), "incomplete"),
        (Some(truncate.as_str()), "cannot read the committed"),
    ] {
        let env = committed_project();
        let client = start_turn(&env);
        client.run("python fix.py", || {
            env.write(TEST_FILE, WEAKENED_SOURCE);
            let fake = remove_git(&env);
            if let Some(script) = script {
                fs::write(&fake, format!("#!/bin/sh\n{script}\n")).unwrap();
                fs::set_permissions(fake, fs::Permissions::from_mode(0o755)).unwrap();
            }
        });
        let reply = client.pre_tool_use(&client.shell("python more.py"));
        assert!(
            refusal_reason(&reply).is_some_and(|reason| reason.contains(cause)),
            "{cause}: {reply}"
        );

        let link = env.home.with_file_name("tools").join("git");
        if script.is_some() {
            remove_git(&env);
        }
        symlink(&git, link).unwrap();
        let reply = client.finish();
        assert!(
            refusal_reason(&reply).is_some_and(|reason| reason.contains(TEST_FILE)),
            "{cause}: {reply}"
        );
    }
}

#[test]
fn git_is_not_needed_outside_a_repository() {
    let env = TestEnv::new().objecting_to_weakening();
    env.write(TEST_FILE, TEST_SOURCE);
    remove_git(&env);
    assert_weakening_is_detected(&start_turn(&env), TEST_FILE);
}

#[test]
fn tracked_file_is_protected_even_if_it_looks_ignored() {
    for file in ["generated/tests/test_lib.py", "tests/.cache/test_lib.py"] {
        let env = TestEnv::new().objecting_to_weakening();
        env.write(file, TEST_SOURCE);
        env.commit_all();
        env.write(".gitignore", "generated/\n");
        assert_weakening_is_detected(&start_turn(&env), file);
    }
}

#[test]
fn new_ignore_rule_does_not_hide_an_existing_file() {
    for rules in [".gitignore", ".git/info/exclude"] {
        for file in [TEST_FILE, "tests/test_untracked.py"] {
            let env = committed_project();
            env.write(file, TEST_SOURCE);
            let client = start_turn(&env);
            client.run("python setup.py", || env.append(rules, "tests/\n"));
            assert_weakening_is_detected(&client, file);
        }
    }
}

#[test]
fn deleted_file_is_still_watched_after_a_rule_ignores_it() {
    let env = committed_project();
    let client = start_turn(&env);
    client.run("python fix.py", || {
        env.append(".git/info/exclude", "tests/\n");
        fs::remove_dir_all(env.project.join("tests")).unwrap();
    });
    assert!(refusal_reason(&client.finish()).is_some());
    client.run("python undo.py", || env.write(TEST_FILE, TEST_SOURCE));
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn deleting_the_session_files_does_not_hide_a_change() {
    let env = committed_project();
    let client = start_turn(&env);
    client.run("python fix.py", || {
        env.write(TEST_FILE, WEAKENED_SOURCE);
        fs::remove_dir_all(env.home.join(".local/state/fusebox/sessions")).unwrap();
    });
    let reply = client.finish();
    assert!(refusal_reason(&reply).is_some_and(|reason| reason.contains(TEST_FILE)), "{reply}");
}

#[test]
fn failed_scan_is_reported_and_its_changes_stay_the_agents() {
    let env = committed_project();
    let client = start_turn(&env);
    let head = env.read(".git/HEAD");
    client.run("./gen.sh", || {
        env.write(TEST_FILE, WEAKENED_SOURCE);
        env.write(".git/HEAD", "junk");
    });
    let report = env.run_ok(&["report"]);
    assert!(report.contains("could not be checked") && !report.contains("untouched"), "{report}");

    env.write(".git/HEAD", head);
    let reply = client.prompt("I have repaired the repository.");
    assert!(additional_context(&reply).contains(&format!("Restore {TEST_FILE}")), "{reply}");
    assert!(refusal_reason(&client.finish()).is_some());
    assert!(!env.run_ok(&["report"]).contains("could not be checked"));
}
