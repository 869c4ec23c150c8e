//! Damaged state does not break the guard, or leaves a way out.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::live::Client;
use crate::test_env::{MACHINE_FILE, TestEnv};

fn journal_file(env: &TestEnv, suffix: &str) -> PathBuf {
    env.home.join(format!(".local/state/fusebox/journal.db{suffix}"))
}

fn damage_journal(env: &TestEnv) {
    assert!(!Client::new(env, "claude").is_refused());
    for suffix in ["", "-wal", "-shm"] {
        fs::write(journal_file(env, suffix), "damaged".repeat(1000)).unwrap();
    }
}

#[test]
fn off_works_with_a_damaged_journal_and_only_in_its_project() {
    let mut env = TestEnv::new();
    damage_journal(&env);
    let is_refused = |env: &TestEnv| Client::new(env, "claude").is_refused();
    assert!(is_refused(&env));
    let off = env.run(&["off"]);
    assert!(off.code == 0 && off.stderr.contains("not a database"), "{off:#?}");
    assert!(!is_refused(&env));
    env.run(&["on"]).assert_error("not a database");
    assert!(is_refused(&env));
    env.run_ok(&["off", "--for", "0s"]);
    assert!(is_refused(&env));

    env.run_ok(&["off"]);
    env.write("../other/file", "");
    env.project.set_file_name("other");
    assert!(is_refused(&env));
}

#[test]
fn off_works_when_the_journal_cannot_be_written() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    assert!(!client.is_refused());
    let full = "CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT raise(ABORT, 'disk is full'); END";
    env.journal().execute_batch(full).unwrap();
    assert!(client.is_refused());
    env.run_ok(&["off"]);
    assert!(!client.is_refused());
}

#[test]
fn damaged_journal_is_no_way_around_the_organizations_controls() {
    let env = TestEnv::new();
    damage_journal(&env);
    env.run_ok(&["off"]);
    for controls in ["allow_off = false", "max_off = '2h'", "off_needs_reason = true"] {
        env.write(MACHINE_FILE, format!("controls.{controls}"));
        env.run(&["off", "--reason", "broken"]).assert_error("your organization does not allow");
        assert!(Client::new(&env, "claude").is_refused(), "{controls}");
    }
}

#[test]
fn deleted_journal_starts_clean_beside_its_old_log() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    client.prompt("First.");
    let has_log = || journal_file(&env, "-wal").metadata().unwrap().len() > 0;
    assert!((0..5).any(|_| client.prompt("More.").is_null() && has_log()));
    fs::remove_file(journal_file(&env, "")).unwrap();
    assert!(!client.is_refused());
    assert_eq!(client.events("prompt"), Vec::<Value>::new());
    env.run_ok(&["audit"]);
}
