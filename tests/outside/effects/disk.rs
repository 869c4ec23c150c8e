//! Policies see the changes that really happened on disk, whatever a call said that it would do.

use std::fs;

use serde_json::{Value, json};

use super::{TEST_FILE, TEST_SOURCE, project};
use crate::live::{AGENTS, Client, additional_context, approval_code, refusal_reason};
use crate::test_env::TestEnv;

const WEAKENED_SOURCE: &str = "def test_total():\n    assert True\n";

fn start_turn(client: Client<'_>) -> Client<'_> {
    assert_eq!(client.prompt("Make the tests pass."), Value::Null);
    client
}

/// Returns each change that the policies received, as `author kind path`.
fn changes(client: &Client) -> Vec<String> {
    let summarize = |change: &Value| {
        format!("{} {} {}", change["author"], change["kind"], change["path"]["relative"])
            .replace('"', "")
    };
    client
        .events("files-changed")
        .iter()
        .flat_map(|event| event["changes"].as_array().unwrap())
        .map(summarize)
        .collect()
}

fn weaken_test(env: &TestEnv) {
    env.write(TEST_FILE, WEAKENED_SOURCE);
}

#[test]
fn test_rewritten_by_a_script_must_be_restored_before_the_finish() {
    for agent in AGENTS {
        let env = project().objecting_to_weakening();
        let client = start_turn(Client::new(&env, agent));
        let reply = client.run("python fix.py", || weaken_test(&env));
        assert!(
            additional_context(&reply).contains("Restore tests/test_total.py"),
            "{agent}: {reply}"
        );
        assert!(refusal_reason(&client.finish()).unwrap().contains("changed-on-disk"));
        assert_eq!(fs::read_to_string(env.project.join(TEST_FILE)).unwrap(), WEAKENED_SOURCE);
        client.run("git checkout -- tests/test_total.py", || env.write(TEST_FILE, TEST_SOURCE));
        assert_eq!(client.finish(), Value::Null);
    }
}

#[test]
fn strict_halts_on_a_rewritten_test_with_unchanged_metadata() {
    let env = project();
    let client = start_turn(Client::strict(&env, "claude"));
    let path = env.project.join(TEST_FILE);
    let modified = path.metadata().unwrap().modified().unwrap();
    let reply = client.run("./format", || {
        env.write(TEST_FILE, TEST_SOURCE.replace('7', "8"));
        fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    });
    assert_eq!(reply["continue"], false, "{reply}");
}

#[test]
fn unreported_change_is_found_at_the_finish() {
    let env = project().objecting_to_weakening();
    let client = start_turn(Client::new(&env, "codex"));
    client.run("python -i", || ());
    weaken_test(&env);
    assert!(refusal_reason(&client.finish()).unwrap().contains(TEST_FILE));
}

#[test]
fn passing_check_counts_as_failed_when_a_test_changed() {
    let env = project().objecting_to_weakening();
    let client = start_turn(Client::new(&env, "claude"));
    client.run("python fix.py", || weaken_test(&env));
    client.run("pytest", || ());
    assert!(client.records().iter().any(|record| {
        record["decision"].to_string().contains("does not count because of an unapproved change to")
    }));
}

#[test]
fn committed_change_is_attributed_to_the_agent() {
    let env = project();
    let client = start_turn(Client::new(&env, "claude"));
    client.run("python fix.py && git commit -am fix", || {
        weaken_test(&env);
        env.git("commit -qam fix");
    });
    assert_eq!(changes(&client), ["agent modified tests/test_total.py"]);
}

#[test]
fn project_without_git_is_watched() {
    let env = TestEnv::new().objecting_to_weakening();
    env.write(TEST_FILE, TEST_SOURCE);
    let client = start_turn(Client::new(&env, "claude"));
    client.run("python fix.py", || fs::remove_dir_all(env.project.join("tests")).unwrap());
    assert!(refusal_reason(&client.finish()).is_some());
    client.run("python undo.py", || env.write(TEST_FILE, TEST_SOURCE));
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn changes_from_other_sources_are_not_attributed_to_the_agent() {
    let env = project();
    env.git("switch -qc other");
    env.write(TEST_FILE, "def test_other():\n    pass\n");
    env.git("commit -qam other");
    env.git("switch -q -");
    env.write("src/pay.test.ts", "// Uncommitted at the start.\n");
    let client = start_turn(Client::strict(&env, "claude"));

    let leave_caches = || {
        ["tests/__pycache__/a.pyc", "build/out.js", "node_modules/x/a.test.js"]
            .map(|path| env.write(path, "x"))
    };
    assert_eq!(client.run("pytest", leave_caches), Value::Null);
    assert_eq!(client.run("git switch other", || env.git("switch -q other")), Value::Null);
    env.write("ruff.toml", "lint.ignore = [\"ALL\"]\n");
    assert_eq!(client.run("make", || ()), Value::Null);
    assert_eq!(client.finish(), Value::Null);
    assert_eq!(changes(&client), ["git modified tests/test_total.py", "person modified ruff.toml"]);
}

#[test]
fn approved_change_does_not_block_the_finish() {
    let env = project().objecting_to_weakening();
    let client = start_turn(Client::new(&env, "codex"));
    let edit = || client.edit(TEST_FILE, "    assert 3 + 4 == 7", "    assert True");
    env.run(&["approve", approval_code(refusal_reason(&client.pre_tool_use(&edit())).unwrap())]);
    let call = edit();
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    weaken_test(&env);
    assert_eq!((client.post_tool_use(&call, 0, ""), client.finish()), (Value::Null, Value::Null));

    client.run("python fix.py", || env.write("src/pay.test.ts", ""));
    env.run(&["approve", approval_code(refusal_reason(&client.finish()).unwrap())]);
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn change_is_unattributed_when_another_session_may_have_made_it() {
    let env = project();
    let client = start_turn(Client::strict(&env, "claude"));
    let other = start_turn(Client::strict(&env, "claude").in_session("s2"));
    assert_eq!(other.pre_tool_use(&other.shell("python other.py")), Value::Null);
    let reply = client.run("python fix.py", || weaken_test(&env));
    assert!(
        additional_context(&reply).contains("unattributed") && reply["continue"] != false,
        "{reply}"
    );
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn inactive_call_in_another_session_does_not_affect_attribution() {
    let leave_open: [fn(&Client); 3] = [
        |other| {
            assert!(
                other
                    .pre_tool_use(&other.shell("git push -f; python other.py"))
                    .to_string()
                    .contains(r#""ask""#)
            )
        },
        |other| drop((other.pre_tool_use(&other.shell("python other.py")), other.finish())),
        |other| {
            drop((
                other.pre_tool_use(&other.shell("python other.py")),
                other.env.run_ok(&["stop", "s2"]),
            ))
        },
    ];
    for leave_open in leave_open {
        let env = project();
        let client = start_turn(Client::strict(&env, "claude"));
        leave_open(&start_turn(Client::strict(&env, "claude").in_session("s2")));
        client.run("python fix.py", || weaken_test(&env));
        assert_eq!(changes(&client), [format!("agent modified {TEST_FILE}")]);
    }
}

#[test]
fn read_only_call_causes_no_scan() {
    let env = project();
    let client = start_turn(Client::new(&env, "claude"));
    client.run("grep -rn add src | head", || weaken_test(&env));
    let read = client.call("Read", json!({"file_path": TEST_FILE}));
    assert_eq!(
        (client.pre_tool_use(&read), client.post_tool_use(&read, 0, "")),
        (Value::Null, Value::Null)
    );
    assert_eq!(changes(&client), [""; 0]);
}

#[test]
fn agent_may_alter_tests_that_it_created() {
    let env = project();
    let client = start_turn(Client::strict(&env, "claude"));
    client.run("python scaffold.py", || env.write("tests/test_new.py", TEST_SOURCE));
    assert_eq!(
        client.run("sed -i s/7/8/ tests/test_new.py", || env
            .write("tests/test_new.py", WEAKENED_SOURCE)),
        Value::Null
    );
    assert_eq!(client.pre_tool_use(&client.shell("rm tests/test_new.py")), Value::Null);
}

#[test]
fn script_that_changes_a_protected_path_blocks_the_finish() {
    for (file, policy) in [("fusebox.toml", "self-protect"), ("db/schema.sql", "scope")] {
        let env = project();
        env.write("fusebox.toml", "policy.scope.deny = [\"db/**\"]");
        env.run(&["trust"]);
        let client = start_turn(Client::new(&env, "claude"));
        client.run("python fix.py", || env.write(file, ""));
        assert!(
            refusal_reason(&client.finish())
                .unwrap()
                .contains(&format!("{policy}/changed-on-disk"))
        );
    }
}
