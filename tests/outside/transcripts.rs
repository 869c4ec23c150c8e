//! Tests for reading each transcript format, as clients write it and as users save it.

use serde_json::{Value, json};

use crate::test_env::{
    TestEnv, encode_utf16, read_fixture, repo_path, summarize_findings, to_jsonl,
};

const SAMPLES: [&str; 5] = [
    "claude/transcript.jsonl",
    "codex/rollout.jsonl",
    "gemini/transcript.jsonl",
    "mini-swe-agent.json",
    "atif.json",
];

fn tokens(input: u64, cache_read: u64, cache_write: u64, output: u64) -> Value {
    json!({"input": input, "cache_read": cache_read, "cache_write": cache_write, "output": output})
}

fn claude_reply(id: &str, block: &Value, output_tokens: u64) -> Value {
    let usage = json!({"input_tokens": 100, "output_tokens": output_tokens});
    json!({"type": "assistant", "sessionId": "s", "cwd": "/p", "message": {"id": id, "model": "claude-sonnet-4-5", "content": [block], "usage": usage}})
}

fn claude_call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": id}})
}

fn codex_total(input: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"input_tokens": input}, "last_token_usage": {"input_tokens": last}});
    json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})
}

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
fn directory_lists_each_top_level_session_once() {
    let dir = repo_path("tests/fixtures/transcripts");
    let output = TestEnv::new().run(&[
        "replay",
        "--json",
        dir.to_str().unwrap(),
        dir.join("atif.json").to_str().unwrap(),
    ]);
    let formats: Vec<_> =
        output.json_lines().iter().map(|session| session["format"].clone()).collect();
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    assert_eq!(formats, ["atif", "claude", "codex", "gemini", "mini-swe-agent"]);
}

#[test]
fn file_encoding_details_do_not_affect_the_result() {
    let env = TestEnv::new();
    for sample in SAMPLES {
        let text = read_fixture(&format!("transcripts/{sample}"));
        let saved = format!("\u{feff}\r\n{}\r\n \r\n", text.replace('\n', "\r\n\r\n"));
        assert_eq!(env.replay(&saved), env.replay(text.trim_end()), "{sample}");
    }
}

