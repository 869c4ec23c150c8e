//! One suite for the journal, run against SQLite and against PostgreSQL.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::postgres::Postgres;
use super::server::{Server, outcome};
use super::{runaway, shell};
use crate::daemon::{eventually, write_certificate};
use crate::world::{Ran, World, start};

struct Store {
    world: World,
    postgres: Option<Postgres>,
}

impl Store {
    fn database(&self) -> String {
        format!("--database={}", self.postgres.as_ref().map(Postgres::url).unwrap_or_default())
    }

    fn replica(&self) -> Server {
        Server::start(&self.world, &["--preset", "strict", "--workers", "4", &self.database()])
    }

    fn audit(&self) -> Value {
        self.world.run(&["audit", "--json", &self.database()]).session()
    }
}

macro_rules! on_each_store {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {$(
            #[test]
            fn $test() {
                super::$test(&super::Store { world: super::World::new(), postgres: None });
            }
        )*}
        mod on_postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL; use tests/peers.sh"]
            fn $test() {
                super::$test(&super::Store { world: super::World::new(), postgres: Some(super::Postgres::start()) });
            }
        )*}
    };
}

on_each_store!(
    two_replicas_taking_turns_decide_as_one,
    retries_and_races_count_nothing_twice,
    a_killed_replica_loses_nothing_that_it_acknowledged,
    an_operator_stops_resumes_and_approves_through_any_replica,
    any_text_is_kept_and_an_edit_is_found,
    sessions_are_listed_by_page_and_pruned_whole,
);

fn calls(server: &Server, session: &str) -> usize {
    serde_json::from_value(
        server.get(&format!("/v1/sessions/{session}"))["status"]["tool_calls"].take(),
    )
    .unwrap()
}

fn numbered(number: usize) -> Value {
    shell(&format!("cat {number}.txt"))
}

fn two_replicas_taking_turns_decide_as_one(store: &Store) {
    let replicas = [store.replica(), store.replica()];
    let guard = fusebox::Guard::with_cache(
        fusebox::Config::preset(fusebox::Preset::Strict).unwrap(),
        store.world.home.join(".cache/fusebox"),
    )
    .unwrap();
    let (mut alone, mut last) = (guard.session(), Value::Null);
    for (id, event) in runaway(4).into_iter().enumerate() {
        last = replicas[id % 2].post("s", id, &event);
        assert_eq!(
            last["findings"],
            json!(alone.observe(serde_json::from_value(event).unwrap()).findings())
        );
    }
    assert_eq!(last["action"], "halt");
    assert_eq!(store.audit()["sessions"], 1);
}

fn retries_and_races_count_nothing_twice(store: &Store) {
    let replicas = [store.replica(), store.replica()];
    thread::scope(|scope| {
        for replica in replicas.iter().chain(&replicas) {
            scope.spawn(|| (0..20).for_each(|id| drop(replica.post("s", id, &numbered(id)))));
        }
    });
    assert_eq!(calls(&replicas[0], "s"), 20);
    assert_eq!(outcome(replicas[1].posting("s", 0, &numbered(1))).0, 409);
    assert_eq!(store.audit()["sessions"], 1);
}

/// Posts until `upset` has made a request fail, and returns how many were acknowledged.
fn post_through(server: &Server, upset: impl FnOnce()) -> usize {
    let acknowledged = AtomicUsize::new(0);
    let is_taken = |id| {
        server.posting("s", id, &numbered(id)).send().is_ok_and(|answer| answer.status() == 200)
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..1000)
                .take_while(|&id| is_taken(id))
                .for_each(|id| acknowledged.store(id + 1, Ordering::Relaxed))
        });
        eventually("some events are in", || acknowledged.load(Ordering::Relaxed) >= 10);
        upset();
    });
    acknowledged.into_inner()
}

fn assert_nothing_is_lost(server: &Server, acknowledged: usize) {
    assert!((acknowledged..=acknowledged + 1).contains(&calls(server, "s")));
    server.post("s", acknowledged, &numbered(acknowledged));
    assert_eq!(calls(server, "s"), acknowledged + 1);
}

