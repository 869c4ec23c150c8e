//! The lines by which each test runner and build tool reports its result.
//!
//! To support a runner, add an entry to [`RUNNERS`], and add samples of its output to the directory
//! of the same name in `tests/fixtures/runners`.

use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};

/// The regular expressions in an entry match from the start of a line, which has been trimmed.
pub(super) struct Runner {
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests find the samples by this name"))]
    pub(super) name: &'static str,
    lines: &'static [(Meaning, &'static str)],
    /// Whether the runner lists its failing tests as `1) name`.
    pub(super) numbers_failures: bool,
}

/// What a line says about the run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// The line counts the results of the whole run. The run passed if it counts no failures.
    Total,
    /// The line counts the results of one part of the run, such as one test binary.
    Subtotal,
    Passed,
    Failed,
    /// The line names a failing test in its first group.
    Test,
    /// Like `Test`, and the run failed even if its total counts no failures, as for a suite.
    FailedSuite,
    /// The run failed, unless another line shows that it ended normally.
    Error,
}

use Meaning::{Error, Failed, FailedSuite, Passed, Subtotal, Test, Total};

const fn runner(name: &'static str, lines: &'static [(Meaning, &'static str)]) -> Runner {
    Runner { name, lines, numbers_failures: false }
}

const fn numbering(name: &'static str, lines: &'static [(Meaning, &'static str)]) -> Runner {
    Runner { name, lines, numbers_failures: true }
}

/// If several patterns match a line, the first one is used.
#[rustfmt::skip]
pub(super) const RUNNERS: &[Runner] = &[
    // JavaScript
    runner("jest", &[
        (Total, r"(?:Tests|Test Suites): +[0-9]+ (?:failed|passed|skipped|todo)"),
        (Failed, r"● Test suite failed to run|No tests found, exiting with code 1"),
        (Failed, r"Jest: .*coverage threshold .* not met"),
        (Test, r"● (.+)"),
    ]),
    runner("vitest", &[
        (Total, r"(?:Test Files|Tests|Errors) +[0-9]+ (?:failed|passed|error)"),
        (Failed, r"No test files found, exiting with code 1"),
        (Test, r"FAIL +(.+ > .+)"),
    ]),
    numbering("mocha", &[
        (Total, r"[0-9]+ (?:passing \(|failing$)"),
        (Failed, r"Exception during run:"),
    ]),
    runner("node-spec", &[
        (Total, r"ℹ (?:fail|cancelled) [0-9]+$"),
        (FailedSuite, r"✖ (.+) \([0-9.]+ms\)$"),
    ]),
    runner("node-tap", &[
        (Total, r"# (?:fail|cancelled) +[0-9]+$"),
        (FailedSuite, r"not ok [0-9]+ - ([^#]+)$"),
    ]),
    runner("bun", &[
        (Total, r"[0-9]+ fail$"),
        (Failed, r"# Unhandled error between tests"),
        (Test, r"\(fail\) (.+?)(?: \[[0-9.]+m?s\])?$"),
    ]),
    numbering("playwright", &[
        (Total, r"[0-9]+ (?:failed|passed)(?: \([0-9.]+[a-z]+\))?$"),
        (Failed, r"[0-9]+ (?:interrupted$|errors? (?:was|were) not a part of any test)"),
        (Error, r"(?:Syntax)?Error: "),
    ]),
    runner("eslint", &[(Total, r"✖ [0-9]+ problems? \(")]),
    runner("npm", &[
        (Failed, r"npm ERR! Test failed|npm (?:ERR!|error) Lifecycle script"),
        (Failed, r"ELIFECYCLE.* (?:Test|Command) failed|error Command failed with exit code"),
    ]),
    // Python
    runner("pytest", &[
        (Total, r"=* *(?:[0-9]+ [a-z ]+, )*[0-9]+ (?:passed|failed|errors?)(?:, [0-9]+ [a-z ]+)*(?: in [0-9].*| =+)?$"),
        (Failed, r"INTERNALERROR>|ImportError while loading conftest|ERROR: file or directory not found"),
        (Failed, r"FAIL Required test coverage|!+ Interrupted: |=+ (?:FAILURES|ERRORS) =+$"),
        (Test, r"(?:FAILED|ERROR) ([^ ]+\.py.*?)(?: - .*)?$"),
        (Test, r"([^ ]+::.+) FAILED(?: |$)"),
    ]),
    runner("unittest", &[
        (Total, r"FAILED \((?:failures|errors)="),
        (Failed, r"FAILED \("),
        (Passed, r"OK(?: \(.*\))?$"),
        (Test, r"(?:FAIL|ERROR): ([^ ]+ \(.+)"),
        (Error, r"(?:ModuleNotFound|Import|Indentation)Error: "),
    ]),
    runner("sympy", &[(Total, r"=* *tests finished: [0-9]+ passed")]),
    runner("mypy", &[
        (Total, r"Found [0-9]+ errors?(?: in |\.$)"),
        (Passed, r"Success: no issues found"),
    ]),
    // Rust
    runner("cargo", &[
        (Subtotal, r"test result: (?:ok|FAILED)\."),
        (Failed, r"error: (?:could not compile|test failed|doctest failed)"),
        // The `test` profile is left out, because the tests run after it has been built.
        (Passed, r"Finished `(?:dev|release)` profile"),
        (Test, r"test (.+) \.\.\. FAILED"),
        (Test, r"([^ ]+) --- FAILED$"),
        (Test, r"---- (.+) stdout ----"),
    ]),
    runner("nextest", &[
        (Total, r"Summary \[.*\] [0-9/]+ tests? run: "),
        (Failed, r"error: test run failed"),
        (Test, r"(?:FAIL|TIMEOUT|SIG[A-Z]+) \[.*\] .* ([^ ]+)$"),
    ]),
    runner("deno", &[
        (Total, r"(?:ok|FAILED) \| [0-9]+ passed"),
        (Test, r"(.+) \.\.\. FAILED \("),
    ]),
    runner("go", &[
        (Failed, r"FAIL(?:\t|$)"),
        (Passed, r"ok +\t|PASS$"),
        (Test, r"--- FAIL: (.+) \("),
    ]),
    // Ruby, PHP and Elixir
    numbering("rspec", &[(Total, r"[0-9]+ examples?, [0-9]+ failures?")]),
    runner("minitest", &[
        (Total, r"[0-9]+ (?:runs|tests), [0-9]+ assertions, [0-9]+ failures"),
        (Test, r"([A-Za-z0-9_:]+#test_[^ :]+)(?: \[.*\])?:$"),
        (Error, r".*\((?:Load|Name|Syntax)Error\)$"),
    ]),
    numbering("phpunit", &[
        (Total, r"Tests: [0-9]+, Assertions: [0-9]+"),
        (Failed, r"(?:FAILURES|ERRORS)!$|(?:PHP )?(?:Fatal|Parse) error: |An error occurred inside PHPUnit"),
        // The line for a run that passed is the same as in unittest.
    ]),
    numbering("exunit", &[
        (Total, r"(?:[0-9]+ [a-z]+, )*[0-9]+ tests?, [0-9]+ failures?"),
        (Failed, r"== Compilation error"),
    ]),
    // The JVM, .NET and Swift
    runner("maven", &[
        (Total, r"(?:\[[A-Z]+\] )?Tests run: [0-9]+, +Failures: "),
        (Failed, r"\[INFO\] BUILD FAILURE|\[ERROR\] Failed to execute goal"),
        (Passed, r"\[INFO\] BUILD SUCCESS"),
        (Test, r"\[ERROR\] (.+?)[ -]+Time elapsed"),
    ]),
    runner("gradle", &[
        (Total, r"[0-9]+ tests? completed, [0-9]+ failed"),
        (Failed, r"BUILD FAILED"),
        (Passed, r"BUILD SUCCESSFUL"),
        (Test, r"([^>].* > .+) FAILED$"),
    ]),
    runner("dotnet", &[
        (Subtotal, r"(?:Passed|Failed)! +- Failed: +[0-9]+"),
        (Total, r"Test summary: total: [0-9]+, failed: [0-9]+"),
        (Failed, r"Test Run (?:Failed|Aborted)\.|Test run summary: Failed!|Build (?:FAILED\.|failed with)"),
        (Passed, r"Test Run Successful\.|Test run summary: Passed!"),
        (Test, r"Failed (.+) \[[<0-9 ]+ m?s\]$"),
    ]),
    runner("swift", &[
        (Total, r"Executed [0-9]+ tests?, with "),
        (Failed, r"(?:[^ ]+ +)?Test run with .* failed after|error: (?:fatalError|Exited with )"),
        (Passed, r"(?:[^ ]+ +)?Test run with .* passed after"),
        (Test, r"Test Case '(.+)' failed \("),
        (Test, r"[^ ]+ +Test (.+) failed after "),
    ]),
    // C, C++ and shell
    runner("ctest", &[
        (Total, r"[0-9]+% tests passed"),
        (Failed, r"Errors while running CTest"),
        (Test, r"[0-9]+ - (.+) \((?:Failed|Not Run|Timeout|SEGFAULT|Subprocess aborted|ILLEGAL)\)"),
    ]),
    runner("make", &[(Failed, r"g?make: \*\*\* |ninja: build stopped")]),
    runner("bats", &[(Test, r"not ok [0-9]+ ([^#]+)$")]),
];

/// A line that one of the runners prints.
pub(super) struct Line<'a> {
    pub(super) runner: &'static Runner,
    pub(super) meaning: Meaning,
    /// The name of the test, if the line has one.
    pub(super) test: Option<&'a str>,
}

fn patterns() -> impl Iterator<Item = (&'static Runner, Meaning, &'static str)> {
    RUNNERS.iter().flat_map(|runner| {
        runner.lines.iter().map(move |&(meaning, pattern)| (runner, meaning, pattern))
    })
}

/// Returns what a trimmed line means, if any runner prints it.
pub(super) fn recognize(line: &str) -> Option<Line<'_>> {
    static ALL: LazyLock<Regex> =
        LazyLock::new(|| compile(&patterns().map(|(.., pattern)| pattern).collect::<Vec<_>>()));
    let input = Input::new(line).anchored(Anchored::Yes);
    let (runner, meaning, _) = patterns().nth(ALL.search_half(&input)?.pattern().as_usize())?;
    let test = matches!(meaning, Test | FailedSuite).then(|| {
        let mut captures = ALL.create_captures();
        ALL.search_captures(&input, &mut captures);
        line.get(captures.get_group(1)?.range())
    });
    Some(Line { runner, meaning, test: test.flatten() })
}

/// Adds up the failures and errors in a line that is a [`Total`] or a [`Subtotal`].
pub(super) fn count_failures(line: &str) -> u32 {
    // Expected failures match without a group, so that they are not counted.
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        compile(&[
            r"expected failures=[0-9]+|[0-9]+ expected fail",
            r"([0-9]+) (?:tests? )?(?:fail|error|exception|timed out)",
            r"(?:[Ff]ail(?:ed|ures)?|[Ee]rrors|cancelled)(?:=|:? +)([0-9]+)",
        ])
    });
    let counts = COUNT
        .captures_iter(line)
        .filter_map(|captures| line.get(captures.get_group(1)?.range())?.parse::<u32>().ok());
    counts.fold(0, u32::saturating_add)
}

/// Returns the name in a line such as `1) name`, without the punctuation that follows it.
pub(super) fn numbered_test(line: &str) -> Option<&str> {
    let (number, name) = line.split_once(") ")?;
    number.parse::<u32>().is_ok().then(|| name.trim_end_matches([':', ' ', '─']))
}

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile them")]
fn compile(patterns: &[&str]) -> Regex {
    Regex::new_many(patterns).expect("the patterns are valid")
}
