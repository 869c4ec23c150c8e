//! Each format of transcript, as it is really written and saved.

use serde_json::{Value, json};

use crate::world::{World, fixture, lines, repository, verdicts};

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
fn usage_is_counted_once_with_subagents_and_compaction() {
    let expected = [
        ("claude", 13, tokens(136_000, 13_600, 800, 1360), json!(0.57792)),
        ("codex", 5, tokens(18_900, 2100, 0, 210), json!(0.10185)),
        ("gemini", 9, tokens(49_500, 5500, 0, 580), json!(0.039_712_5)),
        ("mini-swe-agent", 2, tokens(300, 300, 0, 60), json!(0.06)),
        ("terminus", 2, tokens(300, 600, 0, 50), json!(0.02)),
    ];
    for (sample, (agent, calls, tokens, cost)) in SAMPLES.into_iter().zip(expected) {
        let path = repository("tests/fixtures/transcripts").join(sample);
        let session = World::new().run(&["replay", "--json", path.to_str().unwrap()]).session();
        let found =
            (&session["agent"], &session["tool_calls"], &session["tokens"], &session["cost_usd"]);
        assert_eq!(found, (&json!(agent), &json!(calls), &tokens, &cost));
    }
}

#[test]
fn a_folder_gives_each_session_once_without_its_subagents() {
    let folder = repository("tests/fixtures/transcripts");
    let ran = World::new().run(&[
        "replay",
        "--json",
        folder.to_str().unwrap(),
        folder.join("atif.json").to_str().unwrap(),
    ]);
    let formats: Vec<_> = ran.sessions().iter().map(|session| session["format"].clone()).collect();
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert_eq!(formats, ["atif", "claude", "codex", "gemini", "mini-swe-agent"]);
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let world = World::new();
    for sample in SAMPLES {
        let text = fixture(&format!("transcripts/{sample}"));
        let saved = format!("\u{feff}\r\n{}\r\n \r\n", text.replace('\n', "\r\n\r\n"));
        assert_eq!(world.replay(&saved), world.replay(text.trim_end()), "{sample}");
    }
}

#[test]
fn unknown_rows_and_fields_are_skipped() {
    let world = World::new();
    let unknown = lines(&[
        json!({"type": "hologram", "kind": "hologram", "message": 5, "timestamp": [], "payload": 1}),
        json!({"other": 1}),
    ]);
    let events = std::fs::read_to_string(repository("docs/examples/events.jsonl")).unwrap();
    for text in
        SAMPLES[..3].iter().map(|sample| fixture(&format!("transcripts/{sample}"))).chain([events])
    {
        let with_fields = text.replace("}\n", ",\"novel\":{\"a\":[1]}}\n");
        assert_eq!(world.replay(&format!("{unknown}{with_fields}{unknown}")), world.replay(&text));
    }
}

#[test]
fn a_claude_reply_counts_with_its_last_figures_even_around_a_result() {
    let result = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "a", "content": "x"}]}});
    let rows = [
        claude_reply("1", &json!({"type": "thinking"}), 2),
        claude_reply("1", &claude_call("a"), 30),
        result,
        claude_reply("1", &claude_call("b"), 70),
        claude_reply("2", &claude_call("c"), 5),
        claude_reply("1", &claude_call("b"), 70),
    ];
    let session = World::new().replay(&lines(&rows));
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
    assert_eq!(World::new().replay(&lines(&rows))["cost_usd"], 2.0003);
}

#[test]
fn codex_running_totals_count_only_when_they_grow() {
    let rows = [
        codex_total(5100, 100),
        codex_total(5100, 100),
        codex_total(5400, 300),
        codex_total(5400, 300),
    ];
    let session = World::new().replay(&lines(&rows));
    assert_eq!((&session["tokens"], &session["steps"]), (&tokens(400, 0, 0, 0), &json!(2)));
}

#[test]
fn subagents_of_older_claude_and_of_codex_join_their_session() {
    let world = World::new();
    let mut sidechain = claude_reply("2", &claude_call("b"), 7);
    (sidechain["isSidechain"], sidechain["agentId"]) = (json!(true), json!("x"));
    world.write("claude/s.jsonl", lines(&[claude_reply("1", &claude_call("a"), 1)]));
    world.write("claude/agent-x.jsonl", lines(&[sidechain]));
    assert_eq!(
        world.run(&["replay", "--json", "claude/s.jsonl"]).session()["tokens"],
        tokens(200, 0, 0, 8)
    );
    assert_eq!(
        world.run(&["replay", "--json", "claude/agent-x.jsonl"]).session()["tokens"],
        tokens(100, 0, 0, 7)
    );

    let meta = |id| json!({"type": "session_meta", "payload": {"id": id, "session_id": "main"}});
    world.write("sessions/2026/06/01/a.jsonl", lines(&[meta("main"), codex_total(10, 10)]));
    world.write("sessions/2026/06/02/b.jsonl", lines(&[meta("helper"), codex_total(5, 5)]));
    assert_eq!(
        world.run(&["replay", "--json", "sessions/2026/06/01"]).session()["tokens"],
        tokens(15, 0, 0, 0)
    );
}

