//! Lets one launch of Gemini CLI edit the project and run the check.

use fusebox_core::files::replace_file;
use serde_json::json;

use super::paths::config_dir;
use crate::agents::launch::Launch;

const PERMISSION_OPTIONS: &[&str] =
    &["--approval-mode", "-y", "--yolo", "--policy", "--allowed-tools"];

pub(super) fn grant(launch: &mut Launch) -> anyhow::Result<Option<String>> {
    if launch.find_option(PERMISSION_OPTIONS).is_some() {
        return Ok(None);
    }
    // The lowest priority lets any rule of the user's take precedence.
    let rule = json!({
        "toolName": "run_shell_command",
        "commandPrefix": launch.check_commands(),
        "decision": "allow",
        "priority": 0,
    });
    let policy = launch.temp_dir.join("gemini-policy.toml");
    replace_file(&policy, toml::to_string(&json!({ "rule": [rule] }))?)?;
    // The option replaces the user's own directory of policies, so that is named too.
    let own = Some(config_dir(launch.home).join("policies")).filter(|dir| dir.exists());
    let policies =
        own.into_iter().chain([policy]).map(|path| format!("--policy={}", path.display()));
    launch.arguments.splice(..0, policies.chain(["--approval-mode=auto_edit".to_owned()]));
    Ok(Some(format!(
        "editing files in this directory (--approval-mode auto_edit), and running `{}`",
        launch.check
    )))
}
