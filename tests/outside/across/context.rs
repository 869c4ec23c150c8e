//! The facts about who is working, and where.

use serde_json::{Value, json};

use super::{DENY, project, refusal, session};
use crate::live::Client;
use crate::services::find_program;
use crate::test_env::CommandOutput;

fn contexts(client: &Client) -> Vec<Value> {
    let all = client.records().into_iter().map(|mut record| record["event"]["context"].take());
    all.filter(Value::is_object).collect()
}

#[test]
fn context_comes_from_the_machine_and_is_recorded_when_it_changes() {
    let env = project("");
    env.git("remote add origin https://dev:made-up@example.com/acme/shop.git");
    env.write("../machine.toml", "labels.team = 'payments'");
    let machine = env.home.join("machine.toml").display().to_string().leak();
    let variables = vec![("FUSEBOX_MACHINE_CONFIG", &*machine), ("USER", "someone-else")];
    let client = Client { variables, ..Client::new(&env, "claude") };
    client.run("ls", || ());
    client.run("./switch", || env.git("checkout -q -b topic"));

    let system = |program: &str, flag| {
        CommandOutput::capture(env.program(find_program(program)).arg(flag), "")
            .stdout
            .trim()
            .to_owned()
    };
    let mut expected = json!({
        "agent": "claude", "workspace": env.project, "user": system("id", "-un"), "machine": system("uname", "-n"),
        "remote": "example.com/acme/shop", "branch": "main", "labels": {"team": "payments"},
    });
    let first = expected.clone();
    expected["branch"] = "topic".into();
    assert_eq!(contexts(&client), [first, expected]);
    env.run_ok(&["audit"]);
}

#[test]
fn branch_is_that_of_the_worktree_that_the_call_runs_in() {
    let env =
        project(&format!("[policy.rules.push]\ncommand = 'git push'\nbranch = 'main'\n{DENY}"));
    env.git("worktree add -q ../second -b topic");
    let client = session(&env, 1, true);
    let mut call = client.shell("git push");
    call["cwd"] = json!(env.home.join("second"));
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    assert!(refusal(&client, "git push").is_some());
    assert!(refusal(&client, "git checkout src/lib.py && git push").is_some());
    assert!(env.run(&["explain", "git push"]).stdout.contains("not here"));
}

#[test]
fn agent_that_starts_itself_is_halted_before_its_first_request() {
    let env = project("");
    let is_halted = |&number: &usize| {
        let client = session(&env, number, false);
        client.prompt("changelog")["continue"] == false
            || refusal(&client, "claude -p changelog").is_some()
    };
    assert_eq!((0..10).find(is_halted), Some(4));
    env.run_ok(&["audit"]);
}

#[test]
fn call_that_has_ended_or_starts_no_session_has_no_child() {
    let env = project("");
    session(&env, 0, false).run("claude -p hello", || ());
    refusal(&session(&env, 1, false), "claude --version; codex exec hello");
    let unrelated = session(&env, 2, false);
    assert_eq!(contexts(&unrelated)[0]["parent"], Value::Null);

    unrelated.run("nohup claude -p next &", || ());
    let parents = [3, 4].map(|number| contexts(&session(&env, number, false))[0]["parent"].clone());
    assert_eq!(parents, [json!("s2-"), Value::Null]);
}

#[test]
fn parent_is_found_among_the_ancestors_of_the_process() {
    let env = project("");
    let (outer, inner) =
        (Client::new(&env, "claude"), Client::new(&env, "codex").in_session("inner"));
    for client in [&outer, &inner] {
        env.write(
            format!("../{}.json", client.agent),
            client.payload("SessionStart", json!({})).to_string(),
        );
    }
    env.write("../claude", r#""$1" hook claude < ../claude.json; sh ../codex "$1"; true"#);
    env.write("../codex", r#""$1" hook codex < ../codex.json; true"#);
    CommandOutput::capture(
        env.program("sh").args(["../claude", env!("CARGO_BIN_EXE_fusebox")]),
        "",
    );
    let context = &contexts(&inner)[0];
    assert_eq!((&context["parent"], &context["depth"]), (&json!("s1"), &json!(1)));
}
