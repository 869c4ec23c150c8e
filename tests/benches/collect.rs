//! Measures how many uploaded decisions a server stores in a second.

use std::thread;

use reqwest::Method;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::measure::Timings;
use crate::postgres::Postgres;
use crate::server_process::{Server, send_ok};
use crate::test_env::{MACHINE_FILE, TestEnv};

const CLIENTS: usize = 8;
const CALLS: usize = 160;
const TEAMS: &str =
    "labels.team = 'web'\n[policy.budget]\nmax_usd_per_day = 1000\nshared_by = 'label:team'";
/// The records of an upload, and the number of machines. The first is a minute of one busy agent.
const SHAPES: [(usize, usize); 2] = [(20, 48), (500, 200)];

/// Returns the records of a real session, in which each call also reports what it cost.
fn record_session() -> Vec<String> {
    let mut agent = Agent::with_file_count(10);
    agent.env.write(MACHINE_FILE, TEAMS);
    for call in 0..CALLS {
        agent.call(&format!("cargo test case_{call}"), &mut Default::default());
    }
    let journal = agent.env.journal();
    let mut query =
        journal.prepare("SELECT body FROM records WHERE session != 0 ORDER BY id").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Returns the body of each upload of the session.
fn uploads(records: &[String], size: usize, journal: usize) -> Vec<String> {
    let upload = |(index, records): (usize, &[String])| {
        let records: Vec<&RawValue> =
            records.iter().map(|body| serde_json::from_str(body).unwrap()).collect();
        let head = json!({"journal": format!("{size}{journal:04}"), "status": {}, "after": index, "last": index + 1});
        let (head, records) = (head.to_string(), serde_json::to_string(&records).unwrap());
        let chain = format!(r#"{{"session":{{"agent":"claude","name":"0"}},"records":{records}}}"#);
        format!(r#"{},"chains":[{chain}]}}"#, head.strip_suffix('}').unwrap())
    };
    records.chunks(size).enumerate().map(upload).collect()
}

fn send_all(server: &Server, machines: &[(String, Vec<String>)]) {
    let client = |group: &[(String, Vec<String>)]| {
        for index in 0..group[0].1.len() {
            for (token, bodies) in group {
                let request = server.request(Method::POST, "/v1/uploads").bearer_auth(token);
                let reply = send_ok(
                    request.header("Content-Type", "application/json").body(bodies[index].clone()),
                );
                assert_eq!(reply["position"], index + 1);
            }
        }
    };
    thread::scope(|scope| {
        machines
            .chunks(machines.len() / CLIENTS)
            .for_each(|group| drop(scope.spawn(move || client(group))))
    });
}

pub(crate) fn measure() {
    let (records, postgres, administrator) =
        (record_session(), Postgres::start(), "token-of-the-administrator");
    let decisions = records.iter().filter(|body| body.contains(r#""record":"decision""#)).count();
    println!("{decisions} decisions for {CALLS} calls, in {} bytes", records.concat().len());
    println!("{:12} {:>8} {:>12} {:>10}", "", "records", "decisions/s", "uploads/s");
    for (name, database) in [("SQLite", String::new()), ("PostgreSQL", postgres.url())] {
        let env = TestEnv::new();
        env.write("tokens.toml", format!("administrators.a = '{administrator}'"));
        let server = Server::start(&env, &["--tokens", "tokens.toml", "--database", &database]);
        for (size, count) in SHAPES {
            let machine = |number| {
                let enroll = server
                    .request(Method::POST, "/v1/machines")
                    .json(&json!({"name": format!("m{size}-{number}")}));
                let reply: Value = send_ok(enroll.bearer_auth(administrator));
                (reply["token"].as_str().unwrap().to_owned(), uploads(&records, size, number))
            };
            let (machines, mut time) =
                ((0..count).map(machine).collect::<Vec<_>>(), Timings::default());
            time.time(|| send_all(&server, &machines));
            let rate = |each: usize| (each * count) as f64 / time.0[0] * 1000.0;
            println!(
                "{name:12} {size:8} {:12.0} {:10.0}",
                rate(decisions),
                rate(machines[0].1.len())
            );
        }
        let machines = send_ok(
            server.request(Method::GET, "/v1/machines?limit=1000").bearer_auth(administrator),
        );
        assert!(
            machines["machines"]
                .as_array()
                .unwrap()
                .iter()
                .all(|machine| machine["flags"] == json!([]))
        );
    }
    let size: i64 = postgres
        .client()
        .query_one("SELECT pg_total_relation_size('records')", &[])
        .unwrap()
        .get(0);
    let stored = decisions * SHAPES.iter().map(|(_, count)| count).sum::<usize>();
    println!("PostgreSQL stores {:.0} bytes for each decision", size as f64 / stored as f64);
}
