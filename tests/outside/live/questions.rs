//! Findings that a person has to decide.

use serde_json::{Value, json};

use super::{AGENTS, Client, approval_code, refusal};
use crate::world::World;

fn asks(reply: &Value) -> bool {
    reply["hookSpecificOutput"]["permissionDecision"] == "ask"
}

#[test]
fn without_a_prompt_it_is_a_deny_that_names_a_code() {
    for agent in AGENTS {
        let world = World::new();
        let client = Client {
            env: vec![("CLAUDE_CODE_SESSION_ATTENDED", "0")],
            ..Client::new(&world, agent)
        };
        let reply = client.before(&client.weakening());
        let code = approval_code(refusal(&reply).unwrap());
        assert_eq!(client.before(&client.weakening()), reply);
        assert_eq!(client.status()["pending_approvals"][0]["code"], code);
        assert!(world.run(&["status"]).stdout.contains(&format!("fusebox approve {code}")));

        assert_eq!(world.run(&["approve", code]).code, 0);
        assert_eq!(client.before(&client.weakening()), Value::Null);
        assert_eq!(client.status()["pending_approvals"], json!([]));
        world.run(&["approve", code]).assert_error("nothing is waiting for the code");
        assert_eq!(
            client.records().iter().filter(|record| record["record"] == "approval").count(),
            1
        );
    }
}

#[test]
fn an_approval_covers_one_rule_and_target_in_one_session() {
    let world = World::new();
    let client = Client::new(&world, "codex");
    world.run(&["approve", approval_code(refusal(&client.before(&client.weakening())).unwrap())]);
    world.write("tests/test_other.py", "assert a\n");
    assert!(
        refusal(&client.before(&client.edit("tests/test_other.py", "assert a", "pass"))).is_some()
    );
    let other = Client { session: "s2", ..Client::new(&world, "codex") };
    assert!(refusal(&other.before(&other.weakening())).is_some());
}

#[test]
fn a_yes_at_the_clients_prompt_is_remembered_and_a_no_is_not() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    let mut declined = client.weakening();
    assert!(asks(&client.before(&declined)));
    declined["tool_response"] = "Some new wording for a refusal.".into();
    client.send("PostToolBatch", json!({"tool_calls": [declined]}));

    let accepted = client.weakening();
    assert!(asks(&client.before(&accepted)));
    client.after(&accepted, 0, "");
    assert_eq!(client.before(&client.weakening()), Value::Null);
}