#[test]
fn unknown_content_is_skipped() {
    let env = TestEnv::new();
    let unknown = to_jsonl(&[
        json!({"type": "hologram", "kind": "hologram", "message": 5, "timestamp": [], "payload": 1}),
        json!({"other": 1}),
    ]);
    let events = std::fs::read_to_string(repo_path("docs/examples/events.jsonl")).unwrap();
    for text in SAMPLES[..3]
        .iter()
        .map(|sample| read_fixture(&format!("transcripts/{sample}")))
        .chain([events])
    {
        let with_fields = text.replace("}\n", ",\"novel\":{\"a\":[1]}}\n");
        assert_eq!(env.replay(&format!("{unknown}{with_fields}{unknown}")), env.replay(&text));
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
fn failing_command_loop_is_detected_in_each_client_format() {
    let codex = (0..3).flat_map(|n| {
        let output = format!("Chunk ID: c{n}\nWall time: 0.{n} seconds\nProcess exited with code 2\nOriginal token count: 3\nOutput:\nlocked\n");
        let call = json!({"type": "function_call", "call_id": format!("{n}"), "name": "exec_command", "arguments": "{\"cmd\": \"./migrate\"}"});
        [call, json!({"type": "function_call_output", "call_id": format!("{n}"), "output": output})].map(|payload| json!({"type": "response_item", "payload": payload}))
    });
    let gemini = (0..3).map(|n| {
        let output = format!("<untrusted_context>\nOutput: locked\nExit Code: 2\nProcess Group PGID: {n}\n</untrusted_context>");
        let result = json!([{"functionResponse": {"response": {"output": output}}}]);
        let call = json!({"id": format!("{n}"), "name": "run_shell_command", "args": {"command": "./migrate"}, "status": "success", "result": result});
        json!({"id": format!("{n}"), "type": "gemini", "toolCalls": [call]})
    });
    let gemini = std::iter::once(json!({"sessionId": "s", "projectHash": "h"})).chain(gemini);
    for rows in [codex.collect::<Vec<_>>(), gemini.collect()] {
        assert_eq!(
            summarize_findings(&TestEnv::new().replay(&to_jsonl(&rows))["findings"]),
            ["3 repetition/blind-retry steer"]
        );
    }
}

#[test]
fn truncated_last_line_is_a_warning() {
    let complete = to_jsonl(&[
        claude_reply("1", &claude_call("a"), 1),
        claude_reply("2", &claude_call("é"), 1),
    ]);
    let inside_character = complete.rfind('é').unwrap() + 1;
    for truncated in
        [&complete.as_bytes()[..inside_character], &complete.as_bytes()[..complete.len() - 9]]
    {
        let output = TestEnv::new().run_with_stdin(&["replay", "--json", "-"], truncated);
        assert_eq!(output.json()["tool_calls"], 1);
        assert_eq!(
            output.stderr,
            "warning: -:2: the last line is cut short, so it was skipped; if the agent is still running, replay the file again later\n"
        );
    }
}

#[test]
fn invalid_file_is_reported_without_stopping_the_replay() {
    let env = TestEnv::new();
    let good = to_jsonl(&[claude_reply("1", &claude_call("a"), 1)]);
    env.write("logs/a.jsonl", format!("{good}\n{{\"type\": oops\n{good}"));
    env.write("logs/b.jsonl", &good);
    env.write("logs/c.json", "{\n \"schema_version\": \"ATIF-v1.4\",\n \"steps\": 5\n}");
    env.write("logs/package.json", "{\"name\": \"no transcript\"}");
    env.write("logs/notes.txt", "not JSON");
    env.write("empty.jsonl", "");
    let output = env.run(&["replay", "--json", "logs", "gone.jsonl", "empty.jsonl"]);
    assert_eq!(
        output.json_lines().iter().map(|session| &session["source"]).collect::<Vec<_>>(),
        ["logs/b.jsonl"]
    );
    assert_eq!(output.code, 1);
    insta::assert_snapshot!(output.stderr);
    env.run(&["replay", "logs/package.json"])
        .assert_error("logs/package.json: it is not a transcript of");
}

#[test]
fn replay_finds_the_projects_transcripts_when_no_path_is_given() {
    let env = TestEnv::new();
    env.run(&["replay"])
        .assert_error("found no transcripts of Claude Code, Codex or Gemini CLI for");

    let project = env.project.to_str().unwrap();
    let dashed = project.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let sample = |name: &str, root: &str| {
        read_fixture(&format!("transcripts/{name}")).replace("/home/dev/project", root)
    };
    env.write(format!("../.claude/projects/{dashed}/a.jsonl"), sample(SAMPLES[0], project));
    env.write(
        format!("../.claude/projects/{dashed}-old/b.jsonl"),
        sample(SAMPLES[0], &format!("{project}-old")),
    );
    env.write(
        "../.codex/sessions/2026/06/01/ours.jsonl",
        sample(SAMPLES[1], &format!("{project}/src")),
    );
    env.write("../.codex/sessions/2026/06/01/theirs.jsonl", sample(SAMPLES[1], "/elsewhere"));
    env.write("../.gemini/tmp/project/.project_root", project);
    env.write("../.gemini/tmp/project/chats/session-1.jsonl", sample(SAMPLES[2], project));
    let agents: Vec<_> = env
        .run(&["replay", "--json"])
        .json_lines()
        .iter()
        .map(|session| session["agent"].clone())
        .collect();
    assert_eq!(agents, ["claude", "codex", "gemini"]);
}

#[test]
fn damaged_subagent_file_is_an_error() {
    let env = TestEnv::new();
    env.write("logs/s.jsonl", read_fixture("transcripts/claude/transcript.jsonl"));
    let subagent =
        read_fixture("transcripts/claude/transcript/subagents/agent-a052300237dfc2290.jsonl");
    env.write("logs/s/subagents/agent-a.jsonl", subagent.replacen(':', " oops", 1));
    env.run(&["replay", "logs/s.jsonl"]).assert_error("agent-a.jsonl");
}

#[test]
fn non_numeric_token_count_is_an_error() {
    let run = read_fixture("transcripts/mini-swe-agent.json")
        .replace(r#""prompt_tokens": "#, r#""prompt_tokens": "9", "was": "#);
    TestEnv::new().run_with_stdin(&["replay", "-"], run).assert_error("expected u64");
}

#[test]
fn utf16_transcript_is_an_encoding_error() {
    let saved = encode_utf16(&to_jsonl(&[json!({"kind": "prompt"})]));
    TestEnv::new().run_with_stdin(&["replay", "-"], saved).assert_error("it is not UTF-8 text");
}
