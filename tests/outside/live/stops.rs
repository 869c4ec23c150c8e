//! `fusebox stop` takes effect in every state of a session.

use serde_json::Value;

use super::Client;
use crate::test_env::{CommandOutput, TestEnv};

fn start_session(env: &TestEnv) -> Client<'_> {
    let client = Client::new(env, "claude");
    assert!(!client.is_refused());
    client
}

#[track_caller]
fn assert_stop_applies_after(commands: &[&[&str]]) {
    let env = TestEnv::new();
    let client = start_session(&env);
    for arguments in commands {
        assert_eq!(env.run(arguments).code, 0);
    }
    env.run(&["stop", "s1"]);
    assert!(client.is_refused(), "{commands:?}");
}

#[test]
fn stop_overrides_pending_resume() {
    assert_stop_applies_after(&[&["stop", "s1"], &["resume", "s1"]]);
}

#[test]
fn stop_applies_while_guard_is_off() {
    assert_stop_applies_after(&[&["off"]]);
}

#[test]
fn project_stop_from_a_submodule_applies_even_with_a_broken_configuration() {
    let env = TestEnv::new();
    env.write("vendor/lib/.git", "gitdir: elsewhere");
    let client = start_session(&env);
    CommandOutput::capture(env.command(&["stop"]).current_dir(env.project.join("vendor/lib")), "");
    let broken = Client { flags: vec!["--config", "missing.toml"], ..Client::new(&env, "claude") };
    assert_eq!(broken.pre_tool_use(&broken.shell("ls"))["continue"], false);
    env.run(&["resume"]);
    assert!(!client.is_refused());
    let status = CommandOutput::capture(
        env.command(&["status"]).current_dir(env.project.join("vendor/lib")),
        "",
    );
    assert_eq!(status.code, 0);
}

#[test]
fn resuming_one_session_does_not_end_a_project_stop() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "on_halt = \"cat >> ../halts\"");
    env.run(&["trust"]);
    let client = start_session(&env);
    env.run(&["stop"]);
    env.run(&["resume", "s1"]).assert_error("is stopped; run `fusebox resume` there");
    assert!(client.is_refused() && client.is_refused());
    assert_eq!(std::fs::read_to_string(env.home.join("halts")).unwrap().lines().count(), 1);
}

#[test]
fn prompt_that_resembles_a_synthetic_one_counts_as_a_user_prompt() {
    for (agent, prompt) in
        [("gemini", "Please continue. And add a test."), ("claude", "Fusebox: why did it halt?")]
    {
        let env = TestEnv::new();
        let client = Client::new(&env, agent);
        (0..6).for_each(|_| drop(client.run_failing_command()));
        assert!(client.is_refused());
        assert_eq!(client.prompt(prompt), Value::Null);
        assert!(!client.is_refused());
    }
}

#[test]
fn project_stop_appears_in_every_view_of_a_session() {
    let env = TestEnv::new();
    start_session(&env);
    env.run_ok(&["stop"]);
    let status = &env.run(&["status", "--json"]).json_lines()[0]["sessions"][0];
    let report = env.run(&["report", "--json"]).json();
    assert_eq!(status["halted"], true);
    assert_eq!([&status["outcome"], &report["outcome"]], ["halted"; 2]);
    assert_eq!(report["halt"][0]["rule"], "stopped");
}
