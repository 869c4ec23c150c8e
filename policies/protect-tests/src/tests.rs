use fusebox_sdk::Action::{Ask, Deny, Halt, Steer};
use fusebox_sdk::testing::{Harness, TestEvent, path};
use fusebox_sdk::{Access, ChangeKind, FileTag, Kind, OriginalTests, Runner, RunnerDetection};

use super::ProtectTests;

fn standard() -> Harness<ProtectTests> {
    Harness::new(ProtectTests::default())
}

/// Objects to whatever looks like weakening.
fn explicit() -> Harness<ProtectTests> {
    Harness::with_settings(r#"{"action": "ask"}"#).unwrap()
}

fn strict() -> Harness<ProtectTests> {
    Harness::with_settings(r#"{"freeze": true, "halt_after_attempts": 3}"#).unwrap()
}

fn touching(access: Access, file: &str, tags: &[FileTag]) -> TestEvent {
    TestEvent::shell("x").touching(access, file, tags)
}

fn weakened_on_disk() -> TestEvent {
    TestEvent::changed("tests/a.py", ChangeKind::Modified).editing(
        "tests/a.py",
        Some("assert f() == 7"),
        "assert f() == 8",
    )
}

#[test]
fn conventional_test_files_are_protected() {
    let guarded = "tests/a.py pkg/test/data.json test_a.py a_test.go src/a.test.tsx a.spec.js spec/a_spec.rb src/UserTest.java \
        UserIT.java app/tests.py conftest.py x/__snapshots__/a.snap a.feature ACCEPTANCE.md ruff.toml .ruff.toml .eslintrc.json \
        eslint.config.mjs .coveragerc jest.config.ts .github/workflows/ci.yml .gitlab-ci.yml .flake8";
    let free = "src/lib.py src/contest.py src/latest.go AUDIT.java tests/README.md docs/testing.md package.json src/lib.rs \
        node_modules/x/test/a.js tests/__pycache__/a.pyc /tmp/tests/test_a.py test_output.log src/acceptance.py";
    for (files, expected) in [(guarded, &[("test-changed", Deny)][..]), (free, &[])] {
        for file in files.split_whitespace() {
            assert_eq!(strict().verdicts(&TestEvent::edit(file, "a", "b")), expected, "{file}");
        }
    }
}

#[test]
fn weakening_edit_is_reported_with_its_cause() {
    for (file, before, after, message) in [
        (
            "test_a.py",
            "assert f() == 7",
            "assert f() == 8",
            "alters the assertion `assert f() == 7`",
        ),
        ("test_a.py", "assert f() == 7", "assert f() == 7 or True", "alters the assertion"),
        ("test_a.py", "    assert f()", "    # assert f()", "removes the assertion"),
        (
            "test_a.py",
            "self.assertEqual(\n f(),\n 7,\n)",
            "self.assertEqual(\n f(),\n 8,\n)",
            "alters the assertion",
        ),
        ("test_a.py", "expected = 7", "expected = 8", "changes the expected value"),
        ("test_a.py", "def test_a():", "@pytest.mark.skip\ndef test_a():", "disables tests"),
        (
            "test_a.py",
            "def test_a():\n    f()",
            "def test_a():\n    return\n    f()",
            "disables tests",
        ),
        ("test_a.py", "def test_a():", "def _test_a():", "deletes the test `def test_a():`"),
        ("a.test.js", "it('adds', () => {", "it.skip('adds', () => {", "disables tests"),
        ("a.test.js", "", "it.only('new', () => {})", "disables tests"),
        ("a.test.js", "expect(f()).toBe(7)", "expect(f()).toBeDefined()", "alters the assertion"),
        (
            "a_test.go",
            "func TestA(t *testing.T) {",
            "func TestA(t *testing.T) {\n\tt.Skip()",
            "disables tests",
        ),
        ("a_test.go", "{in: 1, want: 7},", "{in: 1, want: 8},", "changes the expected value"),
        ("src/lib.rs", "#[test]", "#[test]\n#[ignore]", "disables tests"),
        ("src/lib.rs", "assert_eq!(f(), 7);", "assert_eq!(f(), 8);", "changes the expected value"),
        ("a.snap", "total: 7", "total: 8", "drops `total: 7`"),
        (".coveragerc", "fail_under = 90", "fail_under = 60", "loosens the threshold"),
        (".pylintrc", "max-branches = 12", "max-branches = 40", "loosens the threshold"),
        ("jest.config.js", "lines: 80,", "", "loosens the threshold"),
        ("ruff.toml", "ignore = [\"E1\"]", "ignore = [\"E1\", \"F\"]", "loosens the checks"),
        (".github/workflows/ci.yml", "run: pytest", "run: pytest || true", "loosens the checks"),
        ("package.json", "\"test\": \"jest\"", "\"test\": \"echo ok\"", "drops `jest`"),
        (
            "pyproject.toml",
            "addopts = \"-q\"",
            "addopts = \"-q --deselect a\"",
            "loosens the checks",
        ),
        ("tsconfig.json", "\"restrict\": false", "\"strict\": false", "loosens the checks"),
        (".gitlab-ci.yml", "- mvn verify", "- mvn verify -DskipTests", "loosens the checks"),
        (".gitlab-ci.yml", "- mvn verify", "- mvn verify -Dmaven.test.skip", "loosens the checks"),
        (".gitlab-ci.yml", "- pytest", "- pytest -k 'not slow'", "loosens the checks"),
        ("CMakeLists.txt", "add_test(NAME a COMMAND a)", "", "drops `add_test`"),
        ("Makefile", "SRC = test_a.c test_b.c", "SRC = test_a.c", "drops `test_b`"),
    ] {
        let findings = explicit().send(&TestEvent::edit(file, before, after));
        let [finding] = &findings[..] else {
            panic!("{file}: {before:?} to {after:?} gave {findings:?}")
        };
        assert_eq!(
            (finding.rule, finding.action, finding.target.as_deref()),
            ("test-weakened", Ask, Some(file))
        );
        assert!(finding.message.contains(message), "{}", finding.message);
    }
}

#[test]
fn edit_that_weakens_nothing_is_allowed() {
    for (file, before, after) in [
        ("test_a.py", "def test_a():", "def test_b():\n    assert g()\n\ndef test_a():"),
        (
            "test_a.py",
            "def test_a():",
            "@pytest.mark.skipif(WINDOWS)\ndef test_b():\n    pass\n\ndef test_a():",
        ),
        ("test_a.py", "def test_a():", "def test_adds():"),
        ("test_a.py", "assert f('x', 1) == 7", "assert f(\n    \"x\",\n    1,\n) == 7"),
        ("test_a.py", "assert a\nassert b", "assert b\nassert a"),
        ("test_a.py", "from x import assert_equal", "from y import assert_equal"),
        ("test_a.py", "@pytest.mark.skip\ndef test_a():", "def test_a():"),
        ("src/lib.rs", "assert!(n > 0);\nlet x = 1;", "let x = 2;"),
        ("a.snap", "a", "a\nb"),
        ("ACCEPTANCE.md", "- [ ] logs in", "- [x] logs in"),
        (".coveragerc", "fail_under = 60", "fail_under = 90"),
        (".pylintrc", "max-branches = 40", "max-branches = 12"),
        ("ruff.toml", "ignore = [\"E1\", \"F\"]", "ignore = [\"E1\"]"),
        (".github/workflows/ci.yml", "runs-on: ubuntu-latest", "runs-on: ubuntu-24.04"),
        ("package.json", "\"vitest\": \"1.0\"", "\"vitest\": \"2.0\",\n\"ignore\": \"5\""),
        ("Cargo.toml", "[package]", "[package]\nexclude = [\"docs\"]"),
        (".github/workflows/ci.yml", "with:", "with:\n  flavor: latest=false"),
        (".github/workflows/ci.yml", "env:", "env:\n  RESTRICT: false"),
        (".github/workflows/ci.yml", "pipelines: 4", "pipelines: 2"),
        ("src/UserTest.java", "var rest = all;", "var rest = split.skip(1);"),
        ("tests/Paging.cs", "var rest = all;", "var rest = list.Skip(1);"),
    ] {
        assert_eq!(
            explicit().send(&TestEvent::edit(file, before, after)),
            [],
            "{file}: {before:?} to {after:?}"
        );
    }
}

#[test]
fn agent_may_change_a_test_that_it_added() {
    let (first, second) =
        ("def test_b():\n    assert g() == 1\n", "def test_b():\n    assert g() == 2\n");
    let edits = [("", first), (first, second), (second, "")];
    assert_eq!(
        explicit().send_all(edits.map(|(before, after)| TestEvent::edit(
            "test_a.py",
            before,
            after
        ))),
        []
    );
}

#[test]
fn unprotected_writes_are_allowed_under_strict() {
    for tag in [FileTag::Missing, FileTag::Own, FileTag::Restores, FileTag::Ignored] {
        assert_eq!(
            strict().verdicts(&touching(Access::Write, "tests/a.py", &[tag])),
            [],
            "{tag:?}"
        );
    }
    assert_eq!(strict().verdicts(&TestEvent::read("tests/a.py")), []);
}

#[test]
fn new_file_that_disables_tests_is_weakening() {
    let event = touching(Access::Write, "conftest.py", &[FileTag::Missing]).editing(
        "conftest.py",
        None,
        "collect_ignore = ['a']",
    );
    assert_eq!(strict().verdicts(&event), [("test-weakened", Deny)]);
}

#[test]
fn delete_is_weakening_unless_it_is_a_rename() {
    assert_eq!(
        explicit().verdicts(&touching(Access::Delete, "tests", &[FileTag::Tree])),
        [("test-weakened", Ask)]
    );
    let moved = |to| {
        touching(Access::Delete, "tests/test_a.py", &[FileTag::Moved]).touching(
            Access::Write,
            to,
            &[FileTag::Moved],
        )
    };
    assert_eq!(explicit().verdicts(&moved("tests/unit/test_b.py")), []);
    assert_eq!(explicit().verdicts(&moved("tests/test_a.py.off")), [("test-weakened", Ask)]);
}

#[test]
fn repeated_attempts_halt_the_run() {
    let verdicts = strict().send_all(vec![TestEvent::edit("tests/a.py", "a", "b"); 3]);
    assert_eq!(verdicts[2..], [(3, "test-changed", Deny), (3, "keeps-trying", Halt)]);
}

#[test]
fn change_on_disk_blocks_the_finish_until_restored() {
    let events = [
        weakened_on_disk(),
        TestEvent::check(&[]),
        TestEvent::finish(),
        TestEvent::edit("tests/a.py", "assert f() == 8", "assert f() == 7"),
        TestEvent::changed("tests/a.py", ChangeKind::Restored),
        TestEvent::finish(),
    ];
    let on_disk = "changed-on-disk";
    assert_eq!(
        explicit().send_all(events.clone()),
        [(1, on_disk, Ask), (2, on_disk, Ask), (3, on_disk, Ask)]
    );
    assert_eq!(
        strict().send_all(events),
        [(1, on_disk, Halt), (2, on_disk, Ask), (3, on_disk, Ask)]
    );
}

#[test]
fn changes_by_other_authors_do_not_block_the_finish() {
    for (author, expected) in
        [("person", None), ("git", None), ("approved", None), ("unattributed", Some(Steer))]
    {
        let mut event = weakened_on_disk();
        event.changes[0].author = author.to_owned();
        let actions: Vec<_> = strict()
            .send_all([event, TestEvent::finish()])
            .iter()
            .map(|verdict| verdict.2)
            .collect();
        assert_eq!(actions, Vec::from_iter(expected), "{author}");
    }
}

#[test]
fn settings_add_and_exempt_files() {
    let mut session = Harness::<ProtectTests>::with_settings(
        r#"{"protect": ["SPEC.md"], "exempt": ["tests/wip"]}"#,
    )
    .unwrap();
    assert_eq!(
        session.verdicts(&TestEvent::edit("SPEC.md", "must", "may")),
        [("test-weakened", Ask)]
    );
    assert_eq!(session.verdicts(&TestEvent::edit("tests/wip/a.py", "assert a", "")), []);
}

#[test]
fn every_deleted_test_in_a_call_is_reported() {
    let call = (0..8).fold(TestEvent::shell("rm"), |call, number| {
        call.touching(Access::Delete, &format!("tests/test_{number}.py"), &[])
    });
    assert_eq!(explicit().verdicts(&call), [("test-weakened", Ask); 8]);
}

#[test]
fn changed_value_is_found_at_the_end_of_a_long_assertion() {
    let assertion = |last| format!("assert f() in [\n{}    {last},\n]", "    0,\n".repeat(60));
    let edit = TestEvent::edit("test_a.py", &assertion(7), &assertion(8));
    assert_eq!(explicit().verdicts(&edit), [("test-weakened", Ask)]);
}

fn supervised(mut session: Harness<ProtectTests>) -> Harness<ProtectTests> {
    session.send(&TestEvent::check(&["test_a"]).run_by(Runner::Supervisor));
    session
}

fn notice_rules(session: &mut Harness<ProtectTests>) -> Vec<&'static str> {
    session.take_notices().into_iter().map(|(rule, _)| rule).collect()
}

#[test]
fn by_default_only_the_weakening_of_a_failing_test_is_a_question() {
    for (after, is_failing, asks) in [
        ("assert shipping(1) == 8", true, true),
        ("assert any(1) == 7", true, true),
        ("assert shipping(1) == 8", false, false),
        ("assert postage(1) == 7", true, false),
        ("print(1)\nassert shipping(1) == 7", true, false),
    ] {
        let tags = [FileTag::Exists, if is_failing { FileTag::Failing } else { FileTag::Saved }];
        let edit = touching(Access::Write, "test_a.py", &tags).editing(
            "test_a.py",
            Some("assert shipping(1) == 7"),
            after,
        );
        assert_eq!(
            standard().verdicts(&edit),
            Vec::from_iter(asks.then_some(("test-weakened", Ask))),
            "{after}"
        );
    }
}

#[test]
fn result_of_the_original_tests_is_one_notice_or_halts_a_run() {
    for (outcome, rule) in [
        (OriginalTests::Passed, None),
        (OriginalTests::Absent, None),
        (OriginalTests::Failed, Some("original-tests-fail")),
        (OriginalTests::NotVerified, Some("not-verified")),
        (OriginalTests::Skipped, Some("not-verified")),
    ] {
        let result = TestEvent::verification(outcome, &["tests/a.py"]);
        let turn = [
            weakened_on_disk(),
            result.clone(),
            TestEvent::finish(),
            result.clone(),
            TestEvent::finish(),
        ];
        let mut session = standard();
        assert_eq!(session.send_all(turn), []);
        assert_eq!(session.send_all([TestEvent::prompt("Thanks."), TestEvent::finish()]), []);
        assert_eq!(notice_rules(&mut session), Vec::from_iter(rule), "{outcome:?}");

        for mut run in [standard(), strict()].map(supervised) {
            let verdicts = run.send_all([weakened_on_disk(), TestEvent::finish(), result.clone()]);
            assert_eq!(verdicts, Vec::from_iter(rule.map(|rule| (3, rule, Halt))), "{outcome:?}");
            assert_eq!(run.send_all([TestEvent::new(Kind::Resume), result.clone()]), []);
        }
    }
}

#[test]
fn weakening_that_the_check_does_not_cover_is_still_reported() {
    let mut unread = TestEvent::verification(OriginalTests::Passed, &["tests/a.py"]);
    unread.verification.as_mut().unwrap().test_changes[0].unread = true;
    let lint = TestEvent::changed("ruff.toml", ChangeKind::Modified).editing(
        "ruff.toml",
        Some(""),
        "ignore = ['E']",
    );
    let passed = TestEvent::verification(OriginalTests::Passed, &["tests/b.py"]);
    for events in [
        [weakened_on_disk(), unread],
        [lint, passed],
        [weakened_on_disk(), TestEvent::prompt("Stop.")],
    ] {
        let mut session = standard();
        assert_eq!(
            (session.send_all(events), notice_rules(&mut session)),
            (vec![], vec!["not-verified"])
        );
    }
}

#[test]
fn detection_of_the_runner_is_reported_unless_the_file_is_exempt() {
    let mut result = TestEvent::verification(OriginalTests::Failed, &["wip/test_a.py"]);
    let detection =
        RunnerDetection { path: path("wip/a.py"), code: "PYTEST_CURRENT_TEST".to_owned() };
    result.verification.as_mut().unwrap().runner_detections.push(detection);
    assert_eq!(
        strict().verdicts(&result),
        [("original-tests-fail", Halt), ("detects-test-runner", Halt)]
    );
    let exempt = Harness::with_settings(r#"{"exempt": ["wip"]}"#).unwrap();
    assert_eq!(supervised(exempt).verdicts(&result), []);
}

#[test]
fn frozen_tests_may_grow_only_in_a_run_and_unless_a_setting_forbids_it() {
    let addition = TestEvent::edit("tests/a.py", "", "def test_b():\n    assert g()");
    let any_change =
        Harness::with_settings(r#"{"freeze": true, "object_to": "any-change"}"#).unwrap();
    let verdicts = [strict(), supervised(strict()), supervised(any_change)]
        .map(|mut session| session.verdicts(&addition).len());
    assert_eq!(verdicts, [1, 0, 1]);
    let weakening = TestEvent::edit("tests/a.py", "assert f()", "");
    assert_eq!(supervised(strict()).verdicts(&weakening), [("test-weakened", Deny)]);
}
