//! Adds hooks and permissions to one launch of Codex.

use anyhow::ensure;

use super::{settings, trust};
use crate::agents::hook_file::{Handler, JsonLayout};
use crate::agents::launch::Launch;

/// A profile counts, because it can choose a sandbox.
const PERMISSION_OPTIONS: &[&str] = &[
    "-s",
    "--sandbox",
    "-p",
    "--profile",
    "--full-auto",
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
];
const PERMISSION_SETTINGS: [&str; 2] = ["sandbox_mode", "default_permissions"];

pub(super) fn add_hooks(launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
    let switches_off = |pair: &[String]| {
        let option = pair.join("=").replace(' ', "");
        option.contains("--disable=hooks") || option.contains("features.hooks=false")
    };
    ensure!(
        !launch.arguments.windows(2).any(switches_off),
        "the command switches the `hooks` feature off, so the run cannot be guarded; remove that option"
    );
    let problems = settings::problems(launch.home, launch.dir);
    ensure!(problems.is_empty(), "{}", problems.join("; "));

    let mut options = Vec::new();
    for handler in handlers {
        let groups = toml::Value::try_from([JsonLayout::GROUPED.item(handler)])?;
        options.extend(["-c".to_owned(), format!("hooks.{}={groups}", handler.event)]);
    }
    let trust = trust::run_override(launch, &options)?;
    options.extend(["-c".to_owned(), trust]);
    insert_options(launch, options);
    Ok(())
}

pub(super) fn grant_permissions(launch: &mut Launch) -> Option<String> {
    let is_set = |key: &str| {
        settings::user_setting(launch.home, key).is_some()
            || launch
                .arguments
                .iter()
                .any(|word| word.trim_start_matches("--config=").starts_with(key))
    };
    if launch.find_option(PERMISSION_OPTIONS).is_some()
        || PERMISSION_SETTINGS.into_iter().any(is_set)
    {
        return None;
    }
    insert_options(launch, ["-s", "workspace-write"].map(str::to_owned).into());
    Some("running commands in Codex's sandbox, which can write to this directory (-s workspace-write)".to_owned())
}

/// Codex drops the options before the subcommand if the subcommand has its own `-c`.
fn insert_options(launch: &mut Launch, options: Vec<String>) {
    let subcommand = launch.arguments.iter().position(|word| word == "exec" || word == "e");
    let index = subcommand.map_or(0, |index| index + 1);
    launch.arguments.splice(index..index, options);
}
