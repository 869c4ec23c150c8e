//! Tests for the server's limits, metrics, reloading and shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::process::{Server, send_request};
use super::shell;
use crate::distribution::build_bundle;
use crate::guests::component;
use crate::services::wait_until;
use crate::test_env::TestEnv;

/// Sends the headers of an event request. Returns the connection and the first status code, which
/// is 100 if the server is waiting for the body.
fn begin_request(server: &Server, length: usize) -> (TcpStream, String) {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let headers = format!(
        "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\nExpect: 100-continue"
    );
    write!(stream, "POST /v1/sessions/s/events HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let first = status(&mut stream);
    (stream, first)
}

fn status(stream: &mut TcpStream) -> String {
    let mut response = [0; 4096];
    let size = stream.read(&mut response).unwrap();
    String::from_utf8_lossy(&response[..size]).split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn invalid_request_gets_a_4xx_that_names_the_cause() {
    let env = TestEnv::new();
    let server = Server::start(&env, &[]);
    let events = || server.request(Method::POST, "/v1/sessions/s/events");
    for (request, code, cause) in [
        (events().body("{}"), 415, "Content-Type"),
        (events().json(&json!({"event": shell("ls")})), 400, "missing field `id`"),
        (server.event_request("s", 1, &json!({"kind": "promt"})), 400, "promt"),
        (server.event_request("s", "", &shell("ls")), 400, "1 to 200 bytes"),
        (server.event_request("%00", 1, &shell("ls")), 400, "control characters"),
        (server.request(Method::GET, "/v1/sessions?limit=-1"), 400, "limit"),
        (server.request(Method::GET, "/v1/sessions/s"), 404, "no such session"),
        (server.request(Method::GET, "/v2"), 404, "openapi.json"),
    ] {
        let (status, body) = send_request(request);
        let error = serde_json::from_str::<Value>(&body).unwrap()["error"].to_string();
        assert!(status == code && error.contains(cause), "{status} {body}");
    }
}

#[test]
fn request_body_beyond_a_limit_is_rejected() {
    let env = TestEnv::new();
    let server = Server::start(&env, &[]);
    assert_eq!(begin_request(&server, (8 << 20) + 1).1, "413");
    let mut stalled: Vec<_> = (0..16).map(|_| begin_request(&server, 8 << 20).0).collect();
    assert_eq!(begin_request(&server, 8 << 20).1, "429");
    assert_eq!(server.get("/health")["status"], "ok");
    assert_eq!(status(&mut stalled[0]), "408");
}

#[test]
fn metrics_count_a_retried_decision_once() {
    let env = TestEnv::new();
    env.write("guest.wasm", component("", "unreachable"));
    env.write("fusebox.toml", "policy.guest = { source = 'guest.wasm', on_fault = 'steer' }");
    let server = Server::start(&env, &[]);
    let [first, retry] = [(); 2].map(|()| server.post("s", 1, &shell("git reset --hard")));
    assert_eq!(first, retry);
    let (_, metrics) = send_request(server.request(Method::GET, "/metrics"));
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
fn reload_replaces_the_bundle_only_if_it_is_valid() {
    let env = TestEnv::new();
    env.write("fusebox.toml", format!("bundles = ['{}']", build_bundle(&env, "1.0.0", "nmap")));
    let (server, mut ids) = (Server::start(&env, &[]), 0..);
    let mut is_banned = |program| {
        server.post(&ids.next().unwrap().to_string(), 1, &shell(program))["action"] == "deny"
    };
    assert!(is_banned("nmap") && !is_banned("telnet"));
    build_bundle(&env, "1.0.0", "telnet");
    server.service.signal(Signal::HUP);
    wait_until("the new bundle is in force", || is_banned("telnet"));

    env.write("acme-1.0.0.tar", "junk");
    let (status, body) = send_request(server.request(Method::POST, "/v1/reload"));
    assert!(status == 422 && body.contains("acme-1.0.0.tar") && is_banned("telnet"), "{body}");
    env.run_ok(&["audit"]);
}

#[test]
fn policy_that_reads_the_workspace_is_refused_at_load() {
    crate::sandbox::project_with_reader()
        .run(&["serve", "--listen", "127.0.0.1:0"])
        .assert_error("a server has no workspace");
}

#[test]
fn shutdown_completes_a_request_in_progress() {
    let env = TestEnv::new();
    let (mut server, body) =
        (Server::start(&env, &[]), json!({"id": "1", "event": shell("ls")}).to_string());
    let (mut stream, _) = begin_request(&server, body.len());
    server.service.signal(Signal::TERM);
    wait_until("it takes no new connection", || {
        TcpStream::connect(stream.peer_addr().unwrap()).is_err()
    });
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(status(&mut stream), "200");
    assert!(server.service.0.wait().unwrap().success());
}

#[test]
fn reload_fails_when_the_configuration_is_missing() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "preset = 'strict'");
    let server = Server::start(&env, &[]);
    std::fs::remove_file(env.project.join("fusebox.toml")).unwrap();
    assert_eq!(send_request(server.request(Method::POST, "/v1/reload")).0, 422);
}

#[test]
fn shell_call_with_a_misplaced_command_needs_approval() {
    let env = TestEnv::new();
    let call = json!({"kind": "tool-call", "tool": "bash", "command": "git push -f"});
    assert_eq!(Server::start(&env, &[]).post("s", 1, &call)["action"], "ask");
}
