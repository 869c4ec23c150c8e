//! Tests for `log`, `stats`, the dashboard's routes, desktop notifications and progress.

#[cfg(feature = "server")]
mod dashboard;
mod log;
mod notifications;
mod progress;
mod stats;

use serde_json::{Value, json};

use crate::live::Client;
use crate::test_env::TestEnv;

/// Proposes a call that the client asks about, and plays the user's answer.
fn answer(client: &Client, call: &Value, approves: bool) {
    assert_eq!(client.pre_tool_use(call)["hookSpecificOutput"]["permissionDecision"], "ask");
    if approves {
        client.post_tool_use(call, 0, "");
    } else {
        let mut call = call.clone();
        call["tool_response"] = "No, thanks.".into();
        client.send("PostToolBatch", json!({"tool_calls": [call]}));
    }
}

fn spend(client: &Client, model: &str, tokens: u64, time: &str) {
    let message =
        json!({"id": format!("{model} {time}"), "model": model, "usage": {"input_tokens": tokens}});
    client
        .append_to_transcript(&json!({"type": "assistant", "timestamp": time, "message": message}));
    client.send("PostToolBatch", json!({}));
}

fn configure(env: &TestEnv, configuration: &str) {
    env.write("fusebox.toml", configuration);
    env.run_ok(&["trust"]);
}

fn log(env: &TestEnv, options: &[&str]) -> Vec<String> {
    let output = env.run(&[&["log", "--json"], options].concat());
    assert_eq!(output.code, 0, "{output:#?}");
    let text = |entry: &Value, key: &str| entry[key].as_str().unwrap_or("-").to_owned();
    let line = |entry: &Value| ["session", "action", "rule"].map(|key| text(entry, key)).join(" ");
    output.json_lines().iter().map(line).collect()
}
