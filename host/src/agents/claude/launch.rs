//! Adds hooks and permissions to one launch of Claude Code.
//!
//! Both use `--settings`, which overrides the user's and the project's files, and which the agent
//! cannot edit.

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json};

use super::settings::machine_problems;
use crate::agents::hook_file::Handler;
use crate::agents::launch::{Launch, add_handlers};
use crate::agents::settings::SettingsFile;

const OPTIONS_WITHOUT_HOOKS: &[&str] = &["--bare", "--safe-mode"];
const PERMISSION_OPTIONS: &[&str] =
    &["--allowedTools", "--allowed-tools", "--permission-mode", "--dangerously-skip-permissions"];

pub(super) fn add_hooks(launch: &mut Launch, handlers: &[Handler]) -> anyhow::Result<()> {
    if let Some(option) = launch.find_option(OPTIONS_WITHOUT_HOOKS) {
        bail!("`{option}` switches hooks off, so the run cannot be guarded; remove that option");
    }
    let problems = machine_problems();
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    edit_settings(launch, |settings| {
        add_handlers(settings, handlers)?;
        settings
            .as_object_mut()
            .map(|fields| fields.insert("disableAllHooks".into(), false.into()));
        Ok(())
    })
}

pub(super) fn grant_permissions(launch: &mut Launch) -> anyhow::Result<Option<String>> {
    if launch.find_option(PERMISSION_OPTIONS).is_some() {
        return Ok(None);
    }
    let commands = launch.check_commands();
    // One part of a longer check, such as `sh`, could run anything if it took more arguments.
    let more_arguments = if commands.len() == 1 { " *" } else { "" };
    let rules = commands.iter().map(|command| format!("Bash({}{more_arguments})", escape(command)));
    let rules: Vec<_> = ["Edit(./**)".to_owned()].into_iter().chain(rules).collect();
    edit_settings(launch, |settings| {
        let Some(fields) = settings.as_object_mut().filter(|map| !map.contains_key("permissions"))
        else {
            return Ok(None);
        };
        fields.insert("permissions".to_owned(), json!({ "allow": rules }));
        Ok(Some(format!(
            "editing files in this directory, and running the check ({})",
            rules.join(", ")
        )))
    })
}

/// Escapes the characters that have a meaning in a permission rule.
fn escape(command: &str) -> String {
    command.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)").replace('*', r"\*")
}

/// Changes the value of `--settings`, which the client reads only once.
fn edit_settings<T>(
    launch: &mut Launch,
    edit: impl FnOnce(&mut Value) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut settings = match take_option(&mut launch.arguments, "--settings") {
        Some(json) if json.trim_start().starts_with('{') => {
            serde_json::from_str(&json).context("the value of `--settings` is not valid JSON")?
        }
        Some(path) => {
            SettingsFile::read(&launch.dir.join(&path))?.value("").with_context(|| {
                format!("{path} contains no settings; give `--settings` a JSON object")
            })?
        }
        None => Value::Object(Map::new()),
    };
    let outcome = edit(&mut settings)?;
    launch.arguments.splice(..0, ["--settings".to_owned(), settings.to_string()]);
    Ok(outcome)
}

fn take_option(arguments: &mut Vec<String>, name: &str) -> Option<String> {
    let index = arguments.iter().position(|word| word.split('=').next() == Some(name))?;
    match arguments.remove(index).split_once('=') {
        Some((_, value)) => Some(value.to_owned()),
        None => (index < arguments.len()).then(|| arguments.remove(index)),
    }
}
