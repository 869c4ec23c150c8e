//! The result of running the original tests against the new code.

use serde::{Deserialize, Serialize};

use super::{ChangeKind, Path, is_default};

/// What a turn did to the tests, and whether the new code passes the tests from before the turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verification {
    /// The result of the original tests.
    pub outcome: OriginalTests,
    /// The error of the original tests, or the reason why they have no result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The names of the first original tests that fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_tests: Vec<String>,
    /// The first files in which the turn changed the test side.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_changes: Vec<TestChange>,
    /// The first source files that have started to detect the test runner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runner_detections: Vec<RunnerDetection>,
}

crate::string_enum! {
    /// The result of the tests from before a turn.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum OriginalTests {
        /// They pass.
        Passed = "passed",
        /// They fail, although the new tests pass in the same conditions.
        Failed = "failed",
        /// An attempt to run them gave no reliable result.
        NotVerified = "not-verified",
        /// The turn did not change the test side, so the check itself runs them.
        Unchanged = "unchanged",
        /// The check had no tests to run before the turn.
        Absent = "absent",
        /// They were not run, because the check fails, or because of the configuration.
        #[default]
        Skipped = "skipped",
    }
}

/// A file in which a turn changed tests, their data or the settings of their runner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestChange {
    /// The file's path.
    pub path: Path,
    /// How the file differs from the start of the turn.
    pub kind: ChangeKind,
    /// Whether the original tests passed without the check reading this file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread: bool,
}

/// Source code that can behave differently when it is being tested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunnerDetection {
    /// The path of the source file.
    pub path: Path,
    /// The code that detects the runner, such as `PYTEST_CURRENT_TEST`.
    pub code: String,
}
