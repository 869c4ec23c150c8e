//! Hooks and runs that work out the facts, and let a server decide.

use reqwest::Method;
use serde_json::Value;

use super::server::{Server, accepted};
use super::{AGENT, OPERATOR, TOKENS};
use crate::live::{Client, approval_code, refusal};
use crate::supervised;
use crate::world::{Ran, World, start};

/// A strict server on another machine, which the world's project then names.
fn serve(world: &World) -> (Server, World) {
    let elsewhere = World::new();
    elsewhere.write("tokens.toml", TOKENS);
    let server = Server::start(&elsewhere, &["--preset", "strict", "--tokens", "tokens.toml"]);
    world.write("../token", format!("{AGENT}\r\n"));
    world.write(
        "fusebox.toml",
        format!("[server]\nurl = '{}'\ntoken_file = '../token'", server.url),
    );
    world.succeed(&["trust"]);
    (server, elsewhere)
}

fn as_operator(world: &World, arguments: &[&str]) -> Ran {
    Ran::of(start(world.command(arguments).env("FUSEBOX_OPERATOR_TOKEN", OPERATOR), ""))
}

#[test]
fn a_halt_is_the_servers_and_outlives_the_agents_own_state() {
    let world = World::new();
    let ((server, elsewhere), client) = (serve(&world), Client::new(&world, "claude"));
    (0..3).for_each(|_| drop(client.fail()));
    assert!(client.is_refused());
    world.run(&["resume"]).assert_error("FUSEBOX_OPERATOR_TOKEN");

    std::fs::remove_dir_all(world.home.join(".local/state")).unwrap();
    world.succeed(&["trust"]);
    assert!(client.is_refused());
    accepted(server.request(Method::POST, "/v1/sessions/s1/resume").bearer_auth(OPERATOR));
    assert!(!client.is_refused());

    accepted(server.request(Method::POST, "/v1/sessions/s1/stop").bearer_auth(OPERATOR));
    assert!(client.is_refused());
    assert_eq!(as_operator(&world, &["resume"]).code, 0);
    assert!(!client.is_refused());
    assert!(world.succeed(&["audit"]).contains("A server made"));
    elsewhere.succeed(&["audit"]);
}

#[test]
fn only_an_operator_approves() {
    let world = World::new();
    let (_server, client) = (serve(&world), Client::new(&world, "claude"));
    let reply = client.before(&client.shell("git push"));
    let approve = ["approve", approval_code(refusal(&reply).unwrap())];
    world.run(&approve).assert_error("401");
    assert_eq!(as_operator(&world, &approve).code, 0);
    assert_eq!(client.before(&client.shell("git push")), Value::Null);
}

#[test]
fn the_server_hears_what_changed_on_the_agents_disk() {
    let world = supervised::world();
    let (_server, client) = (serve(&world), Client::new(&world, "claude"));
    let reply = client.run("python fix.py", || world.write("tests/test_lib.py", ""));
    assert!(reply["continue"] == false && reply.to_string().contains("protect-tests"), "{reply}");
}

#[test]
fn an_unreachable_server_denies_a_call_with_the_cause_and_blocks_no_prompt() {
    let world = World::new();
    drop(serve(&world));
    let client = Client::new(&world, "claude");
    let reply = client.before(&client.shell("ls"));
    assert!(refusal(&reply).is_some_and(|reason| reason.contains("gave no decision") && reason.contains("refused")), "{reply}");
    assert_eq!(refusal(&client.prompt("Hello")), None);
}

#[test]
fn a_run_is_halted_by_the_server() {
    let world = supervised::world();
    let (server, _elsewhere) = serve(&world);
    let ran = supervised::run(&world, &[], "echo $FUSEBOX_ROUND > src/try$FUSEBOX_ROUND.py");
    assert!(ran.code == 3 && ran.stdout.contains("no-progress"), "{ran:#?}");
    assert_eq!(
        accepted(server.request(Method::GET, "/v1/sessions").bearer_auth(OPERATOR))["sessions"][0]
            ["halted"],
        true
    );
}

#[test]
fn the_server_lifts_its_own_halt_at_a_prompt_but_not_a_persons_stop() {
    let (world, elsewhere) = (World::new(), World::new());
    let server = Server::start(&elsewhere, &[]);
    world.write("fusebox.toml", format!("server.url = '{}'", server.url));
    world.succeed(&["trust"]);
    let client = Client::new(&world, "claude");
    for is_stopped in [false, true] {
        (0..6).for_each(|_| drop(client.fail()));
        if is_stopped {
            world.succeed(&["stop", "s1"]);
        }
        client.prompt("Go on.");
        assert_eq!(client.is_refused(), is_stopped);
    }
}

#[test]
fn a_projects_prices_do_not_reach_the_servers_budget() {
    let world = World::new();
    let (_server, client) = (serve(&world), Client::new(&world, "claude"));
    world.append("fusebox.toml", "\n[prices]\nclaude-sonnet-4-5 = { input = 0, output = 0 }");
    world.succeed(&["trust"]);
    client.prompt("Hello");
    let message = serde_json::json!({"id": "1", "model": "claude-sonnet-4-5", "usage": {"output_tokens": 400_000}});
    client.append(&serde_json::json!({"type": "assistant", "message": message}));
    assert!(client.is_refused());
}

#[test]
fn a_server_and_its_hooks_can_share_one_home() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    world.write("fusebox.toml", format!("server.url = '{}'", server.url));
    assert!(world.run(&["trust"]).stderr.contains("apply only to replays"));
    let client = Client::new(&world, "claude");
    let reply = client.before(&client.shell("git reset --hard"));
    world.succeed(&["approve", approval_code(refusal(&reply).unwrap())]);
    assert_eq!(client.before(&client.shell("git reset --hard")), Value::Null);
    assert_eq!(server.get("/v1/sessions")["sessions"].as_array().unwrap().len(), 1);
    world.succeed(&["report", "s1"]);
}
