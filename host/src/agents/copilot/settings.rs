//! Describes Copilot CLI's files of hooks, and finds the settings that stop them from running.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::paths::config_dir;
use crate::agents::hook_file::{HookFormat, JsonLayout};
use crate::agents::settings::SettingsFile;

/// A hook that fails before a call denies it, so no setting is needed for that.
pub(super) const HOOK_FORMAT: HookFormat = HookFormat::Json(&JsonLayout {
    is_grouped: false,
    version: Some(1),
    command_key: "bash",
    entry: |handler| json!({ "type": "command", "bash": handler.command, "timeoutSec": handler.timeout }),
});

pub(super) fn user_hooks(home: &Path) -> PathBuf {
    config_dir(home).join("hooks/fusebox.json")
}

pub(super) fn project_hooks(root: &Path) -> PathBuf {
    root.join(".github/hooks/fusebox.json")
}

/// Returns the files in which `disableAllHooks` has an effect.
pub(super) fn files(home: &Path, root: &Path) -> Vec<PathBuf> {
    let in_project = [".github/copilot", ".claude"].into_iter().flat_map(|dir| {
        ["settings.json", "settings.local.json"].map(|name| root.join(dir).join(name))
    });
    [config_dir(home).join("settings.json"), user_hooks(home), project_hooks(root)]
        .into_iter()
        .chain(in_project)
        .collect()
}

pub(super) fn disabling_settings(home: &Path, root: &Path) -> Vec<String> {
    let disables_hooks = |path: &PathBuf| {
        SettingsFile::read_or_log(path).and_then(|file| file.value("/disableAllHooks"))
            == Some(true.into())
    };
    let describe = |path: PathBuf| {
        format!(
            "`disableAllHooks` is true in {}, so no hooks run; remove that setting",
            path.display()
        )
    };
    files(home, root).into_iter().filter(disables_hooks).map(describe).collect()
}

pub(super) fn problems(home: &Path, root: &Path) -> Vec<String> {
    let mut problems = disabling_settings(home, root);
    let config = config_dir(home).join("config.json");
    let trusted = SettingsFile::string_lists([config.clone()], "/trustedFolders");
    if project_hooks(root).exists()
        && !user_hooks(home).exists()
        && !trusted.iter().any(|folder| root.starts_with(folder))
    {
        problems.push(format!(
            "the client skips a project's hooks unless the folder is in `trustedFolders` in {}; \
             start `copilot` here and trust the folder",
            config.display()
        ));
    }
    problems
}
