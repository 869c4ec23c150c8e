//! Tests for the results and rounds of checks.

use super::*;
use crate::event::{CodeChange, Event, Kind};
use crate::facts::{Analyzer, Prices, Tracker};

/// Returns the checks that result from these commands, exit codes and outputs.
fn checks(configured: Option<&str>, calls: &[(&str, i32, &str)]) -> Vec<Check> {
    let (paths, prices) = (PathResolver::recorded(Some("/project")), Prices::new([].into()));
    let (analyzer, mut tracker) =
        (Analyzer { paths: &paths, prices: &prices, check: configured }, Tracker::default());
    let events = calls.iter().flat_map(|&(command, code, output)| {
        [Event::shell("", command), Kind::ToolResult(ToolResult::exited("", code, output)).into()]
    });
    let followed = events.flat_map(|mut event| {
        analyzer.analyze(&mut event);
        tracker.record(event)
    });
    followed
        .filter_map(
            |event| if let Kind::CheckResult(check) = event.kind { Some(check) } else { None },
        )
        .collect()
}

#[test]
fn each_runners_output_is_parsed_through_a_pipe() {
    let cases = [
        (
            "pytest",
            "E   assert 1 == 2\nFAILED tests/test_a.py::test_x - assert 1 == 2\nERROR tests/test_b.py\n=== 1 failed, 3 passed, 1 error in 0.12s ===",
            2,
            "tests/test_a.py::test_x",
            "==== 4 passed, 1 warning in 0.1s ====",
        ),
        (
            "pytest -v",
            "tests/test_a.py::test_x FAILED   [ 50%]",
            1,
            "tests/test_a.py::test_x",
            "4 passed in 0.1s",
        ),
        (
            "python -m unittest",
            "FAIL: test_x (a.T.test_x)\nAssertionError: 1 != 2\nRan 3 tests in 0.001s\n\nFAILED (failures=1, expected failures=4)",
            1,
            "test_x (a.T.test_x)",
            "ERROR: test server is slow\nRan 3 tests in 0.001s\n\nOK",
        ),
        (
            "npx jest",
            "FAIL src/a.test.js\n  ● sum › adds\n    Expected: 3\nTest Suites: 1 failed, 1 total\nTests:       2 failed, 1 passed, 3 total",
            2,
            "sum › adds",
            "  ● Console\nTests:       3 passed, 3 total",
        ),
        (
            "npx vitest run",
            " FAIL  src/a.test.ts > sum > adds\n Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)",
            1,
            "src/a.test.ts > sum > adds",
            "      Tests  3 passed (3)",
        ),
        (
            "cargo test",
            "test a::x ... FAILED\n---- a::x stdout ----\ntest result: FAILED. 1 passed; 1 failed; 0 ignored\ntest result: FAILED. 0 passed; 2 failed; 0 ignored",
            3,
            "a::x",
            "test result: ok. 2 passed; 0 failed; 0 ignored",
        ),
        (
            "go test ./...",
            "--- FAIL: TestX (0.00s)\n    a_test.go:9: got 1\nFAIL\nFAIL\texample.com/a\t0.002s\nok  \texample.com/b\t0.1s",
            1,
            "TestX",
            "ok  \texample.com/a\t0.002s",
        ),
        (
            "mvn test",
            "[ERROR] a.AppTest.adds -- Time elapsed: 0.01 s <<< FAILURE!\n[ERROR] Tests run: 3, Failures: 1, Errors: 1, Skipped: 0\n[INFO] BUILD FAILURE",
            2,
            "a.AppTest.adds",
            "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS",
        ),
        (
            "./gradlew test",
            "AppTest > adds() FAILED\n3 tests completed, 1 failed\n> Task :test FAILED\nBUILD FAILED in 2s",
            1,
            "AppTest > adds()",
            "BUILD SUCCESSFUL in 2s",
        ),
    ];
    for (runner, failing, failures, test, passing) in cases {
        let command = format!("{runner} 2>&1 | tail -20");
        let found = checks(None, &[(&command, 0, failing), (&command, 0, passing)]);
        let parsed: Vec<_> = found
            .iter()
            .map(|check| {
                (check.passed, check.failures, check.failing_tests.first().map(String::as_str))
            })
            .collect();
        assert_eq!(
            parsed,
            [(false, Some(failures), Some(test)), (true, Some(0), None)],
            "{runner}"
        );
    }
}

#[test]
fn the_exit_code_counts_only_if_it_is_the_checks_own() {
    let passed = |command, code, output| {
        checks(None, &[(command, code, output)]).pop().map(|check| check.passed)
    };
    assert_eq!(passed("pytest", 0, "FAILED a.py::quoted_by_a_test"), Some(true));
    assert_eq!(passed("pytest", 1, "3 passed\ncoverage is too low"), Some(false));
    assert_eq!(passed("pytest | head -1", 0, "collected 3 items"), None);
    assert_eq!(passed("pytest | grep FAILED", 1, ""), None);
    assert_eq!(passed("pytest; grep x y", 1, "3 passed in 1s"), Some(true));
    assert_eq!(passed("pytest a; pytest b", 0, "1 failed in 1s\n3 passed in 1s"), Some(false));
    assert_eq!(passed("pytest &", 0, ""), None);
}

