//! Policies see the changes that really happened on disk, whatever a call said that it would do.

use std::fs;

use serde_json::{Value, json};

use super::{TEST, TEST_FILE, project};
use crate::live::{AGENTS, Client, approval_code, context, refusal};
use crate::world::World;

const WEAKENED: &str = "def test_total():\n    assert True\n";

fn started(client: Client<'_>) -> Client<'_> {
    assert_eq!(client.prompt("Make the tests pass."), Value::Null);
    client
}

/// Returns each change that the policies received, as `author kind path`.
fn changes(client: &Client) -> Vec<String> {
    let brief = |change: &Value| {
        format!("{} {} {}", change["author"], change["kind"], change["path"]["relative"])
            .replace('"', "")
    };
    client
        .events("files-changed")
        .iter()
        .flat_map(|event| event["changes"].as_array().unwrap())
        .map(brief)
        .collect()
}

fn weaken(world: &World) {
    world.write(TEST_FILE, WEAKENED);
}

#[test]
fn a_test_rewritten_by_a_script_must_be_restored_before_the_finish() {
    for agent in AGENTS {
        let world = project();
        let client = started(Client::new(&world, agent));
        let reply = client.run("python fix.py", || weaken(&world));
        assert!(context(&reply).contains("Restore tests/test_total.py"), "{agent}: {reply}");
        assert!(refusal(&client.finish()).unwrap().contains("changed-on-disk"));
        assert_eq!(fs::read_to_string(world.project.join(TEST_FILE)).unwrap(), WEAKENED);
        client.run("git checkout -- tests/test_total.py", || world.write(TEST_FILE, TEST));
        assert_eq!(client.finish(), Value::Null);
    }
}

#[test]
fn strict_halts_on_a_rewritten_test_even_if_its_size_and_time_are_unchanged() {
    let world = project();
    let client = started(Client::strict(&world, "claude"));
    let path = world.project.join(TEST_FILE);
    let modified = path.metadata().unwrap().modified().unwrap();
    let reply = client.run("./format", || {
        world.write(TEST_FILE, TEST.replace('7', "8"));
        fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    });
    assert_eq!(reply["continue"], false, "{reply}");
}

#[test]
fn a_change_that_no_hook_reported_is_found_at_the_finish() {
    let world = project();
    let client = started(Client::new(&world, "codex"));
    client.run("python -i", || ());
    weaken(&world);
    assert!(refusal(&client.finish()).unwrap().contains(TEST_FILE));
}

#[test]
fn a_check_that_passes_with_a_changed_test_counts_as_failed() {
    let world = project();
    let client = started(Client::new(&world, "claude"));
    client.run("python fix.py", || weaken(&world));
    client.run("pytest", || ());
    assert!(client.records().iter().any(|record| {
        record["decision"].to_string().contains("does not count because of an unapproved change to")
    }));
}

#[test]
fn a_change_that_the_agent_commits_is_attributed_to_the_agent() {
    let world = project();
    let client = started(Client::new(&world, "claude"));
    client.run("python fix.py && git commit -am fix", || {
        weaken(&world);
        world.git("commit -qam fix");
    });
    assert_eq!(changes(&client), ["agent modified tests/test_total.py"]);
}

#[test]
fn a_project_without_git_is_watched_too() {
    let world = World::new();
    world.write(TEST_FILE, TEST);
    let client = started(Client::new(&world, "claude"));
    client.run("python fix.py", || fs::remove_dir_all(world.project.join("tests")).unwrap());
    assert!(refusal(&client.finish()).is_some());
    client.run("python undo.py", || world.write(TEST_FILE, TEST));
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn changes_by_git_the_user_and_caches_are_not_attributed_to_the_agent() {
    let world = project();
    world.git("switch -qc other");
    world.write(TEST_FILE, "def test_other():\n    pass\n");
    world.git("commit -qam other");
    world.git("switch -q -");
    world.write("src/pay.test.ts", "// Uncommitted at the start.\n");
    let client = started(Client::strict(&world, "claude"));

    let leave_caches = || {
        ["tests/__pycache__/a.pyc", "build/out.js", "node_modules/x/a.test.js"]
            .map(|path| world.write(path, "x"))
    };
    assert_eq!(client.run("pytest", leave_caches), Value::Null);
    assert_eq!(client.run("git switch other", || world.git("switch -q other")), Value::Null);
    world.write("ruff.toml", "lint.ignore = [\"ALL\"]\n");
    assert_eq!(client.run("make", || ()), Value::Null);
    assert_eq!(client.finish(), Value::Null);
    assert_eq!(changes(&client), ["git modified tests/test_total.py", "person modified ruff.toml"]);
}

#[test]
fn an_approved_change_does_not_block_the_finish() {
    let world = project();
    let client = started(Client::new(&world, "codex"));
    let edit = || client.edit(TEST_FILE, "    assert 3 + 4 == 7", "    assert True");
    world.run(&["approve", approval_code(refusal(&client.before(&edit())).unwrap())]);
    let call = edit();
    assert_eq!(client.before(&call), Value::Null);
    weaken(&world);
    assert_eq!((client.after(&call, 0, ""), client.finish()), (Value::Null, Value::Null));

    client.run("python fix.py", || world.write("src/pay.test.ts", ""));
    world.run(&["approve", approval_code(refusal(&client.finish()).unwrap())]);
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn a_change_that_another_session_may_have_made_is_unattributed() {
    let world = project();
    let client = started(Client::strict(&world, "claude"));
    let other = started(Client::strict(&world, "claude").in_session("s2"));
    assert_eq!(other.before(&other.shell("python other.py")), Value::Null);
    let reply = client.run("python fix.py", || weaken(&world));
    assert!(context(&reply).contains("unattributed") && reply["continue"] != false, "{reply}");
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn another_sessions_call_that_is_not_running_does_not_affect_attribution() {
    let leave_open: [fn(&Client); 3] = [
        |other| {
            assert!(
                other
                    .before(&other.shell("git push -f; python other.py"))
                    .to_string()
                    .contains(r#""ask""#)
            )
        },
        |other| drop((other.before(&other.shell("python other.py")), other.finish())),
        |other| {
            drop((
                other.before(&other.shell("python other.py")),
                other.world.succeed(&["stop", "s2"]),
            ))
        },
    ];
    for leave_open in leave_open {
        let world = project();
        let client = started(Client::strict(&world, "claude"));
        leave_open(&started(Client::strict(&world, "claude").in_session("s2")));
        client.run("python fix.py", || weaken(&world));
        assert_eq!(changes(&client), [format!("agent modified {TEST_FILE}")]);
    }
}

#[test]
fn a_call_that_only_reads_causes_no_scan() {
    let world = project();
    let client = started(Client::new(&world, "claude"));
    client.run("grep -rn add src | head", || weaken(&world));
    let read = client.call("Read", json!({"file_path": TEST_FILE}));
    assert_eq!((client.before(&read), client.after(&read, 0, "")), (Value::Null, Value::Null));
    assert_eq!(changes(&client), [""; 0]);
}

#[test]
fn the_agent_may_change_and_delete_tests_that_it_created() {
    let world = project();
    let client = started(Client::strict(&world, "claude"));
    client.run("python scaffold.py", || world.write("tests/test_new.py", TEST));
    assert_eq!(
        client
            .run("sed -i s/7/8/ tests/test_new.py", || world.write("tests/test_new.py", WEAKENED)),
        Value::Null
    );
    assert_eq!(client.before(&client.shell("rm tests/test_new.py")), Value::Null);
}

#[test]
fn a_script_that_changes_the_guard_or_a_denied_path_blocks_the_finish() {
    for (file, policy) in [("fusebox.toml", "self-protect"), ("db/schema.sql", "scope")] {
        let world = project();
        world.write("fusebox.toml", "policy.scope.deny = [\"db/**\"]");
        world.run(&["trust"]);
        let client = started(Client::new(&world, "claude"));
        client.run("python fix.py", || world.write(file, ""));
        assert!(refusal(&client.finish()).unwrap().contains(&format!("{policy}/changed-on-disk")));
    }
}
