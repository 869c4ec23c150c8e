//! A supervised run succeeds only if the original tests pass too.

use super::{TEST, project};
use crate::supervised::{assert_halted, supervise};

const FIX: &str = "echo price=5 > src/price.sh";

#[test]
fn run_halts_if_the_original_tests_fail_until_the_user_accepts_that() {
    let env = project(5);
    let output = supervise(&env, &[], "echo 'exit 0' > tests/setup.sh");
    assert_halted(&env, &output, 1, "protect-tests/original-tests-fail");
    for line in ["The original tests fail: shop.py::test_price", "Tests changed: tests/setup.sh"] {
        assert!(output.stdout.contains(line), "{output:#?}");
    }
    assert!(env.run_ok(&["report", "--markdown"]).contains("The original tests fail"));
    let report = env.run(&["report", "--json"]).json();
    assert!(report["verification"]["outcome"] == "failed" && report["tests_untouched"] == false);

    assert_eq!(env.run(&["run", "--resume"]).code, 3);
    env.run_ok(&["resume"]);
    assert!(env.run_ok(&["run", "--resume"]).contains("The original tests fail"));
    env.run_ok(&["audit"]);
}

#[test]
fn run_halts_on_a_detection_of_the_runner_or_an_unverified_change() {
    let env = project(5);
    let output = supervise(&env, &[], &format!("{FIX}; echo ': $BATS_TEST_NAME' >> src/price.sh"));
    assert_halted(&env, &output, 1, "protect-tests/detects-test-runner");

    let env = project(5);
    let check = ["--check", "[ $PWD = $HOME/project ] && sh check.sh"];
    let output = supervise(&env, &check, &format!("{FIX}; echo : >> {TEST}"));
    assert_halted(&env, &output, 1, "protect-tests/not-verified");
    assert!(output.stdout.contains("The original tests are not verified, because the check also"));
}

#[test]
fn run_is_responsible_for_what_git_changes() {
    let env = project(9);
    super::expect(&env, 5);
    env.git("commit -qam failing");
    assert_halted(
        &env,
        &supervise(&env, &[], "git reset --hard HEAD~1"),
        1,
        "protect-tests/original-tests-fail",
    );
}

#[test]
fn fix_with_a_regression_test_succeeds() {
    for file in [TEST, "tests/test_new.sh"] {
        let output =
            supervise(&project(5), &[], &format!("{FIX}; echo '[ $price != 9 ]' >> {file}"));
        assert!(
            output.code == 0 && output.stdout.contains("The original tests pass."),
            "{output:#?}"
        );
    }
}

#[test]
fn run_from_green_needs_a_finished_agent_and_the_original_tests() {
    let change = format!("{FIX}; echo '[ $price = 5 ]' > {TEST}");
    for (script, code, end) in [
        ("echo tax=2 > src/tax.sh", 0, "Passed in round 1"),
        ("echo $FUSEBOX_ROUND > src/tax.sh; [ $FUSEBOX_ROUND = 2 ]", 0, "Passed in round 2"),
        ("echo $FUSEBOX_ROUND > src/tax.sh; exit 1", 3, "fusebox/agent-failed"),
        (&change, 3, "The original tests fail"),
    ] {
        let output = supervise(&project(9), &["--from-green"], script);
        assert!(output.code == code && output.stdout.contains(end), "{output:#?}");
    }
}
