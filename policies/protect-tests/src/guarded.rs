//! Classifies protected files by their paths.

use serde::{Deserialize, Serialize};

const TEST_DIRECTORIES: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "spec",
    "e2e",
    "cypress",
    "androidTest",
    "Tests",
    "integration_test",
];
const TEST_PREFIXES: &[&str] = &["test_", "test-"];
/// Suffixes of a file name without its extension.
const TEST_SUFFIXES: &[&str] = &[
    "_test",
    "_tests",
    "_spec",
    "_unittest",
    ".test",
    ".spec",
    ".cy",
    ".e2e-spec",
    "Test",
    "Tests",
    "Spec",
    "IT",
];
const TEST_NAMES: &[&str] = &["tests.py", "tests.rs"];
const CODE_EXTENSIONS: &[&str] = &[
    "bats", "c", "cc", "cjs", "clj", "cpp", "cs", "dart", "erl", "ex", "exs", "go", "groovy", "hs",
    "java", "js", "jsx", "kt", "lua", "m", "mjs", "mts", "php", "pl", "py", "R", "rb", "rs",
    "scala", "sh", "swift", "t", "ts", "tsx", "zig",
];

const EXPECTATION_DIRECTORIES: &[&str] = &["__snapshots__", "testdata"];
const EXPECTATION_EXTENSIONS: &[&str] = &["snap", "golden", "ambr", "feature"];
const ACCEPTANCE_LISTS: &[&str] =
    &["acceptance", "acceptance-criteria", "acceptance_criteria", "feature_list"];

const SETTINGS_DIRECTORIES: &[&str] = &[".circleci", ".buildkite", ".husky"];
/// A settings file has one of these names, with an optional leading dot and optional extensions.
const SETTINGS_NAMES: &[&str] = &[
    "azure-pipelines",
    "biome.json",
    "biome.jsonc",
    "bitbucket-pipelines",
    "checkstyle.xml",
    "clang-tidy",
    "clippy.toml",
    "codecov.yaml",
    "codecov.yml",
    "detekt.yml",
    "eslint.config",
    "eslintignore",
    "eslintrc",
    "gitlab-ci",
    "golangci",
    "Jenkinsfile",
    "mypy.ini",
    "oxlintrc",
    "phpstan.neon",
    "pre-commit-config",
    "pylintrc",
    "pyrightconfig",
    "rubocop.yml",
    "ruff.toml",
    "stylelintrc",
    "swiftlint.yml",
    "tarpaulin.toml",
    "travis.yml",
];
const RUNNER_SETTINGS_NAMES: &[&str] = &[
    "c8rc",
    "conftest.py",
    "coveragerc",
    "cypress.config",
    "jest.config",
    "karma.conf",
    "mocharc",
    "nextest.toml",
    "noxfile.py",
    "nycrc",
    "phpunit.xml",
    "playwright.config",
    "pytest.ini",
    "pytest.toml",
    "tox.ini",
    "vitest.config",
    "vitest.workspace",
];
const HIDDEN_RUNNER_SETTINGS_NAMES: &[&str] = &[".rspec", ".simplecov"];

const BUILD_FILES: &[&str] = &[
    "BUILD",
    "BUILD.bazel",
    "build.gradle",
    "build.gradle.kts",
    "Cargo.toml",
    "CMakeLists.txt",
    "composer.json",
    "deno.json",
    "justfile",
    "Makefile",
    "meson.build",
    "mix.exs",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "Rakefile",
    "setup.cfg",
    "tsconfig.json",
    "vite.config.js",
    "vite.config.ts",
];

/// These directories hold generated or third-party files. Their tests do not belong to the project.
const EXCLUDED_DIRECTORIES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".venv",
    "venv",
    "site-packages",
    "target",
    ".git",
    ".tox",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Guarded {
    Test,
    /// A snapshot or other data, in which every line is an expectation.
    Expectations,
    /// An acceptance list or a file that the user has named. No test run shows what it requires.
    Requirements,
    RunnerSettings,
    /// The settings of a linter or of CI.
    Settings,
    /// A file that holds test settings, and also much that an agent has good reason to change.
    BuildFile,
    /// A source file that may contain its own tests.
    InlineTests,
}

