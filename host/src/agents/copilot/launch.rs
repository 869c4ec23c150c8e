//! Adds hooks and permissions to one launch of Copilot CLI.

use anyhow::ensure;
use fusebox_core::files::replace_file;
use serde_json::json;

use super::settings;
use crate::agents::hook_file::Handler;
use crate::agents::launch::Launch;

const PERMISSION_OPTIONS: &[&str] = &["--allow-all", "--allow-all-tools", "--allow-tool", "--yolo"];

/// The hooks are passed as a plugin, because no option takes hooks directly.
pub(super) fn add_hooks(launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
    let obstacles = settings::disabling_settings(launch.home, launch.dir);
    ensure!(obstacles.is_empty(), "{}", obstacles.join("; "));
    let mut dir = launch.write_hooks("hooks.json", settings::HOOK_FORMAT, handlers)?;
    dir.pop();
    let manifest =
        json!({ "name": "fusebox", "version": env!("CARGO_PKG_VERSION"), "hooks": "hooks.json" });
    replace_file(&dir.join("plugin.json"), manifest.to_string())?;
    launch.arguments.insert(0, format!("--plugin-dir={}", dir.display()));
    Ok(())
}

pub(super) fn grant_permissions(launch: &mut Launch) -> Option<String> {
    if launch.find_option(PERMISSION_OPTIONS).is_some() {
        return None;
    }
    // The client matches a rule only against a command's program.
    let program =
        |command: &str| shlex::split(command)?.into_iter().find(|word| !word.contains('='));
    let programs: Vec<_> = launch.check_commands().into_iter().filter_map(program).collect();
    let tools =
        programs.iter().map(|program| format!("shell({program}:*)")).chain(["write".to_owned()]);
    launch.arguments.splice(..0, tools.map(|tool| format!("--allow-tool={tool}")));
    Some(format!(
        "editing files in this directory (--allow-tool write), and running `{}` with any arguments",
        programs.join("`, `")
    ))
}
