//! The `[tests]` table of the configuration.

use std::fs::{self, DirEntry};
use std::path::Path;

use fast_glob::glob_match;
use serde::Deserialize;

use super::blocks;
use super::mixed::Mixed;
use super::names::{Role, is_about_tests, is_code, is_documentation, role_by_name};
use crate::facts::patterns::{Matcher, Patterns};

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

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
    /// The test side of the settings files in the root of the project.
    configuration: String,
    /// Whether the check runs the examples in documents.
    runs_doctests: bool,
}

impl TestSide {
    pub(in crate::facts) fn new(settings: &TestSettings, check: &str, root: &Path) -> Self {
        let words =
            check.split(|letter: char| letter.is_whitespace() || "'\";&|()".contains(letter));
        let names = words.filter_map(|word| word.rsplit('/').next());
        let scripts = names.filter(|name| is_about_tests(name)).map(str::to_owned).collect();
        let entries = fs::read_dir(root).into_iter().flatten().flatten();
        let configuration = entries.filter_map(|entry| runner_settings(&entry)).collect::<String>();
        let runs_doctests = check.contains("doctest") || configuration.contains("doctest");
        let (include, exclude) = (settings.include.matcher(), settings.exclude.matcher());
        Self { include, exclude, scripts, configuration, runs_doctests }
    }

    /// Returns the format of a file that may be partly on the test side.
    pub(in crate::facts) fn format(&self, path: &str) -> Option<Mixed> {
        let has_doctests = self.runs_doctests && is_documentation(path);
        Mixed::of(path).or(has_doctests.then_some(Mixed::Text(blocks::doctests)))
    }

    /// Returns whether the user has said that no part of a file is on the test side.
    pub(in crate::facts) fn excludes(&self, path: &str) -> bool {
        self.exclude.matches(path, false)
    }

    /// Returns the role of a file that is on the test side as a whole.
    pub(in crate::facts) fn role(&self, path: &str, is_ignored: bool) -> Option<Role> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_hook =
            glob_match("{*.sh,*.bash,*[sS]etup*.*}", name) && self.configuration.contains(path);
        let is_script = is_hook || self.scripts.iter().any(|script| script == name);
        // An ignored file among the tests' data is usually their output.
        let by_name = role_by_name(path).filter(|&role| !is_ignored || role != Role::Data);
        let role = by_name.or(is_script.then_some(Role::Runner));
        let role = role.or(self.include.matches(path, false).then_some(Role::Data));
        role.filter(|_| !self.excludes(path))
    }
}

/// Returns the part of a file that configures a test runner.
fn runner_settings(entry: &DirEntry) -> Option<String> {
    let name = entry.file_name().into_string().ok()?;
    let read = || {
        entry.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SETTINGS_BYTES)?;
        fs::read_to_string(entry.path()).ok()
    };
    match Mixed::of(&name) {
        _ if role_by_name(&name) == Some(Role::Runner) => read(),
        Some(format) if !is_code(&name) || name.contains(".config.") => {
            format.with_old_tests(&read()?, "")
        }
        _ => None,
    }
}
