//! Classifies files by the conventional names of tests, their data and their runners' settings.

use fast_glob::glob_match;

const CODE_EXTENSIONS: &[&str] = &[
    "bash", "bats", "c", "cc", "cjs", "clj", "cpp", "cs", "cts", "dart", "erl", "ex", "exs", "fs",
    "go", "groovy", "h", "hpp", "hs", "java", "jl", "js", "jsx", "kt", "lua", "m", "mjs", "ml",
    "mts", "php", "pl", "py", "R", "rb", "rs", "scala", "sh", "svelte", "swift", "t", "ts", "tsx",
    "vue", "zig",
];

/// The names of runners' hooks and settings.
const RUNNER_FILES: &[&str] = &[
    "{conftest,sitecustomize,usercustomize,noxfile,pytest,unittest}.py",
    "{,.}pytest.{ini,toml}",
    "{tox.ini,tox.toml,.coveragerc,.env.test,.env.test.local}",
    "{jest,vitest,playwright,cypress,ava,karma,wdio}[.-]*{conf,config,setup,workspace}*",
    "{setupTests,setup-tests,test-setup,testSetup}.*",
    "{.mocharc,.nycrc,.c8rc,.taprc}*",
    "{.npmrc,bunfig.toml,nextest.toml,.rspec,.simplecov,phpunit.xml,phpunit.xml.dist,testng.xml}",
    "run[_-]test{,s}{,.sh,.py,.js}",
];
const RUNNER_PATHS: &str = "{**/.cargo/config{,.toml},{pytest,unittest}/*.py}";
/// The names of code files that hold tests.
const TEST_FILES: &[&str] = &[
    "test[_-]*",
    "test{,s}.*",
    "*{_test,_tests,_unittest,-test,.test,.spec,.cy,.e2e-spec,.test-d}.*",
    "*_spec.{rb,lua,js}",
    "*{Test,Tests,[a-z]IT}.{java,kt,scala,groovy,cs,fs,php,swift}",
    "*Spec.{groovy,scala,kt,hs}",
    "*.bats",
];
/// Everything in these directories belongs to the tests.
const TEST_DIRECTORIES: &[&str] = &[
    "Tests",
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
    "__tests__",
    "androidTest",
    "cypress",
    "e2e",
    "integration_test",
    "integration_tests",
    "test",
    "test-data",
    "test_data",
    "test-helpers",
    "test-utils",
    "test_helpers",
    "test_support",
    "test_utils",
    "testdata",
    "tests",
    "testutil",
    "testutils",
];
/// Code in these directories may be part of the product, but other files belong to the tests.
const DATA_DIRECTORIES: &[&str] = &["expected", "fixtures", "golden", "goldens", "snapshots"];
const DATA_FILES: &str = "{expected*,*.{snap,golden,ambr,feature,expected,approved.*,verified.*}}";

const PROSE_FILES: &str = "*.{md,mdx,markdown,rst,adoc}";
const PROSE_NAMES: &str =
    "{AUTHORS,CHANGELOG,CHANGES,CONTRIBUTING,COPYING,LICENSE,NOTES,NOTICE,README,TODO}{,-*,.txt}";
const DOCUMENTATION_ASSETS: &str = "**/doc{,s}/**/*.{txt,html,png,jpg,jpeg,gif,svg,webp,pdf}";

/// The purpose of a file that belongs to the test side as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::facts) enum Role {
    /// A hook or the settings of a test runner.
    Runner,
    Test,
    /// A fixture, a snapshot or a golden file.
    Data,
}

/// Returns the role of a file with this relative path, or `None` if it is not on the test side.
pub(in crate::facts) fn role_by_name(path: &str) -> Option<Role> {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_named = |patterns: &[&str]| patterns.iter().any(|pattern| glob_match(pattern, name));
    let is_under = |names: &[&str]| parent.split('/').any(|directory| names.contains(&directory));
    // The last name counts too, because a directory of tests can be replaced with a symlink.
    let is_in_tests = is_under(TEST_DIRECTORIES) || TEST_DIRECTORIES.contains(&name);
    if is_named(RUNNER_FILES) || glob_match(RUNNER_PATHS, path) {
        Some(Role::Runner)
    } else if is_code(name) {
        (is_in_tests || is_named(TEST_FILES) || is_under(&["spec"]) || path.starts_with("testing/"))
            .then_some(Role::Test)
    } else {
        let is_data = is_in_tests || is_under(DATA_DIRECTORIES) || glob_match(DATA_FILES, name);
        (is_data && !name.starts_with("README")).then_some(Role::Data)
    }
}

/// Returns whether a file is a test, or is in a language whose source files usually hold tests.
pub(in crate::facts) fn may_contain_tests(path: &str) -> bool {
    role_by_name(path) == Some(Role::Test)
        || glob_match("**/*.{rs,zig}", path.trim_start_matches('/'))
}

pub(in crate::facts) fn is_code(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&extension))
}

pub(in crate::facts) fn is_documentation(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_prose = glob_match(PROSE_FILES, name)
        || glob_match(PROSE_NAMES, name)
        || glob_match(DOCUMENTATION_ASSETS, path);
    is_prose && role_by_name(path).is_none()
}

/// Returns whether the name of a script, a task or a section says that it runs the tests.
pub(super) fn is_about_tests(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| {
        let word = word.trim_start_matches("pre").trim_start_matches("post").trim_end_matches('s');
        ["test", "pytest", "unittest", "runtest", "spec", "check", "verify", "coverage", "ci"]
            .contains(&word)
    })
}

/// Returns whether a command starts a test runner.
pub(super) fn runs_tests(command: &str) -> bool {
    let runners =
        ["ava", "jest", "mocha", "nextest", "phpunit", "pytest", "rspec", "unittest", "vitest"];
    let phrases = ["--test", "bun test", "cargo test", "deno test", "go test", "playwright test"];
    command.split(|letter: char| !letter.is_alphanumeric()).any(|word| runners.contains(&word))
        || phrases.iter().any(|phrase| command.contains(phrase))
}
