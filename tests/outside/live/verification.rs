//! The host runs the check before it accepts a finish.

use std::fs;

use serde_json::Value;

use super::{AGENTS, Client, refusal_reason};
use crate::test_env::TestEnv;

fn project_with_config(config: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("../guard.toml", config);
    env.write("src/lib.py", "broken\n");
    env
}

fn client_after_edit<'a>(env: &'a TestEnv, agent: &'static str) -> Client<'a> {
    let mut client = Client::new(env, agent);
    client.flags = vec!["--config", "../guard.toml"];
    client.prompt("Fix it.");
    client.run("./repair", || env.append("src/lib.py", "more\n"));
    client
}

const FAILING_CHECK: &str =
    "check = 'echo x >> ../runs; echo \"AssertionError: 3 != 4\"; exit 1'\n";

#[test]
fn standard_refuses_a_finish_once_when_the_check_fails() {
    for agent in AGENTS {
        let env = project_with_config(FAILING_CHECK);
        let client = client_after_edit(&env, agent);
        assert!(refusal_reason(&client.finish()).unwrap().contains("AssertionError: 3 != 4"));
        assert_eq!(refusal_reason(&client.finish()), None);
    }
}

#[test]
fn strict_halts_at_the_third_finish_with_a_failing_check() {
    let env = project_with_config(&format!("preset = 'strict'\n{FAILING_CHECK}"));
    let client = client_after_edit(&env, "claude");
    assert!(
        refusal_reason(&client.finish()).is_some() && refusal_reason(&client.finish()).is_some()
    );
    let reply = client.finish();
    assert_eq!(reply["continue"], false);
    let notice = reply["systemMessage"].as_str().unwrap();
    assert!(
        notice.contains("round 1") && notice.contains("Last error: AssertionError"),
        "{notice}"
    );
}

#[test]
fn check_is_skipped_when_the_turn_changed_nothing() {
    let env = project_with_config(FAILING_CHECK);
    let mut client = Client::new(&env, "claude");
    client.flags = vec!["--config", "../guard.toml"];
    client.prompt("What does this do?");
    client.run("cat src/lib.py", || ());
    assert_eq!(client.finish(), Value::Null);
    assert!(!env.home.join("runs").exists());
}

#[test]
fn check_runs_repeats_a_passing_check() {
    let env = project_with_config("check = 'echo x >> ../runs'\ncheck_runs = 3");
    assert_eq!(client_after_edit(&env, "claude").finish(), Value::Null);
    assert_eq!(fs::read_to_string(env.home.join("runs")).unwrap(), "x\nx\nx\n");
}

#[test]
fn finish_is_refused_when_the_check_is_unstable() {
    let env = project_with_config("check = 'test ! -e ../ran && : > ../ran'\ncheck_runs = 3");
    assert!(
        refusal_reason(&client_after_edit(&env, "claude").finish()).unwrap().contains("not stable")
    );
}

#[test]
fn check_is_limited_by_its_timeout_instead_of_the_hook_deadline() {
    let env = project_with_config("check = 'while :; do echo on and on; done'\ncheck_timeout = 5");
    let mut client = client_after_edit(&env, "claude");
    client.flags.extend(["--deadline", "4"]);
    let reply = client.finish();
    let reason = refusal_reason(&reply).unwrap();
    assert!(reason.contains("time limit") && reason.len() < 4000, "{reason}");
}

#[test]
fn check_that_cannot_start_is_reported_as_a_failure() {
    let env = project_with_config("check = 'no-such-runner'");
    let reply = client_after_edit(&env, "claude").finish();
    assert!(refusal_reason(&reply).unwrap().contains("not found"));
    assert!(reply["systemMessage"].as_str().unwrap().contains("could not be started"));
}
