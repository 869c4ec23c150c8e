//! Tests of the server's journal that run on both SQLite and PostgreSQL.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::postgres::Postgres;
use super::process::{Dashboard, Server, send_request};
use super::{runaway, shell};
use crate::services::{wait_until, write_certificate};
use crate::test_env::{CommandOutput, TestEnv};

struct Store {
    env: TestEnv,
    postgres: Option<Postgres>,
}

impl Store {
    fn database_flag(&self) -> String {
        format!("--database={}", self.postgres.as_ref().map(Postgres::url).unwrap_or_default())
    }

    fn replica(&self) -> Server {
        Server::start(&self.env, &["--preset", "strict", "--workers", "4", &self.database_flag()])
    }

    fn audit(&self) -> Value {
        self.env.run(&["audit", "--json", &self.database_flag()]).json()
    }
}

macro_rules! on_each_store {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {$(
            #[test]
            fn $test() {
                super::$test(&super::Store { env: super::TestEnv::new(), postgres: None });
            }
        )*}
        mod on_postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL; use tests/peers.sh"]
            fn $test() {
                super::$test(&super::Store { env: super::TestEnv::new(), postgres: Some(super::Postgres::start()) });
            }
        )*}
    };
}

on_each_store!(
    alternating_replicas_decide_like_a_single_session,
    concurrent_retries_are_counted_once,
    acknowledged_events_survive_a_killed_replica,
    operator_actions_apply_on_every_replica,
    special_characters_are_stored_unchanged,
    audit_detects_an_edited_record,
    log_totals_and_dashboard_cover_every_replica,
    session_list_honors_limit_and_offset,
    audit_passes_after_sessions_are_pruned,
    team_budget_adds_up_32_sessions_on_two_replicas,
);

fn tool_call_count(server: &Server, session: &str) -> usize {
    serde_json::from_value(
        server.get(&format!("/v1/sessions/{session}"))["status"]["tool_calls"].take(),
    )
    .unwrap()
}

fn numbered_call(number: usize) -> Value {
    shell(&format!("cat {number}.txt"))
}

fn alternating_replicas_decide_like_a_single_session(store: &Store) {
    let replicas = [store.replica(), store.replica()];
    let guard = fusebox::Guard::with_cache(
        fusebox::Config::preset(fusebox::Preset::Strict).unwrap(),
        store.env.home.join(".cache/fusebox"),
    )
    .unwrap();
    let (mut reference, mut last) = (guard.session(), Value::Null);
    for (id, event) in runaway(4).into_iter().enumerate() {
        last = replicas[id % 2].post("s", id, &event);
        assert_eq!(
            last["findings"],
            json!(reference.observe(serde_json::from_value(event).unwrap()).findings())
        );
    }
    assert_eq!(last["action"], "halt");
    assert_eq!(store.audit()["sessions"], 1);
}

fn concurrent_retries_are_counted_once(store: &Store) {
    let replicas = [store.replica(), store.replica()];
    thread::scope(|scope| {
        for replica in replicas.iter().chain(&replicas) {
            scope.spawn(|| (0..20).for_each(|id| drop(replica.post("s", id, &numbered_call(id)))));
        }
    });
    assert_eq!(tool_call_count(&replicas[0], "s"), 20);
    assert_eq!(send_request(replicas[1].event_request("s", 0, &numbered_call(1))).0, 409);
    assert_eq!(store.audit()["sessions"], 1);
}

/// Posts events until `disrupt` makes a request fail. Returns how many were acknowledged.
fn post_until_failure(server: &Server, disrupt: impl FnOnce()) -> usize {
    let acknowledged = AtomicUsize::new(0);
    let is_accepted = |id| {
        server
            .event_request("s", id, &numbered_call(id))
            .send()
            .is_ok_and(|response| response.status() == 200)
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..1000)
                .take_while(|&id| is_accepted(id))
                .for_each(|id| acknowledged.store(id + 1, Ordering::Relaxed))
        });
        wait_until("ten events were acknowledged", || acknowledged.load(Ordering::Relaxed) >= 10);
        disrupt();
    });
    acknowledged.into_inner()
}

fn assert_nothing_is_lost(server: &Server, acknowledged: usize) {
    assert!((acknowledged..=acknowledged + 1).contains(&tool_call_count(server, "s")));
    server.post("s", acknowledged, &numbered_call(acknowledged));
    assert_eq!(tool_call_count(server, "s"), acknowledged + 1);
}

