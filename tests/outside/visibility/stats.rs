use serde_json::{Value, json};

use super::{answer, configure, log, spend};
use crate::live::Client;
use crate::test_env::TestEnv;

fn costs(groups: &Value) -> Value {
    groups
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["name"], group["cost_usd"]]))
        .collect()
}

#[test]
fn spend_is_added_up_by_day_project_agent_and_model() {
    let env = TestEnv::new();
    assert!(env.run_ok(&["stats"]).contains("fusebox init"));
    assert_eq!(env.run(&["stats", "--json"]).json()["sessions"], 0);
    let [first, second] = ["a", "b"].map(|name| Client::new(&env, "claude").in_session(name));
    first.prompt("One.");
    second.prompt("Two.");
    Client::new(&env, "codex").prompt("Three.");
    spend(&first, "claude-opus-4-7", 200_000, "2026-01-01T23:59:00Z");
    spend(&second, "claude-opus-4-7", 100_000, "2026-01-02T00:01:00Z");
    spend(&second, "home-made", 1000, "2026-01-02T00:02:00Z");

    let stats = env.run(&["stats", "--json"]).json();
    assert_eq!(
        [&stats["sessions"], &stats["cost_usd"], &stats["unpriced_tokens"]],
        [&json!(3), &json!(1.5), &json!(1000)]
    );
    assert_eq!(
        costs(&stats["by_day"]).as_array().unwrap()[..2],
        [json!(["2026-01-01", 1.0]), json!(["2026-01-02", 0.5])]
    );
    assert_eq!(costs(&stats["by_project"]), json!([[env.project, 1.5]]));
    assert_eq!(costs(&stats["by_agent"]), json!([["claude", 1.5], ["codex", 0.0]]));
    assert_eq!(costs(&stats["by_model"]), json!([["claude-opus-4-7", 1.5], ["home-made", 0.0]]));
    assert_eq!(env.run(&["stats", "--json", "--since", "2026-01-02"]).json()["cost_usd"], 0.5);
    let text = env.run_ok(&["stats"]);
    assert!(
        text.starts_with("3 sessions · 301.0k tokens · $1.50")
            && text.contains("leaves out 1.0k tokens"),
        "{text}"
    );

    env.run_ok(&["prune", "--older-than", "0s"]);
    assert_eq!(env.run(&["stats", "--json"]).json(), stats);
}

#[test]
fn answers_are_counted_for_each_rule() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    for approves in [true, true, false, true] {
        answer(&client, &client.shell("npm publish"), approves);
    }
    // The client reports nothing about this call, which the user has dismissed.
    client.pre_tool_use(&client.shell("npm publish"));
    client.send("SessionEnd", json!({}));
    let rule = &env.run(&["stats", "--json"]).json()["rules"][0];
    assert_eq!(["questions", "approved", "refused"].map(|key| &rule[key]), [5, 3, 2]);
    assert_eq!(rule["always_approved"], Value::Null);
}

#[test]
fn suggested_setting_silences_a_rule_that_is_always_approved() {
    let declared = "[policy.rules.mine]\ncommand = 'make ship'\nmessage = 'm'\nremedy = 'r'\n";
    let calls = [
        ("", "Bash", json!({"command": "cd web && npm publish --tag next"})),
        ("", "mcp__mail__send_email", json!({"to": "a@example.com"})),
        ("", "Read", json!({"file_path": ".env"})),
        ("", "Write", json!({"file_path": "/srv/notes.txt", "content": "x"})),
        (declared, "Bash", json!({"command": "make ship"})),
    ];
    for (table, tool, input) in calls {
        let env = TestEnv::new();
        env.write(".env", "MODE=local");
        configure(
            &env,
            &if table.is_empty() { String::new() } else { format!("{table}action = 'ask'") },
        );
        let [asked @ .., later] =
            ["a", "b", "c", "d"].map(|name| Client::new(&env, "claude").in_session(name));
        for client in &asked {
            assert!(!env.run_ok(&["stats"]).contains("always approved"));
            answer(client, &client.call(tool, input.clone()), true);
        }
        let text = env.run_ok(&["stats"]);
        let (_, setting) =
            text.split_once("run `fusebox trust`:\n").unwrap_or_else(|| panic!("{text}"));
        configure(&env, &setting.replace("[policy.rules.mine]\n", table));
        let reply = later.pre_tool_use(&later.call(tool, input));
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], Value::Null, "{setting}");
    }
}

#[test]
fn probes_of_doctor_are_not_counted() {
    let env = TestEnv::new();
    env.run_ok(&["init", "claude"]);
    env.run(&["doctor"]);
    assert!(env.run(&["audit", "--json"]).json()["pruned_sessions"].as_u64() > Some(0));
    assert_eq!(env.run(&["stats", "--json"]).json()["sessions"], 0);
}

#[test]
fn earlier_sessions_get_the_same_figures_as_new_ones() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    client.prompt("Go.");
    spend(&client, "claude-opus-4-7", 100_000, "2026-01-01T10:00:00Z");
    answer(&client, &client.shell("npm publish"), true);
    let read = || (env.run(&["stats", "--json"]).json(), log(&env, &[]));
    let expected = read();

    let forget = "DELETE FROM log; DELETE FROM spend; DELETE FROM rule_counts;
        UPDATE sessions SET activity = 'unindexed', state = json_remove(state, '$.index')";
    env.journal().execute_batch(forget).unwrap();
    client.run("pwd", || ());
    assert_eq!([read(), read()], [expected.clone(), expected]);

    env.journal().execute_batch(forget).unwrap();
    Client::new(&env, "codex").prompt("Go.");
    env.journal().execute_batch("UPDATE records SET body = '{' WHERE id = 3").unwrap();
    let output = env.run(&["stats", "--json"]);
    assert!(
        output.json()["sessions"] == 1
            && output.stderr.contains("cannot index the claude session s1"),
        "{output:#?}"
    );
}

#[test]
fn suggestion_covers_the_words_that_the_approved_commands_share() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    for command in ["npm publish --tag a", "npm publish", "cargo publish -p a"] {
        answer(&client, &client.shell(command), true);
    }
    assert!(
        env.run_ok(&["stats"])
            .ends_with("exempt_commands = [\"cargo publish -p a\", \"npm publish\"]\n")
    );
}