#[test]
fn a_failure_fingerprint_depends_only_on_the_tests_and_causes() {
    let outputs = [
        "E  assert 1 == 2\nFAILED a.py::x\n1 failed in 1s",
        "debug\nE  assert 1 == 2\nFAILED a.py::x\n1 failed, 2 passed in 9s",
        "E  assert 3 == 2\nFAILED a.py::x\n1 failed in 1s",
    ];
    let found = checks(None, &outputs.map(|output| ("pytest", 1, output)));
    assert_eq!(found[0].error, "assert 1 == 2");
    assert!(
        found[0].fingerprint == found[1].fingerprint
            && found[1].fingerprint != found[2].fingerprint
    );
}

#[test]
fn only_commands_like_the_configured_check_count() {
    let counts = |configured, command| !checks(Some(configured), &[(command, 1, "no")]).is_empty();
    assert!(
        counts("pytest tests -q", "python -m pytest tests/test_a.py")
            && !counts("pytest -q", "mypy .")
    );
    assert!(counts("cargo test", "cargo test one") && !counts("cargo test", "cargo build"));
    assert!(counts("npm test", "npm run test"));
    assert!(counts("sh ./verify.sh", "sh verify.sh") && !counts("sh verify.sh", "sh other.sh"));
}

#[test]
fn a_round_is_a_change_followed_by_a_check() {
    let commands = [
        "pytest a",
        "echo x > a.py",
        "pytest a",
        "pytest a > run.log",
        "pytest b",
        "pip install x",
        "pytest b",
        "sed -i s/x/y/ a.py && pytest a",
        "pytest b",
    ];
    let found =
        checks(None, &commands.map(|command| (command, i32::from(command.contains("pytest")), "")));
    let rounds: Vec<_> = found
        .iter()
        .map(|check| (check.since_last_run.unwrap(), check.ends_round.unwrap()))
        .collect();
    let (unchanged, possible, changed) =
        (CodeChange::Unchanged, CodeChange::Possible, CodeChange::Changed);
    assert_eq!(
        rounds,
        [
            (unchanged, false),
            (changed, true),
            (unchanged, false),
            (unchanged, false),
            (possible, true),
            (changed, true),
            (changed, false)
        ]
    );
}

/// These only add a line to the output of a runner, or have no tests to list.
const WITHOUT_SAMPLES: [&str; 4] = ["eslint", "npm", "sympy", "make"];

#[test]
fn each_runners_samples_are_read_through_a_pipe() {
    let samples =
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/runners");
    let mut wrong = Vec::new();
    for runner in runners::RUNNERS.iter().filter(|runner| !WITHOUT_SAMPLES.contains(&runner.name)) {
        for sample in ["passed", "failed", "broken"] {
            let path = samples.join(runner.name).join(sample).with_extension("txt");
            let output = std::fs::read_to_string(&path).unwrap();
            let check = checks(None, &[("make test 2>&1 | tail -50", 0, &output)]).pop();
            // Bats prints no summary, so only its failures can be seen through a pipe.
            let is_unknown = (runner.name, sample) == ("bats", "passed") && check.is_none();
            let is_right = is_unknown
                || check.as_ref().is_some_and(|check| match sample {
                    "failed" if runner.name != "mypy" => {
                        let names_test = |test: &String| test.to_lowercase().contains("adds");
                        !check.passed
                            && check.failures == Some(1)
                            && matches!(&check.failing_tests[..], [test] if names_test(test))
                    }
                    _ => check.passed == (sample == "passed"),
                });
            if !is_right {
                let found = check.map(|check| (check.passed, check.failures, check.failing_tests));
                wrong.push(format!("{}/{sample}: {found:?}", runner.name));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn failure_outside_any_test_or_without_a_summary_is_red() {
    for output in [
        "    ok 1 - adds\nnot ok 1 - sum\n  failureType: 'hookFailed'\n# pass 1\n# fail 0",
        "  ✔ adds (1.2ms)\n✖ sum (3.4ms)\nℹ pass 1\nℹ fail 0",
        "F.\n======= FAILURES =======\n_____ test_adds _____",
    ] {
        let checks = checks(None, &[("make test | head", 0, output)]);
        assert!(matches!(&checks[..], [check] if !check.passed), "{output}");
    }
}

#[test]
fn runner_is_recognised_through_its_launcher() {
    for (command, is_check) in [
        ("php vendor/bin/phpunit", true),
        ("php artisan test", true),
        ("bundle exec rake", true),
        ("deno task test", true),
        ("npx c8 --reporter lcov mocha", true),
        ("docker compose exec -T -e CI=1 web pytest -q", true),
        ("docker run --rm -v .:/app image npm test", true),
        ("php artisan migrate", false),
        ("rake --tasks", false),
        ("docker compose exec web pip install pytest", false),
    ] {
        assert_eq!(
            checks(None, &[(command, 1, "failed")]).len(),
            usize::from(is_check),
            "{command}"
        );
    }
}
