//! What reaches beyond one session: the context, the ledger, declared rules and Rego.

mod context;
mod ledger;
mod rego;
mod rules;

use serde_json::json;

use crate::live::{Client, refusal_reason};
use crate::test_env::TestEnv;

const DENY: &str = "action = 'deny'\nmessage = 'not here'\nremedy = 'Ask first.'\n";

fn project(configuration: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("src/lib.py", "x = 1\n");
    env.commit_all();
    env.git("branch -M main");
    configure(&env, configuration);
    env
}

fn configure(env: &TestEnv, configuration: &str) {
    env.write("fusebox.toml", configuration);
    env.run_ok(&["trust"]);
}

/// Starts the session with this number.
fn session(env: &TestEnv, number: usize, is_attended: bool) -> Client<'_> {
    let variables = vec![("CLAUDE_CODE_SESSION_ATTENDED", if is_attended { "1" } else { "0" })];
    let client =
        Client { variables, ..Client::new(env, "claude") }.in_session(format!("s{number}-").leak());
    client.send("SessionStart", json!({"source": "startup"}));
    client
}

fn spend(client: &Client, dollars: u64) {
    let usage = json!({"input_tokens": 200_000 * dollars});
    let message = json!({"id": client.call("", json!({}))["tool_use_id"], "model": "claude-opus-4-7", "usage": usage});
    let time = jiff::Timestamp::now();
    client
        .append_to_transcript(&json!({"type": "assistant", "timestamp": time, "message": message}));
}

fn refusal(client: &Client, command: &str) -> Option<String> {
    refusal_reason(&client.pre_tool_use(&client.shell(command))).map(str::to_owned)
}
