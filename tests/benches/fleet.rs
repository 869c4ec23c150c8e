//! 1,000 interleaved sessions on each store, beside OPA's server.

use std::{fs, thread};

use reqwest::blocking::RequestBuilder;
use serde_json::json;

use crate::daemon::{Daemon, free_port, installed};
use crate::measure::Times;
use crate::postgres::Postgres;
use crate::rules::{self, HARMFUL, HARMLESS};
use crate::server::{Server, accepted, http_client};
use crate::world::World;

const SESSIONS: usize = 1000;
const CLIENTS: usize = 8;
const ROUNDS: usize = 5;
const EVENTS_IN_A_ROUND: usize = 4;

/// Makes the request for a session's nth event, about a command.
type Poster<'a> = Box<dyn Fn(usize, usize, &str) -> RequestBuilder + Sync + 'a>;

fn post_to(server: &Server) -> Poster<'_> {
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
        server.posting(&session.to_string(), number, &event)
    })
}

fn one_round(post: &Poster, round: usize) -> Vec<f64> {
    let client = |first: usize| {
        let mut times = Times::default();
        for number in (round * EVENTS_IN_A_ROUND..).take(EVENTS_IN_A_ROUND) {
            for session in (first..SESSIONS).step_by(CLIENTS) {
                assert!(
                    times.time(|| accepted(post(session, number, HARMLESS)))["action"].is_null()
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

fn peak_mebibytes(daemon: &Daemon) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.0.id())).unwrap();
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
    let (world, postgres, port, client) =
        (World::new(), Postgres::start(), free_port(), http_client());
    world.succeed(&["policy", "compile"]);
    let servers =
        [Server::start(&world, &[]), Server::start(&world, &["--database", &postgres.url()])];
    let options = [
        "run",
        "--server",
        "--skip-version-check",
        "--log-level=error",
        &format!("--addr=127.0.0.1:{port}"),
    ];
    let opa = Daemon::start(
        world.program(installed("opa")).args(options).arg(rules::file("rules.rego")),
        port,
    );
    let ask_opa: Poster = Box::new(|_, _, command| {
        let input = json!({"input": {"tool_name": "Bash", "tool_input": {"command": command}}});
        client.post(format!("http://127.0.0.1:{port}/v1/data/hook/decision")).json(&input)
    });
    let mut contenders = [
        ("fusebox on SQLite", post_to(&servers[0]), &servers[0].daemon),
        ("fusebox on PostgreSQL", post_to(&servers[1]), &servers[1].daemon),
        ("opa run --server", ask_opa, &opa),
    ]
    .map(|contender| (contender, Times::default(), Times::default()));

    for ((_, post, _), ..) in &contenders {
        assert!(accepted(post(SESSIONS, 0, HARMFUL[1])).to_string().contains("reset"));
    }
    for round in 0..ROUNDS {
        for ((_, post, _), latencies, rounds) in &mut contenders {
            latencies.0.extend(rounds.time(|| one_round(post, round)));
        }
    }
    println!("{:24} {:>12} {:>8} {:>8} {:>9}", "", "decisions/s", "p50 ms", "p99 ms", "peak MiB");
    for ((name, _, daemon), latencies, rounds) in &contenders {
        let rate = latencies.0.len() as f64 / rounds.0.iter().sum::<f64>() * 1000.0;
        let [median, tail] = [50, 99].map(|share| latencies.percentile(share));
        println!("{name:24} {rate:12.0} {median:8.2} {tail:8.2} {:9}", peak_mebibytes(daemon));
    }
}
