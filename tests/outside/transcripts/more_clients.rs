//! Tests for the transcripts of Copilot CLI, OpenCode and pi.

use serde_json::{Value, json};

use super::tokens;
use crate::test_env::{TestEnv, summarize_findings, to_jsonl};

const MODEL: &str = "claude-sonnet-4-5";
const LOOP_LENGTH: u64 = 8;
/// 2026-01-05T10:00:00Z.
const START_MS: u64 = 1_767_607_200_000;

fn copilot_rows() -> Vec<Value> {
    let row = |kind: &str, data: Value| json!({"type": kind, "data": data});
    let mut rows = vec![
        row("session.start", json!({"sessionId": "s", "context": {"cwd": "/p"}})),
        row("user.message", json!({"content": "Migrate."})),
    ];
    for call in 0..LOOP_LENGTH {
        let id = call.to_string();
        let usage = json!({"model": MODEL, "inputTokens": 125, "cacheReadTokens": 20, "cacheWriteTokens": 5, "outputTokens": 10, "cost": 1});
        let output = format!("locked\n<shellId: {call} completed with exit code 1>");
        rows.extend([
            row("session.usage_record", json!({"usage": usage})),
            row("assistant.message", json!({"content": "", "toolRequests": [{}]})),
            row("tool.execution_start", json!({"toolCallId": id, "toolName": "bash", "arguments": {"command": "./migrate"}})),
            row("tool.execution_complete", json!({"toolCallId": id, "success": true, "result": {"content": output}})),
        ]);
    }
    rows
}

fn pi_rows() -> Vec<Value> {
    let row = |message: Value| json!({"type": "message", "id": "a", "parentId": null, "timestamp": "2026-01-05T10:00:01Z", "message": message});
    let mut rows = vec![
        json!({"type": "session", "id": "s", "cwd": "/p", "timestamp": "2026-01-05T10:00:00Z"}),
        row(json!({"role": "user", "content": "Migrate."})),
    ];
    for call in 0..LOOP_LENGTH {
        let id = call.to_string();
        let usage = json!({"input": 100, "cacheRead": 20, "cacheWrite": 5, "output": 10, "cost": {"total": 0}});
        let part = json!({"type": "toolCall", "id": id, "name": "bash", "arguments": {"command": "./migrate"}});
        let output = json!([{"type": "text", "text": "locked\n\nCommand exited with code 1"}]);
        rows.extend([
            row(json!({"role": "assistant", "model": MODEL, "content": [part], "usage": usage, "stopReason": "toolUse"})),
            row(json!({"role": "toolResult", "toolCallId": id, "toolName": "bash", "content": output, "isError": true})),
        ]);
    }
    rows
}

fn opencode_export() -> Value {
    let mut messages = vec![
        json!({"info": {"role": "user", "time": {"created": START_MS}}, "parts": [{"type": "text", "text": "Migrate."}]}),
    ];
    for call in 0..LOOP_LENGTH {
        let state = json!({"status": "completed", "input": {"command": "./migrate"}, "output": "locked", "metadata": {"exit": 1}});
        let usage =
            json!({"input": 100, "output": 6, "reasoning": 4, "cache": {"read": 20, "write": 5}});
        messages.push(json!({
            "info": {"role": "assistant", "modelID": MODEL, "time": {"created": START_MS + call}},
            "parts": [
                {"type": "tool", "tool": "bash", "callID": call.to_string(), "state": state},
                {"type": "step-finish", "tokens": usage, "cost": 0},
            ],
        }));
    }
    json!({"info": {"id": "s", "directory": "/p", "time": {"created": START_MS}}, "messages": messages})
}

/// Writes a database in which each of these sessions, with its parent, has the export's messages.
fn write_database(env: &TestEnv, sessions: &[(&str, Option<&str>)]) {
    let database = rusqlite::Connection::open(env.project.join("opencode.db")).unwrap();
    let schema = "CREATE TABLE session (id, parent_id, directory, time_created);
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)";
    database.execute_batch(schema).unwrap();
    for (session, parent) in sessions {
        database
            .execute("INSERT INTO session VALUES (?, ?, '/p', 1767607200000)", (session, parent))
            .unwrap();
        for (index, message) in opencode_export()["messages"].as_array().unwrap().iter().enumerate()
        {
            let id = format!("{session}-{index}");
            database
                .execute(
                    "INSERT INTO message VALUES (?, ?, 0, ?)",
                    (&id, session, message["info"].to_string()),
                )
                .unwrap();
            for (index, part) in message["parts"].as_array().unwrap().iter().enumerate() {
                database
                    .execute(
                        "INSERT INTO part VALUES (?, ?, ?)",
                        (format!("{id}-{index}"), &id, part.to_string()),
                    )
                    .unwrap();
            }
        }
    }
}

#[test]
fn same_loop_gives_the_same_result_in_each_format_however_it_was_saved() {
    let env = TestEnv::new();
    let samples = [
        ("copilot", to_jsonl(&copilot_rows())),
        ("pi", to_jsonl(&pi_rows())),
        ("opencode", format!("{:#}", opencode_export())),
    ];
    for (format, text) in samples {
        let replay = env.replay(&text);
        assert_eq!((&replay["format"], &replay["halted_at"]), (&json!(format), &json!(6)));
        assert_eq!(replay["tokens"], tokens(800, 160, 40, 80), "{format}");
        assert!((replay["cost_usd"].as_f64().unwrap() - 0.003_798).abs() < 1e-6, "{replay}");
        assert!(summarize_findings(&replay["findings"])[0].contains("repetition"), "{format}");
        assert_eq!(env.replay(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))), replay);
    }
}

#[test]
fn fork_of_a_pi_session_does_not_count_the_copied_rows() {
    let mut rows = pi_rows();
    rows[0]["parentSession"] = "/sessions/original.jsonl".into();
    rows[0]["timestamp"] = "2026-01-05T11:00:00Z".into();
    rows[2]["timestamp"] = "2026-01-05T11:00:01Z".into();
    assert_eq!(TestEnv::new().replay(&to_jsonl(&rows))["tokens"], tokens(100, 20, 5, 10));
}

#[test]
fn opencode_database_has_one_result_for_each_main_session() {
    let env = TestEnv::new();
    write_database(
        &env,
        &[("a", None), ("b", None), ("child", Some("b")), ("grandchild", Some("child"))],
    );
    let before = env.read("opencode.db");
    let input_tokens = |path| {
        let sessions = env.run(&["replay", "--json", path]).json_lines();
        sessions.iter().map(|session| session["tokens"]["input"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(input_tokens("opencode.db"), [800, 2400]);
    assert_eq!(input_tokens("."), [800, 2400]);
    assert_eq!(input_tokens("opencode.db/b"), [2400]);
    env.run(&["replay", "opencode.db/c"]).assert_error("no session with this id");
    assert_eq!(env.read("opencode.db"), before);
}
