//! Tests for findings that need the user's approval.

use serde_json::{Value, json};

use super::{AGENTS, Client, approval_code, refusal_reason};
use crate::test_env::TestEnv;

fn is_question(reply: &Value) -> bool {
    reply["hookSpecificOutput"]["permissionDecision"] == "ask"
}

#[test]
fn question_becomes_a_deny_with_a_code_when_the_client_cannot_prompt() {
    for agent in AGENTS {
        let env = TestEnv::new().objecting_to_weakening();
        let client = Client {
            variables: vec![("CLAUDE_CODE_SESSION_ATTENDED", "0")],
            ..Client::new(&env, agent)
        };
        let reply = client.pre_tool_use(&client.weakening_edit());
        let code = approval_code(refusal_reason(&reply).unwrap());
        assert_eq!(client.pre_tool_use(&client.weakening_edit()), reply);
        assert_eq!(client.status()["pending_approvals"][0]["code"], code);
        assert!(env.run(&["status"]).stdout.contains(&format!("fusebox approve {code}")));

        assert_eq!(env.run(&["approve", code]).code, 0);
        assert_eq!(client.pre_tool_use(&client.weakening_edit()), Value::Null);
        assert_eq!(client.status()["pending_approvals"], json!([]));
        env.run(&["approve", code]).assert_error("nothing is waiting for the code");
        assert_eq!(
            client.records().iter().filter(|record| record["record"] == "approval").count(),
            1
        );
    }
}

#[test]
fn approval_does_not_cover_another_target_or_session() {
    let env = TestEnv::new().objecting_to_weakening();
    let client = Client::new(&env, "codex");
    env.run(&[
        "approve",
        approval_code(refusal_reason(&client.pre_tool_use(&client.weakening_edit())).unwrap()),
    ]);
    env.write("tests/test_other.py", "assert a\n");
    assert!(
        refusal_reason(&client.pre_tool_use(&client.edit(
            "tests/test_other.py",
            "assert a",
            "pass"
        )))
        .is_some()
    );
    let other = Client { session: "s2", ..Client::new(&env, "codex") };
    assert!(refusal_reason(&other.pre_tool_use(&other.weakening_edit())).is_some());
}

#[test]
fn client_prompt_grants_approval_only_when_accepted() {
    let env = TestEnv::new().objecting_to_weakening();
    let client = Client::new(&env, "claude");
    let mut declined = client.weakening_edit();
    assert!(is_question(&client.pre_tool_use(&declined)));
    declined["tool_response"] = "Some new wording for a refusal.".into();
    client.send("PostToolBatch", json!({"tool_calls": [declined]}));

    let accepted = client.weakening_edit();
    assert!(is_question(&client.pre_tool_use(&accepted)));
    client.post_tool_use(&accepted, 0, "");
    assert_eq!(client.pre_tool_use(&client.weakening_edit()), Value::Null);
}
