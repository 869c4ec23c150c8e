//! Tests for the contents of the journal, and for the failures that it survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Client, wait_for_reply};
use crate::test_env::{TestEnv, summarize_findings};

fn count(env: &TestEnv, query: &str) -> i64 {
    env.journal().query_row(query, [], |row| row.get(0)).unwrap()
}

/// Returns the number of calls in the stored state of the budget policy.
fn calls_in_policy_state(env: &TestEnv) -> Value {
    let state: Vec<u8> = env
        .journal()
        .query_row("SELECT state FROM memories WHERE policy = 'budget'", [], |row| row.get(0))
        .unwrap();
    serde_json::from_slice::<Value>(&state).unwrap()["ledger"]["round"]["tool_calls"].take()
}

#[test]
fn concurrent_hooks_are_each_recorded_once() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    client.append_to_transcript(&json!({"type": "assistant", "message": {"id": "a", "model": "gpt-5.5", "usage": {"output_tokens": 7}}}));
    let payloads: Vec<_> =
        (0..32).map(|n| client.payload("PreToolUse", client.shell(&format!("echo {n}")))).collect();
    let hooks: Vec<_> = payloads.iter().map(|payload| client.start(payload.to_string())).collect();
    for hook in hooks {
        assert_eq!(wait_for_reply(hook), Value::Null);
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
    assert_eq!(calls_in_policy_state(&env), 32);
}

#[test]
fn journal_stays_consistent_when_a_hook_is_killed() {
    for is_first_hook in [true, false] {
        let measured = TestEnv::new();
        let warm = Client::new(&measured, "claude");
        assert!(!warm.is_refused());
        let started = Instant::now();
        assert!(!warm.is_refused());
        let lifetime = started.elapsed() * 2;

        let mut env = TestEnv::new();
        for step in 0..40 {
            if is_first_hook {
                env = TestEnv::new();
            }
            let client = Client::new(&env, "claude");
            let mut hook = client.start(
                client.payload("PreToolUse", client.shell(&format!("echo {step}"))).to_string(),
            );
            std::thread::sleep(lifetime * step / 40);
            hook.kill().unwrap();
            hook.wait().unwrap();

            assert!(!client.is_refused());
            assert_eq!(
                env.journal()
                    .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
                    .unwrap(),
                "ok"
            );
            let recorded = client.events("tool-call").len();
            assert_eq!(
                (&client.status()["tool_calls"], calls_in_policy_state(&env)),
                (&json!(recorded), json!(recorded))
            );
        }
    }
}

/// A hook reads the session's row, the policies' states and the new part of the transcript. It then
/// runs the policies and adds records. Its cost can therefore grow only with those sizes and fuel.
#[test]
fn cost_of_a_call_does_not_grow_with_the_session() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    let cost_after_more_work = |round: u32| {
        let calls = (0..600).map(|n| {
            let mut call = client.call("Read", json!({"file_path": format!("{round}/{n:03}")}));
            call["tool_response"] = format!("{round} {n}").into();
            call
        });
        client.append_to_transcript(
            &json!({"type": "assistant", "message": {"id": round.to_string(), "usage": {}}}),
        );
        client.send("PostToolBatch", json!({"tool_calls": calls.collect::<Vec<_>>()}));
        client.run_failing_command();
        let last = client.records().pop().unwrap();
        let fuel: u64 = last["costs"]
            .as_object()
            .unwrap()
            .values()
            .map(|cost| cost["fuel"].as_u64().unwrap())
            .sum();
        let stored = count(
            &env,
            "SELECT (SELECT length(state) FROM sessions) + (SELECT sum(length(state)) FROM memories)",
        );
        (fuel, stored)
    };
    let (early, late) = (cost_after_more_work(1), [2, 3].map(cost_after_more_work)[1]);
    // The session is now three times as long. Only its counters may be longer, by a digit.
    assert!(late.0 * 4 <= early.0 * 5 && late.1 * 10 <= early.1 * 11, "{early:?} grew to {late:?}");
    let plan = "EXPLAIN QUERY PLAN SELECT * FROM sessions WHERE name = 's1' AND agent = 'claude'";
    assert!(
        env.journal()
            .query_row(plan, [], |row| row.get::<_, String>(3))
            .unwrap()
            .contains("USING INDEX")
    );
}

#[test]
fn state_directory_does_not_expose_credentials() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    client.prompt(&format!("Use {secret}."));
    let call = client.shell(&format!("echo {secret}"));
    client.pre_tool_use(&call);
    client.post_tool_use(&call, 0, &secret);
    client.send(
        "Stop",
        json!({"last_assistant_message": secret, "background_tasks": [{"command": secret}]}),
    );

    let marker = client.events("tool-result")[0]["output"].as_str().unwrap().to_owned();
    assert!(marker.starts_with("‹credential:github-token:"));
    assert_eq!(client.events("prompt")[0]["text"], format!("Use {marker}."));
    assert_eq!(client.events("tool-call")[0]["facts"]["credentials"], json!(["github-token"]));
    for entry in
        walkdir::WalkDir::new(env.home.join(".local/state/fusebox")).into_iter().map(Result::unwrap)
    {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        assert!(
            !String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).contains(&secret),
            "{entry:?}"
        );
    }
}

#[test]
fn journal_records_the_configuration_in_use() {
    let env = TestEnv::new();
    let client = Client::strict(&env, "claude");
    client.run_failing_command();
    let digest = client.records()[0]["digest"].as_str().unwrap().to_owned();
    let body: String = env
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
fn recorded_session_can_be_replayed_under_another_preset() {
    let env = TestEnv::new();
    let client = Client::new(&env, "gemini");
    (0..4).for_each(|_| drop(client.run_failing_command()));
    let replay = |preset| env.run(&["replay", "--json", "--preset", preset, "s1"]).json();
    assert_eq!(
        summarize_findings(&replay("standard")["findings"]),
        ["3 repetition/blind-retry steer"]
    );
    let strict = replay("strict");
    assert_eq!(
        (&strict["agent"], &strict["tool_calls"], &strict["halted_at"]),
        (&json!("gemini"), &json!(4), &json!(3))
    );
}

#[test]
fn prune_removes_all_data_of_an_idle_session() {
    let env = TestEnv::new();
    for session in ["old", "new"] {
        Client { session, ..Client::new(&env, "claude") }.run_failing_command();
    }
    env.journal().execute("UPDATE sessions SET updated = 0 WHERE name = 'old'", []).unwrap();
    assert_eq!(env.run(&["prune"]).stdout, "Removed 1 session.\n");
    assert_eq!(
        count(
            &env,
            "SELECT count(DISTINCT session) FROM (SELECT session FROM records WHERE session > 0 UNION SELECT session FROM memories)"
        ),
        1
    );
    assert_eq!(env.run(&["status", "--all", "--json"]).json()["sessions"][0]["session"], "new");
}