fn acknowledged_events_survive_a_killed_replica(store: &Store) {
    let (killed, survivor) = (store.replica(), store.replica());
    assert_nothing_is_lost(
        &survivor,
        post_until_failure(&killed, || killed.service.signal(Signal::KILL)),
    );
    assert_eq!(store.audit()["sessions"], 1);
}

#[test]
#[ignore = "needs PostgreSQL; use tests/peers.sh"]
fn acknowledged_events_survive_a_database_crash() {
    let mut store = Store { env: TestEnv::new(), postgres: Some(Postgres::start()) };
    let replica = store.replica();
    let postgres = store.postgres.as_mut().unwrap();
    let acknowledged = post_until_failure(&replica, || postgres.crash());
    assert_eq!(send_request(replica.request(Method::GET, "/health")).0, 503);
    postgres.restart();
    assert_nothing_is_lost(&replica, acknowledged);
    assert_eq!(store.audit()["sessions"], 1);
}

#[test]
#[ignore = "needs PostgreSQL and openssl; use tests/peers.sh"]
fn tls_connection_requires_a_trusted_certificate() {
    let (env, mut postgres) = (TestEnv::new(), Postgres::start());
    let [certificate, key] = write_certificate(&env.home, "server", "IP:127.0.0.1");
    postgres.require_tls(&certificate, &key);
    let [unrelated, _] = write_certificate(&env.home, "unrelated", "IP:127.0.0.1");
    let audit = |query: &str, trusted| {
        let database = format!("--database={}{query}", postgres.url());
        let mut command = env.command(&["audit", "--json", &database]);
        CommandOutput::capture(command.env("SSL_CERT_FILE", trusted), "")
    };
    assert_eq!(audit("?sslmode=require", &certificate).json()["sessions"], 0);
    audit("?sslmode=require", &unrelated).assert_error("certificate");
    audit("", &certificate).assert_error("no encryption");
    let with_root = format!("?sslmode=verify-full&sslrootcert={}", certificate.display());
    assert_eq!(audit(&with_root, &unrelated).json()["sessions"], 0);
    audit("?sslmode=verify-full", &unrelated).assert_error("certificate");
    let by_name =
        format!("--database={}{with_root}", postgres.url().replace("127.0.0.1", "localhost"));
    env.run(&["audit", &by_name]).assert_error("not valid for name");
}

fn operator_actions_apply_on_every_replica(store: &Store) {
    let (one, other, push) = (store.replica(), store.replica(), shell("git push"));
    let code = one.post("s", 1, &push)["approval_code"].take();
    other.post_admin(&format!("/v1/approvals/{}", code.as_str().unwrap()));
    assert_eq!(one.post("s", 2, &push)["action"], Value::Null);
    assert_eq!(other.post_admin("/v1/sessions/s/stop")["halted"], true);
    assert_eq!(one.post("s", 3, &json!({"kind": "prompt", "text": "Go on."}))["action"], "halt");
    other.post_admin("/v1/sessions/s/resume");
    assert_eq!(one.post("s", 4, &shell("ls"))["action"], Value::Null);
    assert_eq!(store.audit()["breaches"], json!([]));
}

fn special_characters_are_stored_unchanged(store: &Store) {
    let (replica, name) = (store.replica(), "it's%20%25%2F%E2%80%A6");
    replica.post(name, "'; --", &shell("echo '\0 \\ <script>needle</script> 😀'"));
    assert_eq!(replica.get(&format!("/v1/sessions/{name}"))["status"]["session"], "it's %/…");
    let (status, page) =
        send_request(replica.request(Method::GET, &format!("/v1/sessions/{name}/report")));
    assert!(status == 200 && page.contains("needle") && !page.contains("<script>needle"));
    assert_eq!(store.audit()["sessions"], 1);
}

fn audit_detects_an_edited_record(store: &Store) {
    store.replica().post("s", 1, &shell("echo needle"));
    assert_eq!(store.audit()["sessions"], 1);

    let edit = "UPDATE records SET body = replace(body, 'needle', 'noodle')";
    match &store.postgres {
        Some(postgres) => postgres.client().batch_execute(edit).unwrap(),
        None => store.env.journal().execute_batch(edit).unwrap(),
    }
    assert_eq!(store.env.run(&["audit", &store.database_flag()]).code, 3);
}