fn a_killed_replica_loses_nothing_that_it_acknowledged(store: &Store) {
    let (doomed, survivor) = (store.replica(), store.replica());
    assert_nothing_is_lost(&survivor, post_through(&doomed, || doomed.daemon.signal(Signal::KILL)));
    assert_eq!(store.audit()["sessions"], 1);
}

#[test]
#[ignore = "needs PostgreSQL; use tests/peers.sh"]
fn a_crash_of_the_database_loses_nothing_and_the_replica_carries_on() {
    let mut store = Store { world: World::new(), postgres: Some(Postgres::start()) };
    let replica = store.replica();
    let postgres = store.postgres.as_mut().unwrap();
    let acknowledged = post_through(&replica, || postgres.crash());
    assert_eq!(outcome(replica.request(Method::GET, "/health")).0, 503);
    postgres.restart();
    assert_nothing_is_lost(&replica, acknowledged);
    assert_eq!(store.audit()["sessions"], 1);
}

#[test]
#[ignore = "needs PostgreSQL and openssl; use tests/peers.sh"]
fn with_tls_the_database_has_to_prove_its_name() {
    let (world, mut postgres) = (World::new(), Postgres::start());
    let certificate = postgres.require_tls();
    let [unrelated, _] = write_certificate(&world.home, "unrelated", "IP:127.0.0.1");
    let audit = |query, trusted| {
        let database = format!("--database={}{query}", postgres.url());
        let mut command = world.command(&["audit", "--json", &database]);
        Ran::of(start(command.env("SSL_CERT_FILE", trusted), ""))
    };
    assert_eq!(audit("?sslmode=require", &certificate).session()["sessions"], 0);
    audit("?sslmode=require", &unrelated).assert_error("certificate");
    audit("", &certificate).assert_error("no encryption");
}

fn an_operator_stops_resumes_and_approves_through_any_replica(store: &Store) {
    let (one, other, push) = (store.replica(), store.replica(), shell("git push"));
    let code = one.post("s", 1, &push)["approval_code"].take();
    other.order(&format!("/v1/approvals/{}", code.as_str().unwrap()));
    assert_eq!(one.post("s", 2, &push)["action"], Value::Null);
    assert_eq!(other.order("/v1/sessions/s/stop")["halted"], true);
    assert_eq!(one.post("s", 3, &json!({"kind": "prompt", "text": "Go on."}))["action"], "halt");
    other.order("/v1/sessions/s/resume");
    assert_eq!(one.post("s", 4, &shell("ls"))["action"], Value::Null);
    assert_eq!(store.audit()["breaches"], json!([]));
}

fn any_text_is_kept_and_an_edit_is_found(store: &Store) {
    let (replica, name) = (store.replica(), "it's%20%25%2F%E2%80%A6");
    replica.post(name, "'; --", &shell("echo '\0 \\ <script>needle</script> 😀'"));
    assert_eq!(replica.get(&format!("/v1/sessions/{name}"))["status"]["session"], "it's %/…");
    let (status, page) =
        outcome(replica.request(Method::GET, &format!("/v1/sessions/{name}/report")));
    assert!(status == 200 && page.contains("needle") && !page.contains("<script>needle"));
    assert_eq!(store.audit()["sessions"], 1);

    let edit = "UPDATE records SET body = replace(body, 'needle', 'noodle')";
    match &store.postgres {
        Some(postgres) => postgres.client().batch_execute(edit).unwrap(),
        None => store.world.journal().execute_batch(edit).unwrap(),
    }
    assert_eq!(store.world.run(&["audit", &store.database()]).code, 3);
}

fn sessions_are_listed_by_page_and_pruned_whole(store: &Store) {
    let replica = store.replica();
    for session in ["a", "b", "c"] {
        replica.post(session, 1, &shell("ls"));
    }
    let page = replica.get("/v1/sessions?limit=1&offset=1");
    assert_eq!(
        (page["sessions"].as_array().unwrap().len(), &page["sessions"][0]["session"]),
        (1, &json!("b"))
    );
    store.world.succeed(&["prune", "--older-than", "0s", &store.database()]);
    replica.post("a", 1, &shell("pwd"));
    let audit = store.audit();
    assert_eq!((&audit["sessions"], &audit["pruned_sessions"]), (&json!(1), &json!(3)));
}
