//! Measures 1,000 interleaved sessions on each database, and compares them with OPA's server.

use std::{fs, thread};

use reqwest::blocking::RequestBuilder;
use serde_json::json;

use crate::measure::Timings;
use crate::postgres::Postgres;
use crate::rules::{self, HARMFUL, HARMLESS};
use crate::server_process::{Server, http_client, send_ok};
use crate::services::{Service, find_program, free_port};
use crate::test_env::TestEnv;

const SESSIONS: usize = 1000;
const CLIENTS: usize = 8;
const ROUNDS: usize = 5;
const EVENTS_PER_ROUND: usize = 4;

/// Builds the request for one event from the session's number, the event's number and a command.
type RequestFactory<'a> = Box<dyn Fn(usize, usize, &str) -> RequestBuilder + Sync + 'a>;

fn request_factory(server: &Server) -> RequestFactory<'_> {
    Box::new(|session, number, command| {
        let id = (number / 2).to_string();
        let event = match number % 2 {
            0 => {
                json!({"kind": "tool-call", "id": id, "tool": "bash", "input": {"command": command}})
            }
            _ => {
                json!({"kind": "tool-result", "id": id, "outcome": "succeeded", "output": format!("test_{id} ... ok")})
            }
        };
        server.event_request(&session.to_string(), number, &event)
    })
}

fn run_round(post: &RequestFactory, round: usize) -> Vec<f64> {
    let client = |first: usize| {
        let mut times = Timings::default();
        for number in (round * EVENTS_PER_ROUND..).take(EVENTS_PER_ROUND) {
            for session in (first..SESSIONS).step_by(CLIENTS) {
                assert!(
                    times.time(|| send_ok(post(session, number, HARMLESS)))["action"].is_null()
                );
            }
        }
        times.0
    };
    thread::scope(|scope| {
        let clients: Vec<_> =
            (0..CLIENTS).map(|first| scope.spawn(move || client(first))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

fn peak_mebibytes(service: &Service) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", service.0.id())).unwrap();
    status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>()
        .unwrap()
        >> 10
}

pub(crate) fn measure() {
    let (env, postgres, port, client) =
        (TestEnv::new(), Postgres::start(), free_port(), http_client());
    env.run_ok(&["policy", "compile"]);
    let servers = [Server::start(&env, &[]), Server::start(&env, &["--database", &postgres.url()])];
    let options = [
        "run",
        "--server",
        "--skip-version-check",
        "--log-level=error",
        &format!("--addr=127.0.0.1:{port}"),
    ];
    let opa = Service::start(
        env.program(find_program("opa")).args(options).arg(rules::file("rules.rego")),
        port,
    );
    let ask_opa: RequestFactory = Box::new(|_, _, command| {
        let input = json!({"input": {"tool_name": "Bash", "tool_input": {"command": command}}});
        client.post(format!("http://127.0.0.1:{port}/v1/data/hook/decision")).json(&input)
    });
    let mut targets = [
        ("fusebox on SQLite", request_factory(&servers[0]), &servers[0].service),
        ("fusebox on PostgreSQL", request_factory(&servers[1]), &servers[1].service),
        ("opa run --server", ask_opa, &opa),
    ]
    .map(|target| (target, Timings::default(), Timings::default()));

    for ((_, post, _), ..) in &targets {
        assert!(send_ok(post(SESSIONS, 0, HARMFUL[2])).to_string().contains("reset"));
    }
    for round in 0..ROUNDS {
        for ((_, post, _), latencies, rounds) in &mut targets {
            latencies.0.extend(rounds.time(|| run_round(post, round)));
        }
    }
    println!("{:24} {:>12} {:>8} {:>8} {:>9}", "", "decisions/s", "p50 ms", "p99 ms", "peak MiB");
    for ((name, _, service), latencies, rounds) in &targets {
        let rate = latencies.0.len() as f64 / rounds.0.iter().sum::<f64>() * 1000.0;
        let [median, tail] = [50, 99].map(|percent| latencies.percentile(percent));
        println!("{name:24} {rate:12.0} {median:8.2} {tail:8.2} {:9}", peak_mebibytes(service));
    }
}
