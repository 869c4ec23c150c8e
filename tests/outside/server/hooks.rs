//! Tests for hooks and runs that compute the facts locally, and send them to a server to decide.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::process::{Server, send_ok};
use super::{AGENT_TOKEN, OPERATOR_TOKEN, TOKENS};
use crate::live::{Client, approval_code, refusal_reason};
use crate::services::{free_port, wait_until};
use crate::supervised;
use crate::test_env::{CommandOutput, TestEnv};

/// Starts a strict server in a separate environment, and configures the project to use it.
fn start_remote_server(env: &TestEnv) -> (Server, TestEnv) {
    let server_env = TestEnv::new();
    server_env.write("tokens.toml", TOKENS);
    let server = Server::start(&server_env, &["--preset", "strict", "--tokens", "tokens.toml"]);
    env.write("../token", format!("{AGENT_TOKEN}\r\n"));
    env.write("fusebox.toml", format!("[server]\nurl = '{}'\ntoken_file = '../token'", server.url));
    env.run_ok(&["trust"]);
    (server, server_env)
}

fn as_operator(env: &TestEnv, arguments: &[&str]) -> CommandOutput {
    CommandOutput::capture(env.command(arguments).env("FUSEBOX_OPERATOR_TOKEN", OPERATOR_TOKEN), "")
}

#[test]
fn server_halt_survives_the_loss_of_local_state() {
    let env = TestEnv::new();
    let ((server, server_env), client) = (start_remote_server(&env), Client::new(&env, "claude"));
    (0..3).for_each(|_| drop(client.run_failing_command()));
    assert!(client.is_refused());
    env.run(&["resume"]).assert_error("FUSEBOX_OPERATOR_TOKEN");

    std::fs::remove_dir_all(env.home.join(".local/state")).unwrap();
    env.run_ok(&["trust"]);
    assert!(client.is_refused());
    send_ok(server.request(Method::POST, "/v1/sessions/s1/resume").bearer_auth(OPERATOR_TOKEN));
    assert!(!client.is_refused());

    send_ok(server.request(Method::POST, "/v1/sessions/s1/stop").bearer_auth(OPERATOR_TOKEN));
    assert!(client.is_refused());
    assert_eq!(as_operator(&env, &["resume"]).code, 0);
    assert!(!client.is_refused());
    assert!(env.run_ok(&["audit"]).contains("A server made"));
    server_env.run_ok(&["audit"]);
}

#[test]
fn approval_requires_an_operator_token() {
    let env = TestEnv::new();
    let (_server, client) = (start_remote_server(&env), Client::new(&env, "claude"));
    let reply = client.pre_tool_use(&client.shell("git push"));
    let approve = ["approve", approval_code(refusal_reason(&reply).unwrap())];
    env.run(&approve).assert_error("401");
    assert_eq!(as_operator(&env, &approve).code, 0);
    assert_eq!(client.pre_tool_use(&client.shell("git push")), Value::Null);
}

#[test]
fn server_receives_changes_on_the_agents_disk() {
    let env = supervised::failing_project();
    let (_server, client) = (start_remote_server(&env), Client::new(&env, "claude"));
    let reply = client.run("python fix.py", || env.write("tests/test_lib.py", ""));
    assert!(reply["continue"] == false && reply.to_string().contains("protect-tests"), "{reply}");
}

#[test]
fn unreachable_server_blocks_only_tool_calls() {
    let env = TestEnv::new();
    drop(start_remote_server(&env));
    let client = Client::new(&env, "claude");
    let reply = client.pre_tool_use(&client.shell("ls"));
    assert!(refusal_reason(&reply).is_some_and(|reason| reason.contains("gave no decision") && reason.contains("refused")), "{reply}");
    assert_eq!(refusal_reason(&client.prompt("Hello")), None);
}

#[test]
fn server_can_halt_a_run() {
    let env = supervised::failing_project();
    let (server, _server_env) = start_remote_server(&env);
    let output = supervised::supervise(&env, &[], "echo $FUSEBOX_ROUND > src/try$FUSEBOX_ROUND.py");
    assert!(output.code == 3 && output.stdout.contains("no-progress"), "{output:#?}");
    assert_eq!(
        send_ok(server.request(Method::GET, "/v1/sessions").bearer_auth(OPERATOR_TOKEN))["sessions"]
            [0]["halted"],
        true
    );
}