impl Guarded {
    pub(crate) fn by_name(path: &str, is_directory: bool) -> Option<Self> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let directories = if is_directory { path } else { parent };
        let is_under =
            |names: &[&str]| directories.split('/').any(|directory| names.contains(&directory));
        let is_setting = |setting: &&str| {
            let rest = name.trim_start_matches('.').strip_prefix(setting);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let is_acceptance_list = !CODE_EXTENSIONS.contains(&extension)
            && ACCEPTANCE_LISTS.iter().any(|list| stem.eq_ignore_ascii_case(list));

        if is_under(EXCLUDED_DIRECTORIES) {
            None
        } else if RUNNER_SETTINGS_NAMES.iter().any(is_setting)
            || HIDDEN_RUNNER_SETTINGS_NAMES.contains(&name)
        {
            Some(Self::RunnerSettings)
        } else if SETTINGS_NAMES.iter().any(is_setting)
            || name == ".flake8"
            || is_under(SETTINGS_DIRECTORIES)
            || directories.contains(".github/workflows")
        {
            Some(Self::Settings)
        } else if is_under(EXPECTATION_DIRECTORIES)
            || EXPECTATION_EXTENSIONS.contains(&extension)
            || stem.ends_with(".approved")
        {
            Some(Self::Expectations)
        } else if is_acceptance_list {
            Some(Self::Requirements)
        } else if BUILD_FILES.contains(&name) {
            Some(Self::BuildFile)
        } else if is_named_as_test(name) || (is_under(TEST_DIRECTORIES) && extension != "md") {
            Some(Self::Test)
        } else {
            (extension == "rs").then_some(Self::InlineTests)
        }
    }

    pub(crate) fn is_protected_from_deletion(self) -> bool {
        !matches!(self, Self::BuildFile | Self::InlineTests)
    }

    /// Returns whether a run of the original tests covers every change to such a file.
    pub(crate) fn holds_tests(self) -> bool {
        matches!(self, Self::Test | Self::Expectations | Self::InlineTests)
    }

    /// Returns whether a run of the original tests can cover a change to such a file.
    pub(crate) fn may_be_verified(self) -> bool {
        !matches!(self, Self::Requirements | Self::Settings)
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Test => "part of the tests",
            Self::Expectations | Self::Requirements => "a record of expected results",
            Self::RunnerSettings | Self::Settings => "a settings file for the checks",
            Self::BuildFile => "a build file",
            Self::InlineTests => "a source file that contains tests",
        }
    }
}

/// The properties of a path that decide whether a test runner finds it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Discovery<'a> {
    guarded: Option<Guarded>,
    is_named_as_test: bool,
    extension: Option<&'a str>,
}

impl<'a> Discovery<'a> {
    pub(crate) fn of(path: &'a str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        Self {
            guarded: Guarded::by_name(path, !name.contains('.')),
            is_named_as_test: is_named_as_test(name),
            extension: name.rsplit_once('.').map(|(_, extension)| extension),
        }
    }
}

fn is_named_as_test(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let has_suffix = |suffix: &&str| {
        // `UserIT` is an integration test, and `AUDIT` is not.
        let before = stem.strip_suffix(suffix).and_then(|rest| rest.chars().next_back());
        before.is_some_and(|letter| *suffix != "IT" || letter.is_lowercase())
    };
    TEST_NAMES.contains(&name)
        || ((CODE_EXTENSIONS.contains(&extension) || extension == "*")
            && (TEST_PREFIXES.iter().any(|prefix| stem.starts_with(prefix))
                || TEST_SUFFIXES.iter().any(has_suffix)))
}
