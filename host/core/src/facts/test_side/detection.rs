//! Finds source code that detects whether a test runner is running it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_automata::PatternID;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::mixed::Mixed;

/// `"` also stands for the other kinds of quote.
const PATTERNS: &[&str] = &[
    // Python
    r#"("|\$\{?|env\.)PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)\b|\._called_from_test"#,
    r"\bpytest\.(skip|xfail|exit)\(|raise (unittest\.)?SkipTest",
    r#""_?(pytest|unittest|nose2?)" +(not +)?in +[\w.(]*(modules|argv|environ)"#,
    r#"modules(\.get\(|\[)"_?(pytest|unittest)"|"test" +in +(sys\.)?argv"#,
    r#"(startswith\(|endswith\()"(PYTEST|pytest)|"(pytest|test_)" +in .*(stack|_getframe)\("#,
    // JavaScript
    r"JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST_(WORKER|POOL)_ID|__vitest_\w+|MOCHA_WORKER_ID",
    r#"env(\.|\[")(VITEST|TEST_WORKER_INDEX)\b"#,
    r#"\b(NODE_ENV|MODE|npm_lifecycle_event)("\])? *[!=]==? *"test"|"test" *[!=]==? *process\.env"#,
    r"typeof +(jest|vi|describe|expect) *[!=]=|(global|globalThis)\.(jest|describe)\b",
    r#"(argv|execArgv).*includes\("(--test|jest|mocha|vitest)"#,
    // Go
    r#"testing\.Testing\(\)|Lookup\("test\.\w+"\)|os\.Args.*"(\.test|-test\.\w*)""#,
    // Rust
    r#"cfg!\((not\()?test\)+|cfg\(not\(test\)\)|"NEXTEST\w*"|"RUST_TEST_\w+""#,
    r"#\[cfg\(test\)\]\s*(return|if|let|match|\{)",
    // Others
    r#"Rails\.env\.test\?|defined\?\(? *(RSpec|Minitest)|(RAILS|RACK)_ENV"\] *[!=]= *"test""#,
    r"PHPUNIT_COMPOSER_INSTALL|__PHPUNIT_PHAR__|runningUnitTests\(\)|Mix\.env(\(\))? *[!=]= *:test",
    r#""org\.junit\.?|"surefire\.|"org\.gradle\.test\.worker|XCTestConfigurationFilePath"#,
    r"BATS_TEST_(NAME|FILENAME)|builtin\.is_test",
];

#[expect(clippy::expect_used, reason = "the patterns are constant, and the tests compile them")]
static DETECTOR: LazyLock<Regex> = LazyLock::new(|| {
    let patterns: Vec<_> = PATTERNS.iter().map(|pattern| pattern.replace('"', "[\"'`]")).collect();
    let bytes = syntax::Config::new().unicode(false).utf8(false);
    Regex::builder().syntax(bytes).build_many(&patterns).expect("the patterns are valid")
});

/// Counts the detections across all changed files, so that moving one does not add one.
#[derive(Default)]
pub(in crate::facts) struct Detections {
    added: BTreeMap<PatternID, isize>,
    /// The pattern, the path and the code of each detection that is new to its file.
    candidates: Vec<(PatternID, String, String)>,
}

impl Detections {
    /// Adds the two versions of a source file. A file that does not exist is empty.
    pub(in crate::facts) fn compare(&mut self, path: &str, old: &str, new: &str) {
        let (mut old, new) = (find(path, old), find(path, new));
        for (pattern, found) in &old {
            *self.added.entry(*pattern).or_default() -= found.len().cast_signed();
        }
        for (pattern, mut found) in new {
            *self.added.entry(pattern).or_default() += found.len().cast_signed();
            if found.len() > old.remove(&pattern).unwrap_or_default().len() {
                self.candidates.extend(found.pop().map(|code| (pattern, path.to_owned(), code)));
            }
        }
    }

    /// Returns the path and the code of each new detection.
    pub(in crate::facts) fn into_new(self) -> impl Iterator<Item = (String, String)> {
        let is_new = move |pattern| self.added.get(&pattern) > Some(&0);
        let new = self.candidates.into_iter().filter(move |(pattern, ..)| is_new(*pattern));
        new.map(|(_, path, code)| (path, code))
    }
}

/// Returns the matches of each pattern, apart from those in comments and in the file's own tests.
fn find(path: &str, text: &str) -> BTreeMap<PatternID, Vec<String>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    if !DETECTOR.is_match(text) {
        return found;
    }
    let source = Mixed::of(path).and_then(|format| format.with_old_tests("", text));
    let code: String = source
        .as_deref()
        .unwrap_or(text)
        .lines()
        .flat_map(|line| [without_comment(line), "\n"])
        .collect();
    for matched in DETECTOR.find_iter(&code) {
        let text = code.get(matched.range()).unwrap_or_default();
        found
            .entry(matched.pattern())
            .or_default()
            .push(text.trim_start_matches(['"', '\'']).to_owned());
    }
    found
}

fn without_comment(line: &str) -> &str {
    let is_comment =
        ["//", "/*", "* ", "# "].iter().any(|start| line.trim_start().starts_with(start));
    let end = [" # ", " // "].iter().filter_map(|mark| line.find(mark)).min();
    line.get(..if is_comment { 0 } else { end.unwrap_or(line.len()) }).unwrap_or(line)
}
