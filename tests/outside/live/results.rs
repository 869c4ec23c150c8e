//! Tests for tools other than the usual shell, and for results that are late, cut short or unknown.

use serde_json::{Value, json};

use super::{Client, refusal_reason};
use crate::test_env::TestEnv;

fn report(client: &Client, call: &Value, field: &str, value: Value) -> Value {
    let mut fields = call.clone();
    fields[field] = value;
    client.send("PostToolUse", fields)
}

fn passed_checks(client: &Client) -> Vec<Value> {
    client.events("check-result").iter().map(|check| check["passed"].clone()).collect()
}

#[test]
fn every_tool_with_a_command_is_analysed() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    for tool in ["Monitor", "PowerShell", "run_in_terminal", "mcp__ops__run"] {
        let call = client.call(tool, json!({"command": "git push --force origin main"}));
        let reply = client.pre_tool_use(&call);
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "ask", "{tool}");
    }
    let call = client.call("spawn", json!({"command": "git", "args": ["push", "--force"]}));
    assert_eq!(client.pre_tool_use(&call)["hookSpecificOutput"]["permissionDecision"], "ask");
}

#[test]
fn check_that_timed_out_gets_its_result_from_the_notification() {
    for (status, exit_code) in [("completed", 0), ("failed", 1)] {
        let env = TestEnv::new();
        let client = Client::strict(&env, "claude");
        client.run("./edit", || env.write("lib.py", "x = 2\n"));
        let call = client.shell("make test");
        client.pre_tool_use(&call);
        let response = json!({"stdout": "", "backgroundTaskId": "b1", "timedOutAfterMs": 120_000});
        report(&client, &call, "tool_response", response);
        assert!(passed_checks(&client).is_empty());

        let id = call["tool_use_id"].as_str().unwrap();
        client.prompt(&format!(
            "<task-notification>\n<tool-use-id>{id}</tool-use-id>\n<status>{status}</status>\n\
             <summary>Background command \"make test\" {status} (exit code {exit_code})</summary>\n\
             </task-notification>"
        ));
        assert_eq!(passed_checks(&client), [exit_code == 0]);
        assert_eq!(refusal_reason(&client.finish()).is_none(), exit_code == 0);
    }
}

#[test]
fn output_that_was_cut_short_is_not_the_same_failure() {
    for (length, is_halted) in [(30_000, false), (3000, true)] {
        let env = TestEnv::new();
        let client = Client::strict(&env, "claude");
        let output: String =
            "test_big.py::test_case PASSED\n".chars().cycle().take(length).collect();
        for _ in 0..3 {
            let call = client.shell("pytest -v");
            client.pre_tool_use(&call);
            client.post_tool_use(&call, 1, &output);
        }
        assert_eq!(client.status()["halted"], is_halted, "{length}");
    }
}

#[test]
fn results_from_other_programs_are_compared_only_if_they_can_be_read() {
    let copilot = |text| json!({"result_type": "success", "text_result_for_llm": text});
    for (field, result, is_halted) in [
        ("tool_result", copilot("page"), true),
        ("tool_output", json!("page"), true),
        ("tool_response", json!({}), false),
        ("unheard_of", json!("page"), false),
    ] {
        let env = TestEnv::new();
        let client = Client::strict(&env, "claude");
        for _ in 0..6 {
            let call = client.shell("./next-page");
            if refusal_reason(&client.pre_tool_use(&call)).is_none() {
                report(&client, &call, field, result.clone());
            }
        }
        assert_eq!(client.status()["halted"], is_halted, "{field}");
    }
}

#[test]
fn patch_that_fails_in_a_codex_script_is_a_failure() {
    let env = TestEnv::new();
    let client = Client::new(&env, "codex");
    let mut call = client.edit("lib.py", "gone", "new");
    call["tool_use_id"] = "exec-1".into();
    client.pre_tool_use(&call);
    let text = |text| json!({"type": "input_text", "text": text});
    let output = [
        text("Script failed\nWall time 0.0 seconds\nOutput:\n"),
        text("Script error:\napply_patch verification failed: Failed to find expected lines"),
    ];
    let item = json!({"type": "custom_tool_call_output", "call_id": "call_1", "output": output});
    client.append_to_transcript(&json!({"type": "response_item", "payload": item}));
    client.send("PreModelRequest", json!({}));
    let [result] = &client.events("tool-result")[..] else { panic!("{:?}", client.records()) };
    assert_eq!(result["outcome"], "failed");
    assert!(result["output"].as_str().unwrap().contains("Failed to find expected lines"));
}
