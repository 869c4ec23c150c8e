//! Old sessions leave the journal by themselves.

use std::fs::{self, File};
use std::time::UNIX_EPOCH;

use crate::live::Client;
use crate::services::wait_until;
use crate::test_env::{MACHINE_FILE, TestEnv, repo_path};

const STATE: &str = "../.local/state/fusebox";
const USER_FILE: &str = "../.config/fusebox/fusebox.toml";

/// Returns a home with the two sessions of version 0.1.0, and one newer one. All are 100 days old.
fn old_sessions() -> TestEnv {
    let env = TestEnv::new();
    let released = fs::read(repo_path("tests/fixtures/released/0.1.0/journal.db")).unwrap();
    env.write(format!("{STATE}/journal.db"), released);
    Client::new(&env, "claude").in_session("newer").prompt("Hello.");
    let age = "UPDATE sessions SET updated = (unixepoch() - 100 * 86400) * 1000";
    assert_eq!(env.journal().execute(age, []), Ok(3));
    env
}

fn make_due(env: &TestEnv) {
    File::open(env.project.join(STATE).join("sync/prune"))
        .unwrap()
        .set_modified(UNIX_EPOCH)
        .unwrap();
}

fn count_sessions(env: &TestEnv) -> i64 {
    env.journal().query_row("SELECT count(*) FROM sessions", [], |row| row.get(0)).unwrap()
}

fn count_after_retention(env: &TestEnv) -> i64 {
    make_due(env);
    env.run_ok(&["sync", "--background"]);
    env.run_ok(&["audit"]);
    count_sessions(env)
}

#[test]
fn hook_starts_the_removal_when_it_is_due() {
    let env = old_sessions();
    make_due(&env);
    Client::new(&env, "claude").in_session("current").prompt("Hello.");
    let query = "SELECT count(*) FROM sessions WHERE name = 'newer'";
    wait_until("it is removed", || env.journal().query_row(query, [], |row| row.get(0)) == Ok(0));
    assert_eq!(count_sessions(&env), 3);
}

#[test]
fn released_sessions_are_removed_only_if_the_user_sets_a_retention() {
    let env = old_sessions();
    for (setting, left) in [("'off'", 3), ("101", 3), ("", 2), ("99", 0)] {
        env.write(
            USER_FILE,
            if setting.is_empty() {
                String::new()
            } else {
                format!("keep_sessions_days = {setting}")
            },
        );
        assert_eq!(count_after_retention(&env), left, "{setting}");
    }
    assert!(env.run(&["doctor"]).stdout.contains("idle sessions are kept for 99 days"));
    env.write(USER_FILE, "keep_sessions_days = 0");
    env.run(&["policy", "list"]).assert_error("expected a number of days");
}

#[test]
fn records_that_are_not_uploaded_are_kept() {
    let env = old_sessions();
    env.write(USER_FILE, "keep_sessions_days = 1");
    env.write(MACHINE_FILE, "[collection]\nurl = 'http://127.0.0.1:1'\nsend_content = true");
    assert_eq!(count_after_retention(&env), 3);
}

#[test]
fn project_cannot_set_the_retention() {
    let env = old_sessions();
    env.write("fusebox.toml", "keep_sessions_days = 1");
    assert!(env.run(&["trust"]).stderr.contains("has no effect"));
    assert_eq!(count_after_retention(&env), 2);
}