#[test]
fn an_old_gemini_chat_is_one_document() {
    let reply = json!({"id": "1", "type": "gemini", "tokens": {"input": 50, "cached": 20, "output": 4, "thoughts": 1}});
    let chat = json!({"sessionId": "s", "projectHash": "h", "messages": [{"id": "0", "type": "user", "content": "Hi"}, reply]});
    assert_eq!(World::new().replay(&format!("{chat:#}"))["tokens"], tokens(30, 20, 0, 5));
}

#[test]
fn a_failing_command_is_the_same_loop_in_every_clients_wrapping() {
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
            verdicts(&World::new().replay(&lines(&rows))["findings"]),
            ["3 repetition/blind-retry steer"]
        );
    }
}

#[test]
fn a_torn_last_line_is_a_warning() {
    let whole =
        lines(&[claude_reply("1", &claude_call("a"), 1), claude_reply("2", &claude_call("é"), 1)]);
    let inside_a_letter = whole.rfind('é').unwrap() + 1;
    for torn in [&whole.as_bytes()[..inside_a_letter], &whole.as_bytes()[..whole.len() - 9]] {
        let ran = World::new().run_with(&["replay", "--json", "-"], torn);
        assert_eq!(ran.session()["tool_calls"], 1);
        assert_eq!(ran.stderr, "warning: -:2: the last line is cut short, and was left out\n");
    }
}

#[test]
fn a_bad_file_is_named_with_its_line_and_the_rest_go_on() {
    let world = World::new();
    let good = lines(&[claude_reply("1", &claude_call("a"), 1)]);
    world.write("logs/a.jsonl", format!("{good}\n{{\"type\": oops\n{good}"));
    world.write("logs/b.jsonl", &good);
    world.write("logs/c.json", "{\n \"schema_version\": \"ATIF-v1.4\",\n \"steps\": 5\n}");
    world.write("logs/package.json", "{\"name\": \"no transcript\"}");
    world.write("logs/notes.txt", "not JSON");
    world.write("empty.jsonl", "");
    let ran = world.run(&["replay", "--json", "logs", "gone.jsonl", "empty.jsonl"]);
    assert_eq!(
        ran.sessions().iter().map(|session| &session["source"]).collect::<Vec<_>>(),
        ["logs/b.jsonl"]
    );
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!(ran.stderr);
    world
        .run(&["replay", "logs/package.json"])
        .assert_error("logs/package.json: it is not a transcript of");
}

#[test]
fn with_no_path_it_finds_this_projects_transcripts() {
    let world = World::new();
    world
        .run(&["replay"])
        .assert_error("found no transcripts of Claude Code, Codex or Gemini CLI for");

    let project = world.project.to_str().unwrap();
    let dashed = project.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let sample = |name: &str, root: &str| {
        fixture(&format!("transcripts/{name}")).replace("/home/dev/project", root)
    };
    world.write(format!("../.claude/projects/{dashed}/a.jsonl"), sample(SAMPLES[0], project));
    world.write(
        format!("../.claude/projects/{dashed}-old/b.jsonl"),
        sample(SAMPLES[0], &format!("{project}-old")),
    );
    world.write(
        "../.codex/sessions/2026/06/01/ours.jsonl",
        sample(SAMPLES[1], &format!("{project}/src")),
    );
    world.write("../.codex/sessions/2026/06/01/theirs.jsonl", sample(SAMPLES[1], "/elsewhere"));
    world.write("../.gemini/tmp/project/.project_root", project);
    world.write("../.gemini/tmp/project/chats/session-1.jsonl", sample(SAMPLES[2], project));
    let agents: Vec<_> = world
        .run(&["replay", "--json"])
        .sessions()
        .iter()
        .map(|session| session["agent"].clone())
        .collect();
    assert_eq!(agents, ["claude", "codex", "gemini"]);
}

#[test]
fn a_damaged_file_of_a_subagent_is_an_error() {
    let world = World::new();
    world.write("logs/s.jsonl", fixture("transcripts/claude/transcript.jsonl"));
    let subagent = fixture("transcripts/claude/transcript/subagents/agent-a052300237dfc2290.jsonl");
    world.write("logs/s/subagents/agent-a.jsonl", subagent.replacen(':', " oops", 1));
    world.run(&["replay", "logs/s.jsonl"]).assert_error("agent-a.jsonl");
}

#[test]
fn a_count_that_is_no_number_is_an_error_and_never_zero() {
    let run = fixture("transcripts/mini-swe-agent.json")
        .replace(r#""prompt_tokens": "#, r#""prompt_tokens": "9", "was": "#);
    World::new().run_with(&["replay", "-"], run).assert_error("expected u64");
}

#[test]
fn another_encoding_is_named_as_the_cause() {
    let saved = crate::world::utf16(&lines(&[json!({"kind": "prompt"})]));
    World::new().run_with(&["replay", "-"], saved).assert_error("it is not UTF-8 text");
}
