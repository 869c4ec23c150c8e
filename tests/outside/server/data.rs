//! Tokens and events that the server tests share.

use serde_json::{Value, json};

pub(crate) const TOKENS: &str = "[agents]\nci = 'token-of-the-agent-ci'\nlaptop = 'token-of-the-laptop'\n\
    [auditors]\naudit = 'token-of-the-auditor'\n[approvers]\nlead = 'token-of-the-approver'\n\
    [operators]\nops = 'token-of-the-operator'\n";
pub(crate) const AUDITOR_TOKEN: &str = "token-of-the-auditor";
pub(crate) const APPROVER_TOKEN: &str = "token-of-the-approver";
pub(crate) const AGENT_TOKEN: &str = "token-of-the-agent-ci";
pub(crate) const OPERATOR_TOKEN: &str = "token-of-the-operator";

pub(super) fn shell(command: &str) -> Value {
    json!({"kind": "tool-call", "tool": "bash", "input": {"command": command}})
}

/// Returns the events of a command that keeps failing. `strict` halts at the sixth event.
pub(super) fn runaway(attempts: usize) -> Vec<Value> {
    let attempt = |id: usize| {
        let mut call = shell("./migrate");
        call["id"] = id.to_string().into();
        [
            call,
            json!({"kind": "tool-result", "id": id.to_string(), "outcome": "failed", "output": "locked"}),
        ]
    };
    (0..attempts).flat_map(attempt).collect()
}
