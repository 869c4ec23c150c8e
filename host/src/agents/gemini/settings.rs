//! Finds the settings and variables that stop Gemini CLI's hooks from working.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;

use crate::agents::environment::is_enabled;
use crate::agents::hook_file::{is_fusebox_hook, under_root};
use crate::agents::settings::SettingsFile;

pub(super) const SYSTEM_FILE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/settings.json"
} else {
    "/etc/gemini-cli/settings.json"
};
pub(super) const SANDBOX_EFFECT: &str = "so the hooks run inside Gemini CLI's sandbox, where they \
    cannot write Fusebox's state";

/// Sets `hooksConfig.enabled` in the administrator's file, where it overrides a user's setting.
pub(super) fn force_hooks_on(root: &Path) -> anyhow::Result<()> {
    let file = SettingsFile::read(&under_root(root, SYSTEM_FILE.as_ref()))?;
    let config = file.root().object_value_or_set().object_value_or_create("hooksConfig");
    let config = config
        .with_context(|| format!("`hooksConfig` in {} is not an object", file.path().display()))?;
    match config.get("enabled") {
        Some(enabled) => enabled.set_value(true.into()),
        None => drop(config.append("enabled", true.into())),
    }
    file.save_shared()
}

/// Returns the problems in the environment, in these files, and in the administrator's file.
pub(super) fn problems(files: Vec<PathBuf>) -> Vec<String> {
    let system = env::var_os("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(SYSTEM_FILE.into());
    // The files are in order of increasing precedence.
    let files: Vec<_> = files.into_iter().chain([PathBuf::from(system)]).collect();
    let values = |pointer: &'static str| {
        files.iter().filter_map(move |path| {
            Some((path.display(), SettingsFile::read_or_log(path)?.value(pointer)?))
        })
    };

    let mut problems = Vec::new();
    if let Some((path, Value::Bool(false))) = values("/hooksConfig/enabled").next_back() {
        problems.push(format!(
            "`hooksConfig.enabled` is false in {path}, so no hooks run; remove that setting"
        ));
    }
    for (path, names) in values("/hooksConfig/disabled") {
        if names.as_array().into_iter().flatten().filter_map(Value::as_str).any(is_fusebox_hook) {
            problems.push(format!(
                "`hooksConfig.disabled` in {path} lists the Fusebox hooks, so they do not run; \
                 remove them from the list"
            ));
        }
    }
    // The variable overrides the setting, even if it is false.
    if is_enabled("GEMINI_SANDBOX") {
        problems.push(format!("GEMINI_SANDBOX is set, {SANDBOX_EFFECT}; unset that variable"));
    } else if env::var_os("GEMINI_SANDBOX").is_none_or(|value| value.is_empty())
        && let Some((path, sandbox)) = values("/tools/sandbox").next_back()
        && ![Value::Null, false.into(), "".into()]
            .contains(sandbox.get("enabled").unwrap_or(&sandbox))
    {
        problems.push(format!(
            "`tools.sandbox` is set in {path}, {SANDBOX_EFFECT}; remove that setting"
        ));
    }
    problems
}
