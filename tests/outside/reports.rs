//! Tests for each format of `fusebox report`, and for `replay --html`.

use serde_json::{Value, json};

use crate::live::Client;
use crate::supervised;
use crate::test_env::{TestEnv, repo_path, to_jsonl};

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
    assert!(
        prose
            .split("````")
            .step_by(2)
            .all(|outside_code| !outside_code.contains('<') && !outside_code.contains("@someone"))
    );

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

#[test]
fn every_format_shows_whole_commands_diffs_and_declined_calls() {
    let env = supervised::failing_project();
    let client = Client::new(&env, "claude");
    client.prompt("Release it.");
    let long = format!("./generate {}\necho the-very-end", "--flag ".repeat(60));
    client.run(&long, || env.write("src/lib.py", "def add(a, b):\n    return b - a\n"));
    client.run("./again", || env.write("src/lib.py", "def add(a, b):\n    return a + b\n"));
    let mut declined = client.shell("npm publish");
    client.pre_tool_use(&declined);
    declined["tool_response"] = "Not now.".into();
    client.send("PostToolBatch", json!({"tool_calls": [declined]}));

    for format in
        [&["report"][..], &["report", "--markdown"], &["report", "--json"], &["report", "--html"]]
    {
        let report = env.run_ok(format);
        for text in ["echo the-very-end", "-    return b - a", "+    return a + b", "declined"] {
            assert!(report.contains(text), "{format:?} lacks {text}");
        }
    }
    let page = embedded_json(&env.run_ok(&["report", "--html"]));
    let steps: Vec<_> =
        page[0]["timeline"].as_array().unwrap().iter().filter(|step| step["call"] != 0).collect();
    assert_eq!(
        steps.iter().map(|step| &step["result"]).collect::<Vec<_>>(),
        ["ok", "ok", "declined"]
    );
    assert_eq!(
        steps[1]["diffs"][0]["lines"],
        json!([" def add(a, b):", "-    return b - a", "+    return a + b"])
    );
}

#[test]
fn halt_that_its_policy_repeats_is_reported_once() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "policy.budget = { max_steps = 1 }");
    let reply = json!({"kind": "model-reply", "tool_calls": 1});
    let call = |id| json!({"kind": "tool-call", "id": id, "tool": "bash", "input": {"command": "./migrate"}});
    let failure =
        json!({"kind": "tool-result", "id": "1", "outcome": "failed", "output": "it is locked"});
    env.write(
        "s.jsonl",
        to_jsonl(&[call("1"), failure, reply.clone(), reply, call("2"), call("3")]),
    );
    env.run_ok(&["replay", "--html", "page.html", "s.jsonl"]);
    let page = &embedded_json(&String::from_utf8(env.read("page.html")).unwrap())[0];
    assert_eq!(page["timeline"].to_string().matches("max-steps").count(), 1);
    assert_eq!(page["report"]["last_error"], "it is locked");
    assert!(page["report"]["restart_prompt"].as_str().unwrap().contains("it is locked"));
}

#[test]
fn halted_run_ends_with_its_last_error_and_a_prompt_to_restart_from() {
    let run = supervised::supervise(
        &supervised::failing_project(),
        &[],
        "echo $FUSEBOX_ROUND > src/try.py",
    );
    let (summary, prompt) = run.stdout.split_once("To restart from a clean context").unwrap();
    assert!(
        summary.contains("Last error: AssertionError") && prompt.contains("Goal: Fix test_add")
    );
}

#[test]
fn restart_prompt_has_the_first_prompt_and_the_latest() {
    let env = TestEnv::new();
    let client = Client::new(&env, "codex");
    for prompt in ["Port the parser.", "Go on.", "yes"] {
        client.prompt(prompt);
    }
    let report = env.run(&["report", "--json"]).json();
    let expected = "Goal: Port the parser.\n\nThe user's latest message was: yes\n";
    assert!(
        report["restart_prompt"].as_str().unwrap().starts_with(expected) && report["goal"] == "yes"
    );
}