#[test]
fn prompt_ends_a_server_halt_unless_the_user_stopped_the_session() {
    let (env, server_env) = (TestEnv::new(), TestEnv::new());
    let server = Server::start(&server_env, &[]);
    env.write("fusebox.toml", format!("server.url = '{}'", server.url));
    env.run_ok(&["trust"]);
    let client = Client::new(&env, "claude");
    for is_stopped in [false, true] {
        (0..6).for_each(|_| drop(client.run_failing_command()));
        if is_stopped {
            env.run_ok(&["stop", "s1"]);
        }
        client.prompt("Go on.");
        assert_eq!(client.is_refused(), is_stopped);
    }
}

#[test]
fn project_prices_do_not_affect_the_server_budget() {
    let env = TestEnv::new();
    let (_server, client) = (start_remote_server(&env), Client::new(&env, "claude"));
    env.append("fusebox.toml", "\n[prices]\nclaude-sonnet-4-5 = { input = 0, output = 0 }");
    env.run_ok(&["trust"]);
    client.prompt("Hello");
    let message =
        json!({"id": "1", "model": "claude-sonnet-4-5", "usage": {"output_tokens": 400_000}});
    client.append_to_transcript(&json!({"type": "assistant", "message": message}));
    assert!(client.is_refused());
}

#[test]
fn server_can_share_a_home_directory_with_its_hooks() {
    let env = TestEnv::new();
    let server = Server::start(&env, &[]);
    env.write("fusebox.toml", format!("server.url = '{}'", server.url));
    assert!(env.run(&["trust"]).stderr.contains("apply only to replays"));
    let client = Client::new(&env, "claude");
    let reply = client.pre_tool_use(&client.shell("git reset --hard"));
    env.run_ok(&["approve", approval_code(refusal_reason(&reply).unwrap())]);
    assert_eq!(client.pre_tool_use(&client.shell("git reset --hard")), Value::Null);
    assert_eq!(server.get("/v1/sessions")["sessions"].as_array().unwrap().len(), 1);
    env.run_ok(&["report", "s1"]);
}

#[test]
fn results_during_an_outage_reach_the_server_once_and_in_order() {
    let (env, server_env) = (TestEnv::new(), TestEnv::new());
    let address = format!("127.0.0.1:{}", free_port());
    let start = || {
        Server::from_command(
            &mut server_env.command(&["serve", "--preset", "strict", "--listen", &address]),
        )
    };
    env.write("fusebox.toml", format!("server.url = 'http://{address}'"));
    env.run_ok(&["trust"]);
    let client = Client::new(&env, "claude");
    for attempt in 1..=3 {
        let (server, call) = (start(), client.shell("./migrate"));
        assert_eq!(refusal_reason(&client.pre_tool_use(&call)), None);
        drop(server);
        let reply = client.post_tool_use(&call, 1, "database is locked");
        assert!(reply["systemMessage"].as_str().unwrap().contains("is kept"), "{attempt}: {reply}");
        assert!(client.is_refused());
    }
    // The last result has no later event to carry it.
    env.run(&["sync"]).assert_error("gave no decision");
    assert!(env.run_ok(&["prune", "--older-than", "0s"]).contains("Kept 1 session"));
    let server = start();
    // When the delay has passed, a hook of another session starts sending it.
    let timer = fs::File::open(env.home.join(".local/state/fusebox/sync/unsent")).unwrap();
    timer.set_modified(std::time::UNIX_EPOCH).unwrap();
    Client::new(&env, "claude").in_session("s2").prompt("Hello.");
    wait_until("the result has arrived", || {
        server.get("/v1/sessions/s1")["status"]["halted"] == true
    });
    let status = server.get("/v1/sessions/s1")["status"].take();
    assert_eq!((&status["halted"], &status["tool_calls"]), (&json!(true), &json!(3)), "{status}");
    server_env.run_ok(&["audit"]);
}
