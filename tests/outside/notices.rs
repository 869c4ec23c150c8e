//! A policy's notices reach the user and the journal, and never the model.

use serde_json::{Value, json};

use crate::guests::component;
use crate::live::{AGENTS, Client, refusal_reason};
use crate::test_env::{TestEnv, to_jsonl};

/// Instructions that send the message `prompt` for the rule `tool`.
const NOTIFY: &str = "(call $notify (i32.const 16) (i32.const 4) (i32.const 25) (i32.const 6))";

fn project(evaluate: &str, settings: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("guest.wasm", component("", evaluate));
    env.write("fusebox.toml", format!("[policy.guest]\nsource = 'guest.wasm'\n{settings}"));
    env.run_ok(&["trust"]);
    env
}

fn reply_to_a_call(env: &TestEnv, agent: &'static str) -> Value {
    let client = Client::new(env, agent);
    client.pre_tool_use(&client.shell("ls"))
}

#[test]
fn each_client_shows_a_notice_to_the_user_alone() {
    for agent in AGENTS {
        let reply = Client::new(&project(NOTIFY, ""), agent).prompt("Go.");
        assert_eq!(reply, json!({"systemMessage": "Fusebox: [guest/tool] prompt"}));
    }
}

#[test]
fn notice_waits_for_a_hook_that_can_show_it() {
    let env = project(NOTIFY, "");
    let reply = Client::new(&env, "codex").run("ls", || ());
    assert_eq!(reply["systemMessage"], "Fusebox: [guest/tool] prompt");
}

#[test]
fn notice_is_journalled_and_audited() {
    let env = project(NOTIFY, "");
    reply_to_a_call(&env, "claude");
    let records = format!("{:?}", Client::new(&env, "claude").records());
    assert!(records.contains("notices"), "{records}");
    assert!(env.run_ok(&["report"]).contains("guest/tool"));
    env.run_ok(&["audit"]);

    let forge = "UPDATE records SET body = json_remove(body, '$.decision.notices')
        WHERE body ->> '$.decision.notices' IS NOT NULL";
    assert_eq!(env.journal().execute(forge, []).unwrap(), 1);
    assert_eq!(env.run(&["audit"]).code, 3);
}

#[test]
fn notice_of_a_policy_in_shadow_mode_is_only_recorded() {
    let env = project(NOTIFY, "mode = 'shadow'");
    assert_eq!(reply_to_a_call(&env, "claude"), Value::Null);
    assert!(env.run_ok(&["report"]).contains("[guest/tool] (shadow) prompt"));
}

#[test]
fn policy_that_fails_or_says_too_much_loses_its_notices() {
    let huge = "(call $notify (i32.const 16) (i32.const 4) (i32.const 4096) (i32.const 100000))";
    for (more, cause) in [("unreachable", "it trapped"), (huge, "bytes of notices")] {
        let reply = reply_to_a_call(&project(&format!("{NOTIFY} {more}"), ""), "claude");
        assert!(refusal_reason(&reply).unwrap().contains(cause), "{reply}");
        assert!(!reply.to_string().contains("guest/tool"), "{reply}");
    }
}

#[test]
fn replay_and_cases_report_notices() {
    let (env, prompt) = (project(NOTIFY, ""), json!({"kind": "prompt", "text": "Go."}));
    let session = env.replay(&to_jsonl(&[prompt]));
    assert_eq!(
        (&session["notices"][0]["message"], &session["findings"]),
        (&json!("prompt"), &json!([]))
    );
    for (expected, code) in [(json!(["notice tool"]), 0), (json!([]), 1)] {
        env.write("tests/a.jsonl", to_jsonl(&[json!({"kind": "prompt", "expect": expected})]));
        assert_eq!(env.run(&["policy", "test", "--policy", "guest.wasm"]).code, code);
    }
}