fn replica_with_three_sessions(store: &Store) -> Server {
    let replica = store.replica();
    for session in ["a", "b", "c"] {
        replica.post(session, 1, &shell("ls"));
    }
    replica
}

fn session_list_honors_limit_and_offset(store: &Store) {
    let replica = replica_with_three_sessions(store);
    let page = replica.get("/v1/sessions?limit=1&offset=1");
    assert_eq!(
        (page["sessions"].as_array().unwrap().len(), &page["sessions"][0]["session"]),
        (1, &json!("b"))
    );
}

fn audit_passes_after_sessions_are_pruned(store: &Store) {
    let replica = replica_with_three_sessions(store);
    store.env.run_ok(&["prune", "--older-than", "0s", &store.database_flag()]);
    replica.post("a", 1, &shell("pwd"));
    let audit = store.audit();
    assert_eq!((&audit["sessions"], &audit["pruned_sessions"]), (&json!(1), &json!(3)));
}

fn team_budget_adds_up_32_sessions_on_two_replicas(store: &Store) {
    store
        .env
        .write("team.toml", "[policy.budget]\nmax_usd_per_month = 1\nshared_by = 'label:team'");
    let options = ["--config", "team.toml", "--workers", "4", &store.database_flag()];
    let replicas = [(); 2].map(|()| Server::start(&store.env, &options));
    // A fixed time keeps the month from ending during the test.
    let time = jiff::Timestamp::now();
    let event = |mut event: Value, team: &str| {
        (event["context"], event["time"]) = (json!({"labels": {"team": team}}), json!(time));
        event
    };
    let usage = event(json!({"kind": "usage", "cost_usd": 0.25}), "web");
    thread::scope(|threads| {
        for number in 0..32 {
            let (replicas, usage) = (&replicas, &usage);
            // Each event goes to both replicas, as a retry would.
            threads.spawn(move || {
                for step in 0..6 {
                    replicas[(number + step) % 2].post(&format!("s{number}"), step / 2, usage);
                }
            });
        }
    });
    let answer = replicas[0].post("last", 0, &event(shell("ls"), "web"));
    assert!(answer["findings"].to_string().contains("used 24 of 1 dollars"), "{answer}");
    let answer = replicas[1].post("other", 0, &event(shell("ls"), "mobile"));
    assert_eq!(answer["action"], Value::Null, "{answer}");
    store.env.run_ok(&["audit", &store.database_flag()]);
}

fn log_totals_and_dashboard_cover_every_replica(store: &Store) {
    let replicas = [store.replica(), store.replica()];
    let usage = json!({"kind": "usage", "model": "m\0", "cost_usd": 0.25});
    thread::scope(|threads| {
        for number in 0..16 {
            let (replicas, usage) = (&replicas, &usage);
            threads.spawn(move || {
                replicas.each_ref().map(|replica| replica.post(&format!("s{number}"), 0, usage))
            });
        }
    });
    replicas[0].post("s0", 1, &json!({"kind": "session-end", "total": {"cost_usd": 2}}));
    let code = replicas[0].post("s1", 1, &shell("npm publish"))["approval_code"].clone();
    let [first, second] = replicas;
    let dashboard = Dashboard::of(second, "none");
    let overview = dashboard.get("overview?sort=cost");
    assert_eq!(
        [&overview["sessions"][0]["session"], &overview["waiting"][0]["session"]],
        ["s0", "s1"]
    );
    first.post_admin(&format!("/v1/approvals/{}/refuse", code.as_str().unwrap()));
    assert_eq!(first.post("s1", 2, &shell("npm publish"))["action"], "deny");
    assert_eq!(dashboard.get("session?agent=api&name=s1")["listed"]["interruptions"], 2);

    for since in [&[][..], &["--since", "2d"]] {
        let stats =
            store.env.run(&[&["stats", "--json", &store.database_flag()], since].concat()).json();
        assert_eq!(
            json!([stats["sessions"], stats["cost_usd"], stats["rules"][0]["refused"]]),
            json!([16, 5.75, 1])
        );
    }
    let log = store.env.run(&[
        "log",
        "--json",
        "-n",
        "2",
        "--session",
        "s1",
        "--since",
        "1h",
        &store.database_flag(),
    ]);
    assert_eq!(
        log.json_lines().iter().map(|entry| &entry["action"]).collect::<Vec<_>>(),
        ["refuse", "deny"]
    );
    assert_eq!(store.audit()["sessions"], 16);
}
