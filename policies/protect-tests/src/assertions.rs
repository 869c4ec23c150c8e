//! Detects weakening in test code, using the keywords of common test frameworks.

use std::collections::BTreeSet;

use crate::weakening::{Diff, OwnLines, is_comment, missing_from, quote};
use crate::words::Keywords;

static ASSERTIONS: Keywords = Keywords::new(&[
    "assert",
    "Assert",
    "ASSERT_",
    "EXPECT_",
    "REQUIRE(",
    "CHECK(",
    "expect(",
    "expect {",
    ".should",
    "shouldBe",
    "require.",
    "t.Error",
    "t.Fatal",
    "raises(",
    "warns(",
    "verify(",
    "refute",
    "t.is(",
    "t.deepEqual(",
]);
static DECLARATIONS: Keywords =
    Keywords::new(&["import ", "from ", "use ", "def ", "func ", "fn "]);
/// These words mark a line that holds an expected value, even if it asserts nothing.
static EXPECTED_VALUES: Keywords = Keywords::new(&["expect", "Expect", "want", "==", "!="]);
static DEFINITIONS: Keywords = Keywords::new(&[
    "def test",
    "async def test",
    "func Test",
    "#[test]",
    "#[tokio::test",
    "@Test",
    "@ParameterizedTest",
    "[Test",
    "[Fact",
    "[Theory",
    "it(",
    "it.",
    "it '",
    "it \"",
    "test(",
    "test.",
    "test \"",
    "xit(",
    "xtest(",
    "TEST(",
    "TEST_F(",
    "TEST_CASE(",
    "func test",
    "public function test",
]);
/// These appear before the test that they disable, or on its first line.
static SKIP_ATTRIBUTES: Keywords = Keywords::new(&[
    "mark.skip",
    "mark.xfail",
    "@unittest.skip",
    "@skip",
    "expectedFailure",
    "#[ignore",
    "#[should_panic",
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "Skip =",
    "it.skip",
    "test.skip",
    "describe.skip",
    "it.todo",
    "test.todo",
    "test.fixme",
    "test.failing",
    "go:build ignore",
]);
/// These appear inside the test that they disable.
static SKIP_CALLS: Keywords = Keywords::new(&[
    "pytest.skip(",
    "pytest.xfail(",
    "skipTest(",
    "SkipTest",
    "t.Skip",
    "this.skip(",
    "GTEST_SKIP",
    "markTestSkipped",
    "XCTSkip",
]);
/// These disable other tests, so they are reported even on a new test.
static FOCUS_MARKERS: Keywords = Keywords::new(&[
    "it.only",
    "test.only",
    "describe.only",
    "fit(",
    "fdescribe(",
    "xdescribe(",
    "pytestmark = pytest.mark.skip",
]);

/// Returns whether the line asserts something, starts a test or holds an expected value.
pub(crate) fn is_significant(line: &str) -> bool {
    is_assertion(line) || is_definition(line) || holds_expected_value(line)
}

pub(crate) fn weakened(diff: &Diff, own: &OwnLines) -> Option<String> {
    skipped(diff, own)
        .or_else(|| deleted_test(diff, own))
        .or_else(|| lost_assertion(diff, own))
        .or_else(|| {
            let line = changed_literal(diff, own, holds_expected_value)?;
            Some(format!("changes the expected value in {}", quote(line)))
        })
}

/// Detects weakening in a source file with inline tests. Most of its edits, and some of its
/// assertions, are unrelated to tests.
pub(crate) fn weakened_inline(diff: &Diff, own: &OwnLines) -> Option<String> {
    let mentions = |words: &[&str]| words.iter().any(|word| diff.after.contains(word));
    if mentions(&["#[ignore", "#[should_panic"])
        && let Some(how) = skipped(diff, own)
    {
        return Some(how);
    }
    let compares = |line: &str| line.trim_start().starts_with("assert_eq!");
    let line = mentions(&["assert_eq!"]).then(|| changed_literal(diff, own, compares))??;
    Some(format!("changes the expected value in {}", quote(line)))
}

fn is_assertion(line: &str) -> bool {
    let code = line.trim_start();
    !DECLARATIONS.start(code.as_bytes()) && ASSERTIONS.are_in(code) && !is_comment(code)
}

fn is_definition(line: &str) -> bool {
    DEFINITIONS.start(line.trim_start().as_bytes())
}

fn holds_expected_value(line: &str) -> bool {
    EXPECTED_VALUES.are_in(line) && !is_comment(line)
}

