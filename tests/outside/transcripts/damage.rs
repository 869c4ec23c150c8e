//! Damage loses at most the line that it is on, and is always reported.

use serde_json::json;

use super::{claude_call, claude_reply};
use crate::test_env::{TestEnv, encode_utf16, read_fixture, to_jsonl};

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
        ["logs/a.jsonl", "logs/b.jsonl"]
    );
    assert_eq!(output.code, 1);
    insta::assert_snapshot!(output.stderr);
    env.run(&["replay", "logs/package.json"])
        .assert_error("logs/package.json: it is not a transcript of");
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

#[test]
fn damaged_line_loses_only_itself() {
    let [a, b, c] = [1, 10, 100]
        .map(|n| claude_reply(&n.to_string(), &claude_call(&n.to_string()), n).to_string());
    let cut = b.split_at(50).0;
    for (text, output_tokens, warnings) in [
        (format!("{a}\n{b}{c}\n"), 111, 0),
        (format!("{a}\n{cut}\n{c}\n"), 101, 1),
        (format!("{a}\n{cut}{c}\n"), 101, 1),
        (format!("{cut}\n{a}\n{c}\n"), 101, 1),
        (format!("{a}\n\0\0\0\0{c}\n"), 101, 1),
    ] {
        let env = TestEnv::new();
        let session = env.replay(&text);
        let found = (&session["tokens"]["output"], session["warnings"].as_array().unwrap().len());
        assert_eq!(found, (&json!(output_tokens), warnings), "{text}");
    }
}

#[test]
fn damaged_line_in_a_subagents_file_is_a_warning() {
    let env = TestEnv::new();
    env.write("logs/s.jsonl", read_fixture("transcripts/claude/transcript.jsonl"));
    let subagent =
        read_fixture("transcripts/claude/transcript/subagents/agent-a052300237dfc2290.jsonl");
    env.write("logs/s/subagents/agent-a.jsonl", subagent.replacen(':', " oops", 1));
    let output = env.run(&["replay", "logs/s.jsonl"]);
    assert!(output.code == 0 && output.stderr.contains("agent-a.jsonl:1"), "{output:#?}");
}
