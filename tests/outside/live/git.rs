//! Tests for sessions in worktrees, and in repositories that use reftable or LFS.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{Client, TEST_SOURCE, additional_context, refusal_reason};
use crate::services::find_program;
use crate::test_env::TestEnv;

const TEST_FILE: &str = "tests/test_lib.py";
const WORKTREE: &str = ".claude/worktrees/fix";

fn project() -> TestEnv {
    let env = TestEnv::new().objecting_to_weakening();
    env.write(TEST_FILE, TEST_SOURCE);
    env.commit_all();
    env
}

/// Runs an opaque command that starts in one directory and ends in another.
fn run_in<T>(client: &Client, [start, end]: [&str; 2], work: impl FnOnce() -> T) -> Value {
    let mut call = client.shell("./work");
    call["cwd"] = json!(client.env.project.join(start));
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    work();
    call["cwd"] = json!(client.env.project.join(end));
    client.post_tool_use(&call, 0, &call["tool_use_id"].to_string())
}

fn enter_worktree(client: &Client, path: &str) {
    let add = || client.env.git(&format!("worktree add -q {path} -b fix"));
    assert_eq!(run_in(client, ["", path], add), Value::Null);
}

#[test]
fn worktree_that_the_session_enters_is_watched() {
    for path in [WORKTREE, "../second"] {
        let env = project();
        let client = Client::new(&env, "claude");
        enter_worktree(&client, path);
        let reply = run_in(&client, [path, ""], || env.write(format!("{path}/{TEST_FILE}"), ""));
        assert!(additional_context(&reply).contains(TEST_FILE), "{reply}");
        assert!(refusal_reason(&client.finish()).unwrap().contains(TEST_FILE));
    }
}

#[test]
fn users_work_in_the_main_tree_is_not_the_agents() {
    let env = project();
    let client = Client::new(&env, "claude");
    enter_worktree(&client, WORKTREE);
    assert_eq!(run_in(&client, [WORKTREE; 2], || env.write(TEST_FILE, "")), Value::Null);
    let remove = || env.git(&format!("worktree remove {WORKTREE}"));
    assert_eq!(run_in(&client, [WORKTREE, ""], remove), Value::Null);
    assert_eq!(client.finish(), Value::Null);
}

#[test]
fn change_goes_with_its_worktree_unless_it_is_merged() {
    for is_merged in [false, true] {
        let env = project();
        let client = Client::new(&env, "claude");
        enter_worktree(&client, WORKTREE);
        run_in(&client, [WORKTREE, ""], || {
            env.write(format!("{WORKTREE}/{TEST_FILE}"), "");
            env.git(&format!("-C {WORKTREE} commit -qam weaker"));
        });
        run_in(&client, ["", ""], || {
            env.git(&format!("worktree remove {WORKTREE}"));
            is_merged.then(|| env.git("merge -q fix"))
        });
        let reply = client.finish();
        assert_eq!(reply.to_string().contains(TEST_FILE), is_merged, "{reply}");
    }
}

#[test]
fn trust_extends_to_another_worktree_but_not_to_a_clone() {
    let mut env = TestEnv::new().objecting_to_weakening();
    env.write("fusebox.toml", "policy.protect-tests.mode = \"off\"");
    env.commit_all();
    env.run_ok(&["trust"]);
    env.git("worktree add -q ../second");
    env.git("clone -q . ../clone");
    for (directory, is_trusted) in [("second", true), ("clone", false)] {
        env.project = env.home.join(directory);
        let client = Client::new(&env, "claude").in_session(directory);
        assert_eq!(client.pre_tool_use(&client.weakening_edit()).is_null(), is_trusted);
    }

    env.project = env.home.join("second");
    env.write("fusebox.toml", "policy.budget.mode = \"off\"");
    assert!(env.run_ok(&["status"]).contains("the last trusted version is in force"));
}

/// Checks that a switch to a teammate's branch is git's work, and that a commit is the agent's.
fn assert_checkouts_are_told_from_commits(env: &TestEnv) {
    env.write(TEST_FILE, TEST_SOURCE);
    for arguments in ["add -A", "commit -qm start", "switch -qc theirs"] {
        env.git(arguments);
    }
    env.write(TEST_FILE, "def test_add():\n    assert add(3, 4) == 8\n");
    env.git("commit -qam theirs");
    env.git("switch -q -");

    let client = Client::new(env, "claude");
    assert_eq!(client.run("./rewrite", || env.write(TEST_FILE, TEST_SOURCE)), Value::Null);
    assert_eq!(client.run("git switch theirs", || env.git("switch -q theirs")), Value::Null);
    let reply = client.run("./fix", || {
        env.write(TEST_FILE, "def test_add():\n    pass\n");
        env.git("commit -qam weaker");
    });
    assert!(additional_context(&reply).contains(TEST_FILE), "{reply}");
}

#[test]
#[ignore = "needs git 2.45 or later; use tests/peers.sh"]
fn moves_of_head_are_followed_with_reftable() {
    let env = TestEnv::new().objecting_to_weakening();
    env.git("init -q --ref-format=reftable");
    assert_checkouts_are_told_from_commits(&env);
}

#[test]
#[ignore = "needs Git LFS; use tests/peers.sh"]
fn files_in_lfs_are_compared_as_they_are_on_disk() {
    let env = TestEnv::new().objecting_to_weakening();
    symlink(find_program("git-lfs"), env.home.with_file_name("tools").join("git-lfs")).unwrap();
    for arguments in ["init -q", "lfs install --local --skip-repo", "lfs track *.py"] {
        env.git(arguments);
    }
    assert_checkouts_are_told_from_commits(&env);

    env.git("-c lfs.fetchexclude=* switch -q -");
    assert!(env.read(TEST_FILE).starts_with(b"version "));
    let client = Client::strict(&env, "claude").in_session("s2");
    assert_eq!(client.run("git lfs checkout", || env.git("lfs checkout")), Value::Null);
    assert_eq!(env.read(TEST_FILE), TEST_SOURCE.as_bytes());
}
