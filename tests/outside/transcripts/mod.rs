//! Tests for reading each transcript format, as clients write it and as users save it.

mod code_mode;
mod damage;
mod more_clients;
mod usage;

use serde_json::{Value, json};

use crate::test_env::{TestEnv, read_fixture, repo_path, summarize_findings, to_jsonl};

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
fn replay_finds_the_projects_transcripts_when_no_path_is_given() {
    let env = TestEnv::new();
    env.run(&["replay"]).assert_error("found no transcripts of any agent that ran in");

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
