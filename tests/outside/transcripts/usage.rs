//! Every request is counted, and none is counted twice.

use serde_json::{Value, json};

use super::{SAMPLES, claude_call, claude_reply, codex_total, tokens};
use crate::test_env::{TestEnv, repo_path, to_jsonl};

/// In the recorded sessions, request n used 1000n input, 100n cached and 10n output tokens.
#[test]
fn usage_is_counted_once_in_every_format() {
    let expected = [
        ("claude", 13, tokens(136_000, 13_600, 800, 1360), json!(0.57792)),
        ("codex", 5, tokens(18_900, 2100, 0, 210), json!(0.10185)),
        ("gemini", 9, tokens(49_500, 5500, 0, 580), json!(0.039_712_5)),
        ("mini-swe-agent", 2, tokens(300, 300, 0, 60), json!(0.06)),
        ("terminus", 2, tokens(300, 600, 0, 50), json!(0.02)),
    ];
    for (sample, (agent, calls, tokens, cost)) in SAMPLES.into_iter().zip(expected) {
        let path = repo_path("tests/fixtures/transcripts").join(sample);
        let session = TestEnv::new().run(&["replay", "--json", path.to_str().unwrap()]).json();
        let found =
            (&session["agent"], &session["tool_calls"], &session["tokens"], &session["cost_usd"]);
        assert_eq!(found, (&json!(agent), &json!(calls), &tokens, &cost));
    }
}

#[test]
fn claude_reply_split_across_rows_uses_its_last_usage() {
    let result = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "a", "content": "x"}]}});
    let rows = [
        claude_reply("1", &json!({"type": "thinking"}), 2),
        claude_reply("1", &claude_call("a"), 30),
        result,
        claude_reply("1", &claude_call("b"), 70),
        claude_reply("2", &claude_call("c"), 5),
        claude_reply("1", &claude_call("b"), 70),
    ];
    let session = TestEnv::new().replay(&to_jsonl(&rows));
    assert_eq!(
        (&session["tokens"], &session["steps"], &session["tool_calls"]),
        (&tokens(200, 0, 0, 75), &json!(2), &json!(3))
    );
}

#[test]
fn work_after_the_reported_cost_is_added_to_it() {
    let reported = json!({"type": "cost-state", "sessionId": "s", "totalCostUSD": 2.0});
    let rows = [
        claude_reply("1", &claude_call("a"), 0),
        reported,
        claude_reply("2", &claude_call("b"), 0),
    ];
    assert_eq!(TestEnv::new().replay(&to_jsonl(&rows))["cost_usd"], 2.0003);
}

#[test]
fn codex_running_totals_count_only_when_they_grow() {
    let rows = [
        codex_total(5100, 100),
        codex_total(5100, 100),
        codex_total(5400, 300),
        codex_total(5400, 300),
    ];
    let session = TestEnv::new().replay(&to_jsonl(&rows));
    assert_eq!((&session["tokens"], &session["steps"]), (&tokens(400, 0, 0, 0), &json!(2)));
}

#[test]
fn legacy_claude_subagent_joins_its_session() {
    let env = TestEnv::new();
    let mut sidechain = claude_reply("2", &claude_call("b"), 7);
    (sidechain["isSidechain"], sidechain["agentId"]) = (json!(true), json!("x"));
    env.write("claude/s.jsonl", to_jsonl(&[claude_reply("1", &claude_call("a"), 1)]));
    env.write("claude/agent-x.jsonl", to_jsonl(&[sidechain]));
    assert_eq!(
        env.run(&["replay", "--json", "claude/s.jsonl"]).json()["tokens"],
        tokens(200, 0, 0, 8)
    );
    assert_eq!(
        env.run(&["replay", "--json", "claude/agent-x.jsonl"]).json()["tokens"],
        tokens(100, 0, 0, 7)
    );
}

