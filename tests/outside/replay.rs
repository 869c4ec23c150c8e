//! Tests for the output and exit codes of `fusebox replay`.

use std::fs;

use serde_json::json;

use crate::test_env::{CommandOutput, TestEnv, repo_path, to_jsonl};

fn project_with_examples() -> TestEnv {
    let env = TestEnv::new();
    for name in ["runaway.jsonl", "events.jsonl"] {
        env.write(name, fs::read(repo_path("docs/examples").join(name)).unwrap());
    }
    env
}

#[test]
fn text_output_matches_the_snapshot() {
    insta::assert_snapshot!(
        project_with_examples().run(&["replay", "runaway.jsonl", "events.jsonl"]).stdout
    );
}

#[test]
fn colored_output_matches_the_snapshot() {
    let output = CommandOutput::capture(
        project_with_examples().command(&["replay", "runaway.jsonl"]).env("CLICOLOR_FORCE", "1"),
        "",
    );
    insta::assert_snapshot!(output.stdout.replace('\x1b', "␛"));
}

#[test]
fn json_output_matches_the_snapshot() {
    let mut session = project_with_examples().run(&["replay", "--json", "runaway.jsonl"]).json();
    // Fuel changes with every rebuild of a policy.
    let fuel = session.as_object_mut().unwrap().shift_remove("peak_fuel").unwrap();
    assert!(fuel["repetition"].as_u64().unwrap() > 0);
    insta::assert_snapshot!(format!("{session:#}"));
}

#[test]
fn readme_shows_the_current_output() {
    let printed = project_with_examples().run(&["replay", "runaway.jsonl"]).stdout;
    let readme = fs::read_to_string(repo_path("README.md")).unwrap();
    assert!(readme.contains(&printed), "the README should show:\n{printed}");
}

#[test]
fn findings_change_the_exit_code_only_with_fail_on() {
    let env = project_with_examples();
    let code = |arguments: &[&str]| env.run(&[&["replay"], arguments].concat()).code;
    assert_eq!(code(&["runaway.jsonl"]), 0);
    assert_eq!(code(&["--fail-on", "ask", "runaway.jsonl"]), 3);
    assert_eq!(code(&["--fail-on", "steer", "events.jsonl"]), 0);
    assert_eq!(code(&["--fail-on", "ask", "runaway.jsonl", "gone.jsonl"]), 1);
    assert_eq!(code(&["--fail-on", "never"]), 2);
    assert_eq!(code(&["--preset", "strict", "--config", "a.toml"]), 2);
}

#[test]
fn control_characters_from_a_transcript_are_escaped() {
    let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "./a \u{1b}]0;owned\u{7} \u{202e}"}});
    let result = json!({"kind": "tool-result", "outcome": "failed"});
    let events = to_jsonl(&[call, result]).repeat(3);
    let output = CommandOutput::capture(
        project_with_examples().command(&["replay", "-"]).env("CLICOLOR_FORCE", "1"),
        events,
    );
    assert!(output.stdout.contains(r"./a \u{1b}]0;owned\u{7} \u{202e}"), "{output:#?}");
}

#[test]
fn savings_are_unknown_when_only_totals_were_recorded() {
    let step = json!({"source": "agent", "tool_calls": [{"function_name": "bash", "arguments": {"command": "./a"}}], "observation": {"results": [{"content": "same"}]}});
    let run = json!({"schema_version": "ATIF-v1.4", "steps": vec![step; 10], "final_metrics": {"total_prompt_tokens": 9000, "total_cost_usd": 1.0}});
    assert_eq!(
        project_with_examples().replay(&run.to_string())["after_halt"],
        json!({"tool_calls": 3, "tokens": null, "cost_usd": null})
    );
}

#[test]
fn savings_end_where_the_halt_would_have_ended() {
    let call = |id: u32| {
        let input = json!({"command": "./migrate"});
        [
            json!({"kind": "model-reply", "usage": {"tokens": {"output": 100}, "cost_usd": 0.01}}),
            json!({"kind": "tool-call", "id": id.to_string(), "tool": "Bash", "input": input}),
            json!({"kind": "tool-result", "id": id.to_string(), "outcome": "failed", "output": "locked"}),
        ]
    };
    let prompt = |synthetic| [json!({"kind": "prompt", "text": "Go on.", "synthetic": synthetic})];
    for (preset, is_synthetic, saved) in
        [("standard", false, 2), ("standard", true, 4), ("strict", false, 7)]
    {
        let before = (0..8).flat_map(call).chain(prompt(is_synthetic));
        let events: Vec<_> = before.chain((8..10).flat_map(call)).collect();
        let arguments = ["replay", "--json", "--preset", preset, "-"];
        let session = TestEnv::new().run_with_stdin(&arguments, to_jsonl(&events)).json();
        assert_eq!(
            session["after_halt"],
            json!({"tool_calls": saved, "tokens": saved * 100, "cost_usd": f64::from(saved) / 100.0}),
            "{preset}"
        );
    }
}
