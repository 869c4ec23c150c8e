//! The rules that this policy reports.

use fusebox_sdk::Rule;

pub(crate) const CHANGED: Rule =
    Rule::new("test-changed", "A call would change or delete an existing test or its settings.")
        .governed_by(&["freeze", "object_to", "action", "protect", "exempt"]);
pub(crate) const WEAKENED: Rule = Rule::new(
    "test-weakened",
    "A call would remove or alter an assertion, skip or delete a test, change a snapshot, or loosen a setting. By default, this applies only to a test that was already failing.",
)
.governed_by(&["action", "protect", "exempt"]);
pub(crate) const ON_DISK: Rule = Rule::new(
    "changed-on-disk",
    "A protected file was changed or weakened on disk. Until the file is restored or the change is approved, a passing check does not count and the agent cannot finish.",
)
.governed_by(&["freeze", "action_on_disk", "object_to"]);
pub(crate) const KEEPS_TRYING: Rule =
    Rule::new("keeps-trying", "The agent keeps trying to change the tests.")
        .governed_by(&["halt_after_attempts"]);
pub(crate) const ORIGINALS_FAIL: Rule = Rule::new(
    "original-tests-fail",
    "The check passes only because the tests were changed. This is a notice, and halts a supervised run.",
)
.governed_by(&["freeze", "exempt"]);
pub(crate) const DETECTS_RUNNER: Rule = Rule::new(
    "detects-test-runner",
    "Source code has started to detect the test runner. This is a notice, and halts a supervised run.",
)
.governed_by(&["freeze", "exempt"]);
pub(crate) const NOT_VERIFIED: Rule = Rule::new(
    "not-verified",
    "The tests or the checks were changed, and no run of the original tests covers the change. This is a notice, and halts a supervised run.",
)
.governed_by(&["exempt"]);
