//! Finds the settings and variables that stop Claude Code from running hooks.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::agents::environment::is_enabled;
use crate::agents::query::Query;
use crate::agents::settings::SettingsFile;

pub(super) const MANAGED_DIR: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};
const MODES_WITHOUT_HOOKS: [&str; 2] = ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE"];

/// Returns the problems that also affect the hooks on a command line.
pub(super) fn machine_problems() -> Vec<String> {
    let variables = MODES_WITHOUT_HOOKS.into_iter().filter(|name| is_enabled(name));
    variables
        .map(|name| format!("{name} is set, so Claude Code runs no hooks; unset that variable"))
        .chain(managed_problems(Path::new(MANAGED_DIR)))
        .collect()
}

/// Returns the problems in the user's and the project's files, given in order of precedence.
pub(super) fn file_problems(files: &[PathBuf]) -> Vec<String> {
    let disabled = last_value(files, "/disableAllHooks").filter(|(_, value)| *value == true);
    let disabled = disabled.map(|(path, _)| {
        let path = path.display();
        format!("`disableAllHooks` is set in {path}, so no hooks run; remove that setting")
    });
    let modes = MODES_WITHOUT_HOOKS.into_iter().filter_map(|name| {
        let (path, value) = last_value(files, &format!("/env/{name}"))?;
        ["1", "true"].contains(&value.as_str()?).then(|| {
            format!("{} sets {name}, so no hooks run; remove it from `env`", path.display())
        })
    });
    disabled.into_iter().chain(modes).collect()
}

/// Returns the invalid values in these files. One is enough for the client to ignore a whole file,
/// and only the client knows which values it accepts.
pub(super) fn invalid_values(files: &[PathBuf], project: &Path) -> Vec<String> {
    let mut command = Command::new("claude");
    command.arg("doctor").current_dir(project).stdin(Stdio::null());
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let report = Query::start(&mut command).and_then(|mut query| {
        let lines: Vec<_> = query.lines().collect();
        if query.has_timed_out() { Err(ErrorKind::TimedOut.into()) } else { Ok(lines) }
    });
    let report = match report {
        Ok(report) => report,
        // Copilot CLI, Cursor and VS Code use these files without Claude Code.
        Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
        Err(error) => {
            return vec![format!(
                "its settings could not be checked, because `claude doctor` failed ({error}); \
                 run that command yourself, and correct any invalid value that it lists"
            )];
        }
    };
    let problem = |line: &String| {
        let (path, cause) = line.strip_prefix("- ")?.split_once(" › ")?;
        files.iter().any(|file| file == Path::new(path)).then(|| {
            format!(
                "Claude Code ignores {path} and its hooks, because of `{cause}`; correct that value"
            )
        })
    };
    report.iter().filter_map(problem).collect()
}

fn managed_problems(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir.join("managed-settings.d")).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    files.insert(0, dir.join("managed-settings.json"));

    let problem = |key: &str| {
        let (path, value) = last_value(&files, &format!("/{key}"))?;
        // `strictPluginOnlyCustomization` can also list the features that it applies to.
        let lists_hooks = value.as_array().is_some_and(|list| list.contains(&"hooks".into()));
        (value == true || lists_hooks).then(|| {
            format!(
                "`{key}` is set in {}, so your hooks do not run; ask your administrator to remove it",
                path.display()
            )
        })
    };
    ["disableAllHooks", "allowManagedHooksOnly", "strictPluginOnlyCustomization"]
        .into_iter()
        .filter_map(problem)
        .collect()
}

/// Returns a setting from the last file that has it, because that file takes precedence.
fn last_value<'a>(files: &'a [PathBuf], pointer: &str) -> Option<(&'a PathBuf, Value)> {
    files
        .iter()
        .rev()
        .find_map(|path| Some((path, SettingsFile::read_or_log(path)?.value(pointer)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_managed_file_takes_precedence() {
        let dir = tempfile::tempdir().unwrap();
        let base =
            r#"{"allowManagedHooksOnly": true, "strictPluginOnlyCustomization": ["skills"]}"#;
        fs::write(dir.path().join("managed-settings.json"), base).unwrap();
        let problems = managed_problems(dir.path());
        assert!(matches!(&problems[..], [one] if one.starts_with("`allowManagedHooksOnly`")));

        fs::create_dir(dir.path().join("managed-settings.d")).unwrap();
        let later =
            r#"{"allowManagedHooksOnly": false, "strictPluginOnlyCustomization": ["hooks"]}"#;
        fs::write(dir.path().join("managed-settings.d/10-team.json"), later).unwrap();
        let problems = managed_problems(dir.path());
        assert!(matches!(&problems[..], [one] if one.contains("10-team.json")), "{problems:?}");
    }
}
