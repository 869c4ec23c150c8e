//! Reads Codex's configuration and the administrator's requirements.

use std::fs;
use std::path::Path;

use toml::Value;

use super::paths::config_dir;

pub(super) const REQUIREMENTS_FILE: &str = "/etc/codex/requirements.toml";

/// Returns the value of a dotted key in the user's configuration.
pub(super) fn user_setting(home: &Path, key: &str) -> Option<Value> {
    setting(&config_dir(home).join("config.toml"), key)
}

/// Describes the settings that switch the user's hooks off.
pub(super) fn problems(home: &Path, project: &Path) -> Vec<String> {
    let (requirements, mut problems) = (Path::new(REQUIREMENTS_FILE), Vec::new());
    let flag = |path: &Path, key| setting(path, key)?.as_bool();
    if flag(requirements, "allow_managed_hooks_only") == Some(true) {
        problems.push(format!(
            "`allow_managed_hooks_only` is set in {REQUIREMENTS_FILE}, so your hooks do not run; \
             ask your administrator to remove it"
        ));
    }
    // The first file that has the setting takes precedence.
    let files = [
        requirements.to_owned(),
        project.join(".codex/config.toml"),
        config_dir(home).join("config.toml"),
    ];
    if let Some((path, false)) =
        files.iter().find_map(|path| Some((path, flag(path, "features.hooks")?)))
    {
        problems.push(format!(
            "`hooks` is false under `[features]` in {}, so no hooks run; remove that setting",
            path.display()
        ));
    }
    problems
}

fn setting(path: &Path, key: &str) -> Option<Value> {
    // The error's message quotes the file, which can contain credentials.
    let log = |_: &_| tracing::warn!("{} is not valid TOML", path.display());
    let table = fs::read_to_string(path).ok()?.parse::<toml::Table>().inspect_err(log).ok()?;
    key.split('.').try_fold(&Value::Table(table), |value, part| value.get(part)).cloned()
}
