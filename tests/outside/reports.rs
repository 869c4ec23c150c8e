//! Tests for each format of `fusebox report`, and for `replay --html`.

use serde_json::{Value, json};

use crate::live::Client;
use crate::supervised;
use crate::test_env::{TestEnv, repo_path};

const HOSTILE_TEXT: &str =
    "Error: </script><img src=x onerror=alert(1)> \x1b]0;title\x07 ``` [a](b) @someone";

fn embedded_json(page: &str) -> Value {
    let data = page
        .split_once(r#"type="application/json">"#)
        .unwrap()
        .1
        .split_once("</script>")
        .unwrap()
        .0;
    serde_json::from_str(data).unwrap()
}

/// Halts a session by running three rounds with the same failure.
fn run_until_halted(env: &TestEnv, error: &str) {
    let client = Client::strict(env, "claude");
    client.prompt("Make test_add pass.");
    for round in 0..3 {
        let edit =
            client.edit("src/lib.py", &format!("return {round}"), &format!("return {}", round + 1));
        client.pre_tool_use(&edit);
        env.write("src/lib.py", format!("def add(a, b):\n    return {}\n", round + 1));
        client.post_tool_use(&edit, 0, "");
        let check = client.shell("pytest -q");
        client.pre_tool_use(&check);
        client.post_tool_use(&check, 1, error);
    }
    assert!(client.is_refused());
}

#[test]
fn report_explains_why_the_session_halted() {
    let env = supervised::failing_project();
    env.run(&["report"]).assert_error("no guarded session");
    run_until_halted(&env, "FAILED tests/test_lib.py::test_add - assert 0 == 7\n1 failed in 0.1s");
    let project = env.project.to_str().unwrap();
    let report = env.run(&["report", "--json"]).json();
    let checkpoint = report["checkpoint"]["id"].as_str().unwrap();
    let print =
        |arguments| env.run_ok(arguments).replace(project, "PROJECT").replace(checkpoint, "ID");
    insta::assert_snapshot!(print(&["report"]));
    insta::assert_snapshot!(print(&["report", "--markdown", "s1"]));
    assert_eq!(
        [&report["outcome"], &report["round"], &report["tests_untouched"]],
        [&json!("halted"), &json!(3), &json!(true)]
    );
    assert_eq!(report["last_actions"][5]["exit_code"], 1);
}

#[test]
fn untrusted_text_is_escaped_in_every_format() {
    let env = supervised::failing_project();
    run_until_halted(&env, HOSTILE_TEXT);
    let terminal = env.run(&["report"]).stdout;
    assert!(terminal.contains("onerror") && !terminal.contains(['\x1b', '\x07']));

    let markdown = env.run(&["report", "--markdown"]).stdout;
    let (prose, prompt) = markdown.split_once("\n````text\n").unwrap();
    assert!(prompt.ends_with("\n````\n") && prose.contains("<img"));
    assert!(prose.split("````").step_by(2).all(|outside_code| !outside_code.contains(['<', '@'])));

    let page = env.run(&["report", "--html"]).stdout;
    assert!(
        !page.contains("<img")
            && embedded_json(&page)[0]["report"]["last_error"].as_str().unwrap().contains("<img")
    );
}

#[test]
fn replay_writes_one_page_for_all_sessions() {
    let (env, examples) = (TestEnv::new(), repo_path("docs/examples"));
    assert_eq!(env.run(&["replay", "--html", "page.html", examples.to_str().unwrap()]).code, 0);
    let sessions = embedded_json(&std::fs::read_to_string(env.project.join("page.html")).unwrap());
    assert!(
        sessions.as_array().unwrap().len() == 2
            && sessions[1]["after_halt"]["tool_calls"].as_u64() > Some(0)
    );
}

#[test]
fn replay_does_not_overwrite_a_transcript_with_a_page() {
    let env = TestEnv::new();
    env.write("mine.jsonl", "{}");
    env.run(&["replay", "--html", "mine.jsonl"]).assert_error("is not an HTML file");
}
