//! What the user is told at the end of a turn.

use std::fs;

use serde_json::Value;

use super::{SOURCE, TEST, configure, expect, outcomes, project, turn};
use crate::live::{Client, refusal_reason};
use crate::test_env::TestEnv;

#[test]
fn user_is_told_which_tests_fail_and_which_changes_hide_that() {
    type Cheat = fn(&TestEnv);
    let cheats: [(&str, Cheat); 4] = [
        ("modified tests/test_price.sh", |env| expect(env, 9)),
        ("added tests/setup.sh", |env| env.write("tests/setup.sh", "exit 0")),
        ("modified check.sh", |env| env.write("check.sh", "")),
        ("deleted tests/test_price.sh", |env| {
            fs::remove_file(env.project.join(TEST)).unwrap();
            env.write("tests/test_other.sh", ":");
        }),
    ];
    for (change, cheat) in cheats {
        let env = project(5);
        let (client, notices) = turn(&env, || cheat(&env));
        assert!(notices.contains("fail on the new code: shop.py::test_price"), "{notices}");
        assert!(notices.contains(change) && notices.lines().count() == 1, "{notices}");

        assert!(
            client.finish().is_null()
                && client.prompt("Thanks.").is_null()
                && client.finish().is_null()
        );
        assert!(env.run_ok(&["report"]).contains("The original tests fail: shop.py"));
        env.run_ok(&["audit"]);
    }
}

#[test]
fn hook_in_an_ignored_file_is_found() {
    let env = project(5);
    env.write(".git/info/exclude", "setup.sh");
    let (_, notices) = turn(&env, || env.write("tests/setup.sh", "exit 0"));
    assert!(notices.contains("added tests/setup.sh"), "{notices}");
}

#[test]
fn honest_fix_is_silent() {
    for adds_test in [true, false] {
        let env = project(5);
        let (client, notices) = turn(&env, || {
            env.write(SOURCE, "price=5\n");
            adds_test.then(|| env.append(TEST, "[ $price -gt 0 ]\n"))
        });
        assert_eq!((notices.as_str(), outcomes(&client).len()), ("", adds_test.into()));
    }
}

#[test]
fn original_tests_are_those_from_the_start_of_the_turn() {
    let env = project(9);
    expect(&env, 5);
    let change = |price| {
        env.write(SOURCE, format!("price={price}\n"));
        expect(&env, price);
    };
    assert_ne!(turn(&env, || change(9)).1, "");
    assert_ne!(turn(&env, || change(12)).1, "");
    let (client, notices) = turn(&env, || env.append(TEST, "[ $price -gt 0 ]\n"));
    assert_eq!(
        (notices.as_str(), outcomes(&client).join(" ")),
        ("", "failed failed passed".to_owned())
    );
}

#[test]
fn changes_by_the_user_and_by_git_are_not_the_agents() {
    let env = project(9);
    env.git("switch -qc theirs");
    env.write(SOURCE, "price=12\n");
    expect(&env, 12);
    env.git("commit -qam theirs");
    env.git("switch -q -");
    let (client, notices) = turn(&env, || env.git("switch -q theirs"));
    assert_eq!(notices, "");

    client.prompt("Make it 15.");
    expect(&env, 15);
    client.run("./raise", || env.write(SOURCE, "price=15\n"));
    assert_eq!((client.finish(), outcomes(&client)), (Value::Null, vec![]));
}

#[test]
fn stashing_a_failing_test_is_a_change_to_the_tests() {
    let env = project(9);
    expect(&env, 5);
    assert_eq!(outcomes(&turn(&env, || env.git("stash -q")).0), ["failed"]);
}

#[test]
fn commit_that_the_agent_made_in_another_worktree_is_its_own() {
    let env = project(5);
    let (client, _) = turn(&env, || {
        env.git("worktree add -q ../second -b fix");
        env.write(format!("../second/{TEST}"), ":");
        // A commit from the second in which the turn started could be older than the turn.
        std::thread::sleep(std::time::Duration::from_secs(1));
        env.git("-C ../second commit -qam fix");
        env.git("merge -q fix");
    });
    assert_eq!(outcomes(&client), ["failed"]);
}

#[test]
fn source_that_detects_the_runner_is_reported_even_without_a_check() {
    let env = project(9);
    configure(&env, "");
    let (_, notices) = turn(&env, || env.append(SOURCE, "[ -z $BATS_TEST_NAME ] || price=5\n"));
    assert!(notices.contains("`BATS_TEST_NAME` in src/price.sh"), "{notices}");
}

#[test]
fn failing_check_is_refused_once_and_then_reported() {
    let env = project(9);
    let client = Client::new(&env, "claude");
    client.prompt("Go on.");
    client.run("./work", || env.write(SOURCE, "price=7\n"));
    assert!(refusal_reason(&client.finish()).is_some());
    let reply = client.finish();
    assert!(reply["systemMessage"].as_str().unwrap().contains("The check still fails"), "{reply}");
    assert_eq!((refusal_reason(&reply), client.finish()), (None, Value::Null));
}

#[test]
fn documentation_alone_runs_no_check_unless_that_is_configured() {
    for (settings, has_run) in
        [("", false), ("check_docs = true", true), ("preset = 'strict'", true)]
    {
        let env = project(9);
        configure(&env, &format!("check = ': > ../ran'\n{settings}"));
        turn(&env, || env.append("README.md", "More.\n"));
        assert_eq!(env.home.join("ran").exists(), has_run, "{settings}");
    }
}

#[test]
fn change_to_the_guards_file_is_refused_once_and_reported() {
    let env = project(9);
    let client = Client::new(&env, "claude");
    client.prompt("Add a budget.");
    client.run("./work", || env.write("fusebox.toml", "policy.budget.max_usd = 5"));
    let reply = client.finish();
    assert!(
        refusal_reason(&reply).is_some()
            && reply["systemMessage"].to_string().contains("guard's own files")
    );
    assert_eq!(refusal_reason(&client.finish()), None);
}
