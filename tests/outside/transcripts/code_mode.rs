//! Tests for replaying the scripts that Codex's models write.

use serde_json::{Value, json};

use crate::test_env::{TestEnv, read_fixture, summarize_findings, to_jsonl};

/// Returns the rows of a script that ends with an error, and so leaves no other row.
fn failing_script(id: u32, source: &str, error: &str) -> [Value; 2] {
    let text = |text: &str| json!({"type": "input_text", "text": text});
    let output = [
        text("Script failed\nWall time 0.0 seconds\nOutput:\n"),
        text(&format!("Script error:\n{error}")),
    ];
    [
        json!({"type": "custom_tool_call", "call_id": id.to_string(), "name": "exec", "input": source}),
        json!({"type": "custom_tool_call_output", "call_id": id.to_string(), "output": output}),
    ]
    .map(|payload| json!({"type": "response_item", "payload": payload}))
}

#[test]
fn recorded_session_has_its_commands_patches_and_sleep() {
    let env = TestEnv::new();
    env.write("rollout.jsonl", read_fixture("code-mode/rollout.jsonl"));
    env.run_ok(&["replay", "rollout.jsonl", "--html", "page.html"]);
    let page = String::from_utf8(env.read("page.html")).unwrap();
    let data =
        page.lines().find_map(|line| line.split_once(r#"type="application/json">"#)).unwrap().1;
    let sessions: Value = serde_json::from_str(data.trim_end_matches("</script>")).unwrap();
    let entries = sessions[0]["timeline"].as_array().unwrap().iter();
    let calls: Vec<_> = entries
        .filter(|entry| entry["kind"].as_str().unwrap().starts_with("tool-"))
        .map(|entry| format!("{} {} {}", entry["text"], entry["result"], entry["output"]))
        .collect();
    insta::assert_snapshot!(calls.join("\n"));
}

#[test]
fn script_that_keeps_failing_is_a_loop() {
    let patch = r"await tools.apply_patch('*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch')";
    for (source, error) in [
        (patch, "apply_patch verification failed: Failed to find expected lines"),
        (
            "const = 1; await tools.exec_command({cmd: 'git push -f'})",
            "SyntaxError: Unexpected token '='",
        ),
    ] {
        let rows: Vec<_> = (0..6).flat_map(|id| failing_script(id, source, error)).collect();
        assert_eq!(
            summarize_findings(&TestEnv::new().replay(&to_jsonl(&rows))["findings"]),
            ["3 repetition/blind-retry steer", "6 repetition/blind-retry halt"]
        );
    }
}