fn skipped(diff: &Diff, own: &OwnLines) -> Option<String> {
    let lines: Vec<&str> = diff.after.lines().collect();
    let added: BTreeSet<_> = diff.added_lines().into_iter().collect();
    let is_added = |line: &str| added.contains(line);
    let grew = count_definitions(&diff.after) > count_definitions(&diff.before);
    // A new test may legitimately have a skip condition.
    let is_new_test = |test: Option<&&str>| {
        test.is_some_and(|test| own.contains(test) || (grew && is_added(test)))
    };

    let skips = |&(index, line): &(usize, &&str)| {
        let code = line.trim();
        let has = |names: &Keywords| names.are_mentioned_in(code);
        let (above, below) = lines.split_at(index);
        let follows_definition = above.last().is_some_and(|previous| is_definition(previous));
        let test = if FOCUS_MARKERS.start(code.as_bytes()) {
            None
        } else if has(&SKIP_CALLS)
            || (follows_definition
                && (matches!(code, "return" | "return;") || has(&SKIP_ATTRIBUTES)))
        {
            above.iter().rfind(|line| is_definition(line))
        } else if has(&SKIP_ATTRIBUTES) || code.starts_with("xit(") || code.starts_with("xtest(") {
            below.iter().find(|line| is_definition(line))
        } else {
            return false;
        };
        (!is_comment(code) || code.starts_with("//go:")) && is_added(line) && !is_new_test(test)
    };
    let (_, line) = lines.iter().enumerate().find(skips)?;
    Some(format!("disables tests with {}", quote(line)))
}

fn count_definitions(code: &str) -> usize {
    code.lines().filter(|line| is_definition(line)).count()
}

/// Reports only a decrease in the number of tests, so that renaming a test is allowed.
fn deleted_test(diff: &Diff, own: &OwnLines) -> Option<String> {
    let mut removed = diff.removed_lines();
    removed.retain(|line| is_definition(line) && !own.contains(line));
    let added_count = diff.added_lines().into_iter().filter(|line| is_definition(line)).count();
    removed
        .first()
        .filter(|_| removed.len() > added_count)
        .map(|line| format!("deletes the test {}", quote(line)))
}

fn lost_assertion(diff: &Diff, own: &OwnLines) -> Option<String> {
    let (before, after) = (assertions_in(&diff.before), assertions_in(&diff.after));
    let lost = missing_from(before.iter().map(String::as_str), after.iter().map(String::as_str));
    let statement =
        lost.into_iter().find(|statement| !statement.lines().any(|line| own.contains(line)))?;
    let verb = if after.len() < before.len() { "removes" } else { "alters" };
    Some(format!("{verb} the assertion {}", quote(statement)))
}

/// Returns each assertion together with its continuation lines.
fn assertions_in(code: &str) -> Vec<String> {
    let depth_change = |line: &str| -> isize {
        let change = |byte| {
            isize::from(matches!(byte, b'(' | b'[')) - isize::from(matches!(byte, b')' | b']'))
        };
        line.bytes().map(change).sum()
    };
    let mut lines = code.lines();
    let mut statements = Vec::new();
    while let Some(first) = lines.find(|line| is_assertion(line)) {
        let (mut statement, mut depth) = (first.to_owned(), depth_change(first));
        // The lines are not consumed, so an unbalanced bracket in a string cannot hide later
        // assertions.
        for line in lines.clone() {
            if depth <= 0 || is_assertion(line) || is_definition(line) {
                break;
            }
            statement.extend(["\n", line]);
            depth += depth_change(line);
        }
        statements.push(statement);
    }
    statements
}

/// Finds a removed line whose replacement differs only in its literal values.
fn changed_literal<'a>(
    diff: &'a Diff,
    own: &OwnLines,
    matters: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    let added = diff.added_lines().into_iter().filter(|line| matters(line));
    let shapes: BTreeSet<String> = added.map(without_literals).collect();
    let mut removed = diff.removed_lines().into_iter();
    removed.find(|line| {
        matters(line) && !own.contains(line) && shapes.contains(&without_literals(line))
    })
}

fn without_literals(line: &str) -> String {
    let code: String = line.split(['"', '\'']).step_by(2).collect();
    let code =
        ["true", "false", "True", "False"].iter().fold(code, |code, word| code.replace(word, ""));
    code.chars()
        .filter(|letter| {
            !letter.is_ascii_digit() && !letter.is_whitespace() && !"-.".contains(*letter)
        })
        .collect()
}
