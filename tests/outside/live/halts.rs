//! Tests for remedies and halts in each client's reply format.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{AGENTS, Client, additional_context, refusal_reason};
use crate::test_env::{CommandOutput, TestEnv, repo_path};

fn halt(client: &Client) {
    while !client.env.run(&["status", client.session]).stdout.contains(" halt ") {
        client.run_failing_command();
    }
}

#[test]
fn each_client_gets_replies_in_its_own_format() {
    let mut snapshot = String::new();
    for agent in AGENTS {
        let env = TestEnv::new();
        let client = Client::strict(&env, agent);
        let steps = [
            ("a prompt", client.prompt("Fix it.")),
            ("a deny", client.pre_tool_use(&client.weakening_edit())),
            ("a failure", client.run_failing_command()),
            ("a remedy", client.run_failing_command()),
            ("a halt", client.run_failing_command()),
            ("a call after it", client.pre_tool_use(&client.shell("ls"))),
            ("a finish after it", client.send("Stop", json!({}))),
            ("a person's prompt after it", client.prompt("Hello?")),
        ];
        for (label, reply) in steps {
            writeln!(snapshot, "# {agent}: {label}\n{reply:#}").unwrap();
        }
    }
    insta::assert_snapshot!(snapshot);
}

#[test]
fn captured_sessions_are_counted_without_any_reply() {
    for (agent, calls) in [("claude", 13), ("codex", 6), ("gemini", 9)] {
        let env = TestEnv::new();
        env.write("../.config/fusebox/fusebox.toml", "policy.protect-tests.mode = \"shadow\"");
        let client = Client::new(&env, agent);
        for payload in
            fs::read_to_string(repo_path(&format!("tests/fixtures/payloads/{agent}.jsonl")))
                .unwrap()
                .lines()
        {
            let payload = payload.replace("/home/dev", env.home.to_str().unwrap());
            assert_eq!(client.send_raw(&payload), Value::Null, "{payload}");
        }
        let status = env.run(&["status", "--json"]).json();
        assert_eq!(status["sessions"][0]["tool_calls"], calls, "{agent}");
    }
}

#[test]
fn remedy_is_deferred_until_an_event_can_carry_it() {
    let env = TestEnv::new();
    let client = Client::strict(&env, "gemini");
    let reply =
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}});
    let spend = json!({"llm_request": {"model": "unheard-of"}, "llm_response": reply});
    assert_eq!(client.send("AfterModel", spend), Value::Null);
    let call = client.shell("ls");
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    assert!(
        additional_context(&client.post_tool_use(&call, 0, "a"))
            .contains("[budget/unpriced-model]")
    );
    assert_eq!(client.run_failing_command(), Value::Null);
}

#[test]
fn halt_applies_to_the_entire_session_until_a_user_prompt() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    halt(&client);
    let mut in_subagent = client.shell("ls");
    in_subagent["agent_id"] = "helper".into();
    assert!(refusal_reason(&client.pre_tool_use(&in_subagent)).unwrap().contains("halted"));
    assert_eq!(client.prompt("<task-notification>done</task-notification>")["continue"], false);
    assert_eq!(client.send("PostToolBatch", json!({"tool_calls": []}))["continue"], false);
    assert!(client.is_refused());
    assert!(!Client { session: "s2", ..Client::new(&env, "claude") }.is_refused());

    assert_eq!(client.prompt("Try another way."), Value::Null);
    assert_eq!(client.run_failing_command(), Value::Null);
}

#[test]
fn only_resume_ends_a_halt_under_strict() {
    for agent in AGENTS {
        let env = TestEnv::new();
        let client = Client::strict(&env, agent);
        halt(&client);
        client.prompt("Go on.");
        assert!(client.is_refused());
        assert_eq!(env.run(&["status"]).code, 3);
        assert_eq!(env.run(&["resume"]).stdout, format!("Resumed the {agent} session s1.\n"));
        assert_eq!((env.run(&["status"]).code, client.run_failing_command()), (0, Value::Null));
    }
}

#[test]
fn project_stop_halts_every_session_until_resume() {
    let env = TestEnv::new();
    let (running, new) =
        (Client::new(&env, "claude"), Client { session: "s2", ..Client::new(&env, "gemini") });
    assert!(!running.is_refused());
    assert_eq!(env.run(&["stop"]).code, 0);
    running.prompt("Go on.");
    env.run(&["off"]);
    assert!(running.is_refused() && new.is_refused());
    assert_eq!(env.run(&["status"]).code, 3);
    env.run(&["on"]);
    env.run(&["resume"]);
    assert!(!running.is_refused() && !new.is_refused());

    env.run(&["stop", "s2"]);
    new.prompt("Go on.");
    assert!(!running.is_refused() && new.is_refused());
    env.run(&["stop", "s"]).assert_error("2 sessions start with `s`");
}