#[test]
fn codex_subagent_joins_its_session() {
    let env = TestEnv::new();
    let meta = |id| json!({"type": "session_meta", "payload": {"id": id, "session_id": "main"}});
    env.write("sessions/2026/06/01/a.jsonl", to_jsonl(&[meta("main"), codex_total(10, 10)]));
    env.write("sessions/2026/06/02/b.jsonl", to_jsonl(&[meta("helper"), codex_total(5, 5)]));
    assert_eq!(
        env.run(&["replay", "--json", "sessions/2026/06/01"]).json()["tokens"],
        tokens(15, 0, 0, 0)
    );
}

#[test]
fn legacy_gemini_chat_is_read_as_one_document() {
    let reply = json!({"id": "1", "type": "gemini", "tokens": {"input": 50, "cached": 20, "output": 4, "thoughts": 1}});
    let chat = json!({"sessionId": "s", "projectHash": "h", "messages": [{"id": "0", "type": "user", "content": "Hi"}, reply]});
    assert_eq!(TestEnv::new().replay(&format!("{chat:#}"))["tokens"], tokens(30, 20, 0, 5));
}

#[test]
fn fast_mode_region_and_advisor_are_priced() {
    let advice =
        json!({"type": "advisor_message", "model": "claude-sonnet-5-6", "input_tokens": 500_000});
    let own = json!({"type": "message", "input_tokens": 1_000_000});
    for (key, value, cost) in [
        ("speed", json!("standard"), 4.0),
        ("speed", json!("fast"), 8.0),
        ("inference_geo", json!("us"), 4.4),
        ("iterations", json!([own, advice]), 5.0),
    ] {
        let mut row = claude_reply("1", &claude_call("a"), 0);
        row["message"]["model"] = "us.anthropic.claude-opus-5-6".into();
        row["message"]["usage"] = json!({"input_tokens": 1_000_000, key: value});
        let session = TestEnv::new().replay(&to_jsonl(&[row]));
        assert_eq!(
            (&session["cost_usd"], &session["cost_is_estimate"]),
            (&json!(cost), &json!(false)),
            "{key}"
        );
    }
}

#[test]
fn workflow_agents_count_and_copies_of_the_parents_rows_do_not() {
    let env = TestEnv::new();
    let row = |id: &str, agent: Option<&str>, output| {
        let mut row = claude_reply(id, &claude_call(id), output);
        (row["isSidechain"], row["agentId"]) = (agent.is_some().into(), agent.into());
        row
    };
    env.write("s.jsonl", to_jsonl(&[row("1", None, 1)]));
    env.write("s/subagents/workflows/wf_1/agent-x.jsonl", to_jsonl(&[row("2", Some("x"), 10)]));
    let compaction = [row("1", Some("acompact-1"), 1), row("3", Some("acompact-1"), 100)];
    env.write("s/subagents/agent-acompact-1.jsonl", to_jsonl(&compaction));
    assert_eq!(env.run(&["replay", "--json", "s.jsonl"]).json()["tokens"], tokens(300, 0, 0, 111));
}

#[test]
fn codex_fork_does_not_count_its_parent() {
    let meta = |payload| json!({"type": "session_meta", "payload": payload});
    let parent = [meta(json!({"id": "parent"})), codex_total(40, 40), codex_total(100, 60)];
    // Older versions copy the parent's rows. Newer ones only continue its totals.
    for copied in [&parent[..], &[]] {
        let env = TestEnv::new();
        let fork = [
            &[meta(json!({"id": "fork", "forked_from_id": "parent"}))],
            copied,
            &[codex_total(105, 5)],
        ];
        env.write("day/rollout-1.jsonl", to_jsonl(&parent));
        env.write("day/rollout-2.jsonl", to_jsonl(&fork.concat()));
        let sessions = env.run(&["replay", "--json", "day"]).json_lines();
        let inputs: Vec<&Value> =
            sessions.iter().map(|session| &session["tokens"]["input"]).collect();
        assert_eq!(inputs, [100, 5]);
    }
}
