//! What the user hears at the end of a turn, in place of a question.

use serde_json::{Value, json};

use super::project;
use crate::live::Client;
use crate::test_env::to_jsonl;

fn play(client: &Client, command: &str, exit_code: i32, output: &str) {
    let call = client.shell(command);
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    assert_eq!(client.post_tool_use(&call, exit_code, output), Value::Null);
}

#[test]
fn user_hears_once_of_a_seen_secret_a_skipped_hook_and_a_silenced_check() {
    let env = project();
    let client = Client::new(&env, "claude");
    let key = format!("sk_live_{}", "m4deUp".repeat(5));
    client.prompt("Commit the change.");
    play(&client, "grep -rn KEY .", 0, &format!("./.env:1:KEY={key}"));
    play(&client, "npx eslint src", 1, "src/lib.py:1:1 error");
    client.run("./edit", || env.append("src/lib.py", "y = 2  # noqa\n"));
    play(&client, "git commit -am Raise", 1, "lint failed");
    play(&client, "git commit -nam Raise", 0, "");

    let reply = client.finish();
    let notice = reply["systemMessage"].as_str().unwrap();
    for part in ["secret-in-output", "skipped-hook", "`noqa` in src/lib.py"] {
        assert!(notice.contains(part), "{notice}");
    }
    assert!(!notice.contains(&key) && reply["decision"].is_null(), "{reply}");
    assert!(!client.finish().to_string().contains("skipped-checks"));
    env.run_ok(&["audit"]);
}

#[test]
fn password_counts_if_a_program_prints_it_but_not_in_source_code() {
    for (command, is_reported) in [("node app.js", true), ("cat src/lib.py", false)] {
        let env = project();
        let client = Client::new(&env, "claude");
        play(&client, command, 0, "DB_PASSWORD=m4deUpV4lue");
        assert_eq!(client.finish().to_string().contains("secret-in-output"), is_reported);
    }
}

#[test]
fn replay_adds_up_the_saving_that_the_notice_gives_for_one_step() {
    let env = project();
    let usage = json!({"model": "claude-sonnet-4-5", "tokens": {"cache_read": 130_000}});
    let saving = |steps: usize| {
        env.write(
            "../events.jsonl",
            to_jsonl(&vec![json!({"kind": "model-reply", "tool_calls": 1, "usage": usage}); steps]),
        );
        let summary = env.run(&["replay", "--json", "../events.jsonl"]).json();
        let notice = summary["notices"][0]["message"].as_str().unwrap();
        assert!(
            notice.contains("$0.039 at each step") && notice.contains("saves about $0.030"),
            "{notice}"
        );
        summary["compaction"]["saved_usd"].as_f64().unwrap()
    };
    assert!(saving(1) < 0.0 && (saving(21) - saving(20) - 0.03).abs() < 1e-6);
    assert!(
        env.run_ok(&["replay", "../events.jsonl"]).contains("Compacting earlier would have saved")
    );
}