#[test]
fn off_suspends_the_guard_temporarily() {
    let env = TestEnv::new();
    let client = Client::strict(&env, "claude");
    env.run(&["off", "--for", "30m"]);
    assert_eq!(client.pre_tool_use(&client.weakening_edit()), Value::Null);
    assert!(env.run(&["status"]).stdout.contains("unguarded for 30 minutes more"));
    env.run(&["on"]);
    assert!(refusal_reason(&client.pre_tool_use(&client.weakening_edit())).is_some());
    env.run(&["off", "--for", "0s"]);
    assert!(refusal_reason(&client.pre_tool_use(&client.weakening_edit())).is_some());
    assert_eq!(env.run(&["off", "--for", "soon"]).code, 2);
}

#[test]
fn failing_on_halt_command_runs_once_without_corrupting_the_reply() {
    let env = TestEnv::new();
    env.write(
        "fusebox.toml",
        "preset = \"strict\"\non_halt = \"cat >> ../halts; echo stray; exit 9\"",
    );
    env.run(&["trust"]);
    let client = Client::new(&env, "claude");
    let reply =
        [client.run_failing_command(), client.run_failing_command(), client.run_failing_command()]
            .into_iter()
            .last()
            .unwrap();
    assert!(
        reply["systemMessage"]
            .as_str()
            .unwrap()
            .ends_with("The `on_halt` command failed: exit status: 9"),
        "{reply}"
    );
    assert!(client.is_refused());
    let halt: Value = serde_json::from_slice(&fs::read(env.home.join("halts")).unwrap()).unwrap();
    assert_eq!(
        (&halt["session"], &halt["findings"][0]["rule"]),
        (&json!("s1"), &json!("blind-retry"))
    );
}

/// Runs a script in a shell whose process has the name and arguments of a client.
fn as_client(
    env: &TestEnv,
    name: &str,
    subcommand: &str,
    script: &str,
    input: &Value,
) -> CommandOutput {
    let program = env.home.join(name);
    symlink("/bin/bash", &program).ok();
    env.write(subcommand, script);
    // A shell cannot trap a signal that is ignored when it starts, as it is in a background job.
    let mut command = env.program("/usr/bin/env");
    command.arg("--default-signal=INT").arg(program);
    CommandOutput::capture(
        command.arg(subcommand).env("FUSEBOX", env!("CARGO_BIN_EXE_fusebox")),
        input.to_string(),
    )
}

#[test]
fn halt_interrupts_only_headless_codex() {
    let env = TestEnv::new();
    let client = Client::new(&env, "codex");
    let script = "trap 'echo interrupted' INT; sh -c '$FUSEBOX hook codex > /dev/null; true'; true";
    let call = client.payload("PreToolUse", client.shell("ls"));
    assert_eq!(as_client(&env, "codex", "exec", script, &call).stdout, "");
    env.run(&["stop"]);
    let interrupted = as_client(&env, "codex", "exec", script, &call);
    assert!(
        interrupted.stdout == "interrupted\n" && interrupted.stderr.contains("fusebox resume"),
        "{interrupted:#?}"
    );
    assert_eq!(as_client(&env, "codex", "resume", script, &call).stdout, "");
    assert_eq!(as_client(&env, "editor", "exec", script, &call).stdout, "");
}

#[test]
fn guarded_client_can_only_tighten_the_guard() {
    let env = TestEnv::new();
    let start = Client::new(&env, "claude").payload("SessionStart", json!({}));
    let script = "$FUSEBOX hook claude; for verb in resume 'approve 1' trust off prune init ui stop on; do sh -c \"$FUSEBOX $verb\" > /dev/null; echo -n $?; done";
    let output = as_client(&env, "claude", "work", script, &start);
    assert_eq!(
        (
            output.stdout.as_str(),
            output.stderr.matches("be run from inside the claude session s1").count()
        ),
        ("111111100", 7)
    );
    assert_eq!(
        as_client(&env, "claude", "work", "$FUSEBOX resume > /dev/null; echo $?", &start).stdout,
        "0\n"
    );
}
