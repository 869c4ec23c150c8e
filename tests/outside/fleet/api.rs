//! Limits, metrics, reloading and shutting down.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::server::{Server, outcome};
use super::shell;
use crate::daemon::eventually;
use crate::guests::component;
use crate::shipping::build_bundle;
use crate::world::World;

/// Sends a posting's head, and returns once the server is waiting for the body.
fn begin_posting(server: &Server, length: usize) -> (TcpStream, String) {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let headers = format!(
        "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\nExpect: 100-continue"
    );
    write!(stream, "POST /v1/sessions/s/events HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let first = status(&mut stream);
    (stream, first)
}

fn status(stream: &mut TcpStream) -> String {
    let mut answer = [0; 4096];
    let size = stream.read(&mut answer).unwrap();
    String::from_utf8_lossy(&answer[..size]).split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn bad_input_gets_a_4xx_that_names_the_cause() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    let events = || server.request(Method::POST, "/v1/sessions/s/events");
    for (request, code, cause) in [
        (events().body("{}"), 415, "Content-Type"),
        (events().json(&json!({"event": shell("ls")})), 400, "missing field `id`"),
        (server.posting("s", 1, &json!({"kind": "promt"})), 400, "promt"),
        (server.posting("s", "", &shell("ls")), 400, "1 to 200 bytes"),
        (server.posting("%00", 1, &shell("ls")), 400, "control characters"),
        (server.request(Method::GET, "/v1/sessions?limit=-1"), 400, "limit"),
        (server.request(Method::GET, "/v1/sessions/s"), 404, "no such session"),
        (server.request(Method::GET, "/v2"), 404, "openapi.json"),
    ] {
        let (status, body) = outcome(request);
        let error = serde_json::from_str::<Value>(&body).unwrap()["error"].to_string();
        assert!(status == code && error.contains(cause), "{status} {body}");
    }
}

#[test]
fn bodies_are_limited_in_size_in_sum_and_in_time() {
    let world = World::new();
    let server = Server::start(&world, &[]);
    assert_eq!(begin_posting(&server, (8 << 20) + 1).1, "413");
    let mut stalled: Vec<_> = (0..16).map(|_| begin_posting(&server, 8 << 20).0).collect();
    assert_eq!(begin_posting(&server, 8 << 20).1, "429");
    assert_eq!(server.get("/health")["status"], "ok");
    assert_eq!(status(&mut stalled[0]), "408");
}

#[test]
fn metrics_count_decisions_faults_fuel_and_latency_but_no_retry() {
    let world = World::new();
    world.write("guest.wasm", component("", "unreachable"));
    world.write("fusebox.toml", "policy.guest = { source = 'guest.wasm', on_fault = 'steer' }");
    let server = Server::start(&world, &[]);
    let [first, retry] = [(); 2].map(|()| server.post("s", 1, &shell("git reset --hard")));
    assert_eq!(first, retry);
    let (_, metrics) = outcome(server.request(Method::GET, "/metrics"));
    for line in [
        "fusebox_decisions_total{policy=\"irreversible\",action=\"ask\"} 1\n",
        "fusebox_faults_total{policy=\"guest\",kind=\"trap\"} 1\n",
        "fusebox_fuel_total{policy=\"scope\"} ",
        "fusebox_decision_seconds_count 2\n",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
}

#[test]
fn a_new_bundle_loads_without_a_restart_and_a_bad_one_leaves_the_old() {
    let world = World::new();
    world.write("fusebox.toml", format!("bundles = ['{}']", build_bundle(&world, "1.0.0", "nmap")));
    let (server, mut ids) = (Server::start(&world, &[]), 0..);
    let mut is_banned = |program| {
        server.post(&ids.next().unwrap().to_string(), 1, &shell(program))["action"] == "deny"
    };
    assert!(is_banned("nmap") && !is_banned("telnet"));
    build_bundle(&world, "1.0.0", "telnet");
    server.daemon.signal(Signal::HUP);
    eventually("the new bundle is in force", || is_banned("telnet"));

    world.write("acme-1.0.0.tar", "junk");
    let (status, body) = outcome(server.request(Method::POST, "/v1/reload"));
    assert!(status == 422 && body.contains("acme-1.0.0.tar") && is_banned("telnet"), "{body}");
    world.succeed(&["audit"]);
}

#[test]
fn a_policy_that_reads_the_workspace_is_refused_at_load() {
    crate::workspace::world_with_reader()
        .run(&["serve", "--listen", "127.0.0.1:0"])
        .assert_error("a server has no workspace");
}

#[test]
fn a_shutdown_answers_the_request_that_is_under_way() {
    let world = World::new();
    let (mut server, body) =
        (Server::start(&world, &[]), json!({"id": "1", "event": shell("ls")}).to_string());
    let (mut stream, _) = begin_posting(&server, body.len());
    server.daemon.signal(Signal::TERM);
    eventually("it takes no new connection", || {
        TcpStream::connect(stream.peer_addr().unwrap()).is_err()
    });
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(status(&mut stream), "200");
    assert!(server.daemon.0.wait().unwrap().success());
}

#[test]
fn a_configuration_that_has_vanished_is_not_replaced_by_the_default() {
    let world = World::new();
    world.write("fusebox.toml", "preset = 'strict'");
    let server = Server::start(&world, &[]);
    std::fs::remove_file(world.project.join("fusebox.toml")).unwrap();
    assert_eq!(outcome(server.request(Method::POST, "/v1/reload")).0, 422);
}

#[test]
fn a_shell_call_with_its_command_in_the_wrong_place_does_not_pass() {
    let world = World::new();
    let call = json!({"kind": "tool-call", "tool": "bash", "command": "git push -f"});
    assert_eq!(Server::start(&world, &[]).post("s", 1, &call)["action"], "ask");
}
