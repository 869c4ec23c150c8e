//! The `[tests]` table of the configuration.

use serde::Deserialize;

use super::names::{Role, is_about_tests, role_by_name};
use crate::facts::patterns::{Matcher, Patterns};

/// Whether the original tests are run, and which files belong to them.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TestSettings {
    /// Whether to run the original tests against the new code.
    pub verify: bool,
    include: Patterns,
    exclude: Patterns,
}

impl Default for TestSettings {
    fn default() -> Self {
        Self { verify: true, include: Patterns::NONE, exclude: Patterns::NONE }
    }
}

/// Decides which files of one project are on the test side.
pub(in crate::facts) struct TestSide {
    include: Matcher,
    exclude: Matcher,
    /// The words of the check that may name its script, as `check.sh` does in `sh check.sh`.
    scripts: Vec<String>,
}

impl TestSide {
    pub(in crate::facts) fn new(settings: &TestSettings, check: &str) -> Self {
        let words =
            check.split(|letter: char| letter.is_whitespace() || "'\";&|()".contains(letter));
        let names = words.filter_map(|word| word.rsplit('/').next());
        let scripts = names.filter(|name| is_about_tests(name)).map(str::to_owned).collect();
        Self { include: settings.include.matcher(), exclude: settings.exclude.matcher(), scripts }
    }

    /// Returns whether the user has said that no part of a file is on the test side.
    pub(in crate::facts) fn excludes(&self, path: &str) -> bool {
        self.exclude.matches(path, false)
    }

    /// Returns the role of a file that is on the test side as a whole.
    pub(in crate::facts) fn role(&self, path: &str, is_ignored: bool) -> Option<Role> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_script = self.scripts.iter().any(|script| script == name);
        // An ignored file among the tests' data is usually their output.
        let by_name = role_by_name(path).filter(|&role| !is_ignored || role != Role::Data);
        let role = by_name.or(is_script.then_some(Role::Runner));
        let role = role.or(self.include.matches(path, false).then_some(Role::Data));
        role.filter(|_| !self.excludes(path))
    }
}
