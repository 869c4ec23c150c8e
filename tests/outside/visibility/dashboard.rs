use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{configure, log, spend};
use crate::live::{Client, refusal_reason};
use crate::server::process::{Dashboard, Server, send_request};
use crate::server::{AGENT_TOKEN, OPERATOR_TOKEN, TOKENS};
use crate::test_env::TestEnv;

const SESSION: &str = "session?agent=codex&name=s1";

fn ask(client: &Client, dashboard: &Dashboard) -> Value {
    client.pre_tool_use(&client.shell("npm publish"));
    dashboard.get("overview")["waiting"][0]["questions"][0]["code"].clone()
}

#[test]
fn only_the_page_with_the_secret_can_act() {
    let env = TestEnv::new();
    let (dashboard, client) = (Dashboard::local(&env), Client::new(&env, "codex"));
    let approve = json!({"action": "approve", "code": ask(&client, &dashboard)});
    let post = |token: &str| dashboard.request(Method::POST, SESSION, token).json(&approve);
    let read = |token: &str| dashboard.request(Method::GET, "overview", token);
    let (key, secret) = (&dashboard.key, &dashboard.secret);
    for request in [
        read(""),
        read(key).header("Host", "rebound.example"),
        post(key),
        post(&format!("{secret}0")),
        post(secret).header("Origin", "http://localhost:3000"),
        post(secret).header("Sec-Fetch-Site", "same-site"),
    ] {
        assert_eq!(send_request(request).0, 403);
    }
    let preflight = dashboard.request(Method::OPTIONS, SESSION, "").send().unwrap();
    assert!(!preflight.headers().contains_key("access-control-allow-origin"));
    assert!(!send_request(dashboard.server.request(Method::GET, "/")).1.contains(key));
    assert!(dashboard.server.url.starts_with("http://127.0.0.1:"));

    assert_eq!(send_request(post(secret)).0, 200);
    client.run("npm publish", || ());
    assert_eq!(send_request(post(secret)).0, 409);
    for file in
        WalkDir::new(&env.home).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(secret));
    }
}

#[test]
fn refused_call_is_denied_until_the_next_prompt() {
    let env = TestEnv::new();
    let (dashboard, client) = (Dashboard::local(&env), Client::new(&env, "codex"));
    dashboard.act(SESSION, &json!({"action": "refuse", "code": ask(&client, &dashboard)}));
    let retry = client.pre_tool_use(&client.shell("npm publish"));
    assert!(refusal_reason(&retry).unwrap().contains("The user has refused this"));
    assert_eq!(dashboard.get("overview")["waiting"], json!([]));

    client.prompt("Try again.");
    assert!(ask(&client, &dashboard).is_string());
    assert_eq!(
        log(&env, &[]),
        ["ask", "refuse", "deny", "ask"].map(|action| format!("s1 {action} publish"))
    );
    env.run_ok(&["audit"]);
}

#[test]
fn overview_follows_a_session_and_its_budgets() {
    let env = TestEnv::new();
    let offset = 12 - jiff::Timestamp::now().as_second() / 3600 % 24;
    configure(&env, &format!("[policy.budget]\nmax_usd_per_day = 9\nutc_offset_hours = {offset}"));
    let (dashboard, client) = (Dashboard::local(&env), Client::new(&env, "claude"));
    let counts = || {
        let overview = dashboard.get("overview");
        ["running", "halted", "sessions"].map(|list| overview[list].as_array().unwrap().len())
    };
    assert_eq!(counts(), [0, 0, 0]);
    client.prompt("Go.");
    spend(&client, "claude-opus-4-7", 100_000, &jiff::Timestamp::now().to_string());
    assert_eq!(counts(), [1, 0, 1]);
    let budget = &dashboard.get("overview")["budgets"][0];
    assert_eq!([&budget["spent_usd"], &budget["max_usd"]], [0.5, 9.0]);
    client.finish();
    assert_eq!(counts(), [0, 0, 1]);
    dashboard.act("session?agent=claude&name=s1", &json!({"action": "stop"}));
    assert!(counts() == [0, 1, 1] && client.is_refused());
}

#[test]
fn undo_is_refused_if_the_files_differ_from_its_preview() {
    let env = TestEnv::new();
    env.write("notes.md", "mine\n");
    let (dashboard, client) = (Dashboard::local(&env), Client::new(&env, "codex"));
    client.prompt("Tidy up.");
    client.run("./tidy", || env.write("notes.md", "lost\n"));
    let checkpoints = &dashboard.get(SESSION)["details"]["checkpoints"];
    let checkpoint = &checkpoints.as_array().unwrap().last().unwrap()["id"];
    let undo = || {
        let preview =
            dashboard.act(SESSION, &json!({"action": "plan-undo", "checkpoint": checkpoint}));
        assert!(preview["diff"].as_str().unwrap().contains("-mine\n+lost"));
        json!({"action": "undo", "checkpoint": checkpoint, "plan": preview["plan"]})
    };
    let stale = undo();
    client.run("./generate", || env.write("new.txt", ""));
    let (status, body) =
        send_request(dashboard.request(Method::POST, SESSION, &dashboard.secret).json(&stale));
    assert!(status == 409 && body.contains("have changed"), "{body}");
    dashboard.act(SESSION, &undo());
    assert_eq!(env.read("notes.md"), b"mine\n");
}

#[test]
fn server_offers_only_its_own_sessions_and_only_to_operators() {
    let env = TestEnv::new();
    env.write("tokens.toml", TOKENS);
    Client::new(&env, "codex").prompt("Private.");
    let dashboard =
        Dashboard::of(Server::start(&env, &["--tokens", "tokens.toml"]), OPERATOR_TOKEN);
    let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "npm publish"}});
    send_request(dashboard.server.event_request("a", 1, &call).bearer_auth(AGENT_TOKEN));

    assert_eq!(send_request(dashboard.request(Method::GET, "overview", AGENT_TOKEN)).0, 403);
    assert_eq!(send_request(dashboard.request(Method::GET, SESSION, OPERATOR_TOKEN)).0, 404);
    let overview = dashboard.get("overview");
    assert!(overview["stats"]["sessions"] == 1 && !overview.to_string().contains("Private"));
    let undo = json!({"action": "plan-undo", "checkpoint": "1"});
    let request = dashboard.request(Method::POST, "session?agent=api&name=a", OPERATOR_TOKEN);
    assert!(send_request(request.json(&undo)).1.contains("run `fusebox undo` there"));
}

#[test]
fn approval_in_both_the_dashboard_and_the_client_is_for_one_use() {
    let env = TestEnv::new();
    let (dashboard, client) = (Dashboard::local(&env), Client::new(&env, "claude"));
    let call = client.shell("npm publish");
    client.pre_tool_use(&call);
    let code = &dashboard.get("overview")["waiting"][0]["questions"][0]["code"];
    dashboard.act("session?agent=claude&name=s1", &json!({"action": "approve", "code": code}));
    client.post_tool_use(&call, 0, "");
    assert!(ask(&client, &dashboard).is_string());
    env.run_ok(&["audit"]);
}

#[test]
fn stop_of_a_whole_project_is_shown_and_logged() {
    let env = TestEnv::new();
    let dashboard = Dashboard::local(&env);
    Client::new(&env, "codex").prompt("Go.");
    env.run_ok(&["stop"]);
    let overview = dashboard.get("overview");
    assert!(
        overview["running"] == json!([]) && overview["halted"][0]["is_project_stopped"] == true
    );
    env.run_ok(&["resume"]);
    assert_eq!(log(&env, &[]), ["- stop -", "- resume -"]);
}
