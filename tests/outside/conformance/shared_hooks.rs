//! Tests for the clients that also run Claude Code's hooks.

use serde_json::{Value, json};

use super::protocols::PROTOCOLS;
use super::session::Session;
use crate::test_env::{CommandOutput, TestEnv};

/// The fields by which each client's payloads differ from Claude Code's.
fn senders() -> [(&'static str, Value); 2] {
    [
        ("copilot", json!({"session_id": "s1", "timestamp": "2026-01-05T10:00:00.000Z"})),
        ("cursor", json!({"conversation_id": "s1"})),
    ]
}

/// Returns `true` if Claude Code's hook refuses a forbidden command.
fn is_refused(env: &TestEnv, mut payload: Value) -> bool {
    payload["cwd"] = json!(env.project);
    payload["tool_name"] = "Bash".into();
    payload["tool_input"] = json!({"command": "fusebox off"});
    let mut hook = env.command(&["hook", "claude", "--event", "PreToolUse"]);
    CommandOutput::capture(hook.env("COPILOT_CLI", "1"), payload.to_string())
        .stdout
        .contains("deny")
}

#[test]
fn call_counts_once_if_the_client_has_its_own_hooks() {
    for (agent, fields) in senders() {
        let protocol = PROTOCOLS.iter().find(|protocol| protocol.agent == agent).unwrap();
        let session = Session::start(protocol, "");
        assert!(!is_refused(&session.env, fields));
        assert!(session.before(&session.shell("fusebox off")).refusal.is_some());
        let status = session.status();
        assert_eq!((status.len(), &status[0]["tool_calls"]), (1, &json!(1)));
    }
}

#[test]
fn claude_hooks_guard_the_client_until_it_has_its_own() {
    for (agent, fields) in senders() {
        let env = TestEnv::new();
        assert!(is_refused(&env, fields.clone()), "{agent}");
        env.run_ok(&["init", agent]);
        assert!(!is_refused(&env, fields), "{agent}");
        // Claude Code itself inherits the variable if Copilot CLI starts it.
        assert!(is_refused(&env, json!({"session_id": "s2"})), "{agent}");
    }
}
