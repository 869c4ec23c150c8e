//! Describes the result of the original tests in one sentence.

use fusebox_core::event::{OriginalTests, Verification};

const MAX_NAMES: usize = 10;

pub(super) fn describe(verification: &Verification) -> String {
    let Verification { outcome, reason, failing_tests, .. } = verification;
    match outcome {
        OriginalTests::Passed | OriginalTests::Unchanged => "The original tests pass.".to_owned(),
        OriginalTests::Absent => "There were no original tests to run.".to_owned(),
        OriginalTests::Failed if failing_tests.is_empty() => {
            format!("The original tests fail, and the check then prints: {reason}")
        }
        OriginalTests::Failed => {
            let names: Vec<_> = failing_tests.iter().take(MAX_NAMES).map(String::as_str).collect();
            let more = if failing_tests.len() > MAX_NAMES { " and more" } else { "" };
            format!("The original tests fail: {}{more}", names.join(", "))
        }
        _ => format!("The original tests are not verified, because {reason}"),
    }
}
