//! What the journal keeps, and what it survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Client, reply_of};
use crate::world::{World, verdicts};

fn count(world: &World, query: &str) -> i64 {
    world.journal().query_row(query, [], |row| row.get(0)).unwrap()
}

/// The calls that the budget policy's own state has counted.
fn calls_in_policy_state(world: &World) -> Value {
    let state: Vec<u8> = world
        .journal()
        .query_row("SELECT state FROM memories WHERE policy = 'budget'", [], |row| row.get(0))
        .unwrap();
    serde_json::from_slice::<Value>(&state).unwrap()["ledger"]["round"]["tool_calls"].take()
}

#[test]
fn thirty_two_hooks_at_once_lose_and_double_nothing() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    client.append(&json!({"type": "assistant", "message": {"id": "a", "model": "gpt-5.5", "usage": {"output_tokens": 7}}}));
    let payloads: Vec<_> =
        (0..32).map(|n| client.payload("PreToolUse", client.shell(&format!("echo {n}")))).collect();
    let hooks: Vec<_> = payloads.iter().map(|payload| client.start(payload.to_string())).collect();
    for hook in hooks {
        assert_eq!(reply_of(hook), Value::Null);
    }

    let ids: std::collections::BTreeSet<_> =
        client.events("tool-call").iter().map(|call| call["id"].to_string()).collect();
    assert_eq!(
        (ids.len(), client.events("tool-call").len(), client.events("session-start").len()),
        (32, 32, 1)
    );
    assert_eq!(
        (&client.status()["tool_calls"], &client.status()["tokens"]["output"]),
        (&json!(32), &json!(7))
    );
    assert_eq!(calls_in_policy_state(&world), 32);
}

#[test]
fn a_kill_at_any_moment_leaves_a_journal_that_opens_whole() {
    for is_first_hook in [true, false] {
        let measured = World::new();
        let warm = Client::new(&measured, "claude");
        assert!(!warm.is_refused());
        let started = Instant::now();
        assert!(!warm.is_refused());
        let lifetime = started.elapsed() * 2;

        let mut world = World::new();
        for moment in 0..40 {
            if is_first_hook {
                world = World::new();
            }
            let client = Client::new(&world, "claude");
            let mut hook = client.start(
                client.payload("PreToolUse", client.shell(&format!("echo {moment}"))).to_string(),
            );
            std::thread::sleep(lifetime * moment / 40);
            hook.kill().unwrap();
            hook.wait().unwrap();

            assert!(!client.is_refused());
            assert_eq!(
                world
                    .journal()
                    .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
                    .unwrap(),
                "ok"
            );
            let recorded = client.events("tool-call").len();
            assert_eq!(
                (&client.status()["tool_calls"], calls_in_policy_state(&world)),
                (&json!(recorded), json!(recorded))
            );
        }
    }
}

/// A hook reads the session's row, the policies' states and the transcript's new end. It runs the
/// policies and adds records. So these sizes, and fuel, are what its cost could grow with.
#[test]
fn the_cost_of_a_call_does_not_grow_with_the_session() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    let cost_after_more_work = |round: u32| {
        let calls = (0..600).map(|n| {
            let mut call = client.call("Read", json!({"file_path": format!("{round}/{n:03}")}));
            call["tool_response"] = format!("{round} {n}").into();
            call
        });
        client.append(
            &json!({"type": "assistant", "message": {"id": round.to_string(), "usage": {}}}),
        );
        client.send("PostToolBatch", json!({"tool_calls": calls.collect::<Vec<_>>()}));
        client.fail();
        let last = client.records().pop().unwrap();
        let fuel: u64 = last["costs"]
            .as_object()
            .unwrap()
            .values()
            .map(|cost| cost["fuel"].as_u64().unwrap())
            .sum();
        let stored = count(
            &world,
            "SELECT (SELECT length(state) FROM sessions) + (SELECT sum(length(state)) FROM memories)",
        );
        (fuel, stored)
    };
    let (early, late) = (cost_after_more_work(1), [2, 3].map(cost_after_more_work)[1]);
    // The session is now three times as long. Only its counters may be longer, by a digit.
    assert!(late.0 * 4 <= early.0 * 5 && late.1 * 10 <= early.1 * 11, "{early:?} grew to {late:?}");
    let plan = "EXPLAIN QUERY PLAN SELECT * FROM sessions WHERE name = 's1' AND agent = 'claude'";
    assert!(
        world
            .journal()
            .query_row(plan, [], |row| row.get::<_, String>(3))
            .unwrap()
            .contains("USING INDEX")
    );
}

#[test]
fn it_is_private_and_never_holds_a_credential() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    client.prompt(&format!("Use {secret}."));
    let call = client.shell(&format!("echo {secret}"));
    client.before(&call);
    client.after(&call, 0, &secret);
    client.send(
        "Stop",
        json!({"last_assistant_message": secret, "background_tasks": [{"command": secret}]}),
    );

    let marker = client.events("tool-result")[0]["output"].as_str().unwrap().to_owned();
    assert!(marker.starts_with("‹credential:github-token:"));
    assert_eq!(client.events("prompt")[0]["text"], format!("Use {marker}."));
    assert_eq!(client.events("tool-call")[0]["facts"]["credentials"], json!(["github-token"]));
    for entry in walkdir::WalkDir::new(world.home.join(".local/state/fusebox"))
        .into_iter()
        .map(Result::unwrap)
    {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        assert!(
            !String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).contains(&secret),
            "{entry:?}"
        );
    }
}

#[test]
fn it_says_which_components_and_settings_judged() {
    let world = World::new();
    let client = Client::strict(&world, "claude");
    client.fail();
    let digest = client.records()[0]["digest"].as_str().unwrap().to_owned();
    let body: String = world
        .journal()
        .query_row("SELECT CAST(content AS TEXT) FROM blobs WHERE digest = ?", [digest], |row| {
            row.get(0)
        })
        .unwrap();
    let budget = &serde_json::from_str::<Value>(&body).unwrap()["policies"]["budget"];
    assert_eq!(
        (budget["sha256"].as_str().unwrap().len(), &budget["settings"]["max_usd"]),
        (64, &json!(5))
    );
}

#[test]
fn a_journalled_session_can_be_replayed_under_other_rules() {
    let world = World::new();
    let client = Client::new(&world, "gemini");
    (0..4).for_each(|_| drop(client.fail()));
    let replay = |preset| world.run(&["replay", "--json", "--preset", preset, "s1"]).session();
    assert_eq!(verdicts(&replay("standard")["findings"]), ["3 repetition/blind-retry steer"]);
    let strict = replay("strict");
    assert_eq!(
        (&strict["agent"], &strict["tool_calls"], &strict["halted_at"]),
        (&json!("gemini"), &json!(4), &json!(3))
    );
}

#[test]
fn pruning_removes_idle_sessions_whole() {
    let world = World::new();
    for session in ["old", "new"] {
        Client { session, ..Client::new(&world, "claude") }.fail();
    }
    world.journal().execute("UPDATE sessions SET updated = 0 WHERE name = 'old'", []).unwrap();
    assert_eq!(world.run(&["prune"]).stdout, "Removed 1 session.\n");
    assert_eq!(
        count(
            &world,
            "SELECT count(DISTINCT session) FROM (SELECT session FROM records WHERE session > 0 UNION SELECT session FROM memories)"
        ),
        1
    );
    assert_eq!(
        world.run(&["status", "--all", "--json"]).session()["sessions"][0]["session"],
        "new"
    );
}
