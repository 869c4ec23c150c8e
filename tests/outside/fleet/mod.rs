//! `fusebox serve`.

mod access;
mod api;
mod hooks;
mod overload;
pub(crate) mod postgres;
pub(crate) mod server;
mod stores;

use serde_json::{Value, json};

pub(crate) const TOKENS: &str = "[agents]\nci = 'token-of-the-agent-ci'\nlaptop = 'token-of-the-laptop'\n[operators]\nops = 'token-of-the-operator'";
pub(crate) const AGENT: &str = "token-of-the-agent-ci";
const OPERATOR: &str = "token-of-the-operator";

fn shell(command: &str) -> Value {
    json!({"kind": "tool-call", "tool": "bash", "input": {"command": command}})
}

/// One command that fails again and again. `strict` halts at the sixth event.
fn runaway(attempts: usize) -> Vec<Value> {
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
