//! Marks hooks as trusted, because Codex silently skips a hook whose hash it has not recorded.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, ensure};
use fusebox_core::files::replace_file;
use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use super::app_server::AppServer;
use super::paths::config_dir;
use crate::agents::hook_file::is_fusebox_hook;
use crate::agents::launch::Launch;

const TRUST_HINT: &str = "run `fusebox init` again, or trust them with /hooks in Codex";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedHook {
    key: String,
    #[serde(default)]
    command: String,
    enabled: bool,
    current_hash: String,
    trust_status: String,
}

impl ListedHook {
    fn is_trusted(&self) -> bool {
        matches!(self.trust_status.as_str(), "trusted" | "managed")
    }
}

/// Records the Fusebox hooks, and no others, as trusted. Returns `true` if any was untrusted.
pub(super) fn grant(home: &Path, project: &Path) -> anyhow::Result<bool> {
    let mut hooks = installed_hooks(project)?;
    hooks.retain(|hook| !hook.is_trusted());
    if hooks.is_empty() {
        return Ok(false);
    }
    let path = config_dir(home).join("config.toml");
    let mut config = read_config(&path)?;
    for hook in hooks {
        let entry = ["hooks", "state", &hook.key].into_iter().try_fold(
            config.as_item_mut(),
            |parent, key| {
                let mut table = Table::new();
                table.set_implicit(true);
                Some(parent.as_table_like_mut()?.entry(key).or_insert(Item::Table(table)))
            },
        );
        let entry = entry.and_then(Item::as_table_like_mut).with_context(|| {
            format!("`hooks.state` in {} is not a table; correct or remove it", path.display())
        })?;
        entry.insert("trusted_hash", toml_edit::value(hook.current_hash));
    }
    replace_file(&path, config.to_string())?;
    Ok(true)
}

/// Returns the `-c` override that trusts the hooks that these options add, and no others.
pub(super) fn run_override(launch: &Launch, options: &[String]) -> anyhow::Result<String> {
    let mut hooks = list_hooks(&[launch.program.as_slice(), options].concat(), launch.dir)?;
    hooks.retain(|hook| hook.command.contains(" --run "));
    ensure!(!hooks.is_empty(), "Codex does not list the run's hooks; enable its `hooks` feature");
    let trusted = |hook: ListedHook| (hook.key, json!({ "trusted_hash": hook.current_hash }));
    Ok(format!(
        "hooks.state={}",
        toml::Value::try_from(hooks.into_iter().map(trusted).collect::<serde_json::Map<_, _>>())?
    ))
}

pub(super) fn find_obstacle(home: &Path, project: &Path) -> Option<String> {
    match installed_hooks(project) {
        Ok(hooks) if hooks.is_empty() => Some(
            "Codex does not list the hooks; enable its `hooks` feature, and trust the project"
                .to_owned(),
        ),
        Ok(hooks) if !hooks.iter().all(ListedHook::is_trusted) => {
            Some(format!("the hooks are untrusted, so Codex skips them; {TRUST_HINT}"))
        }
        Ok(hooks) => hooks
            .iter()
            .any(|hook| !hook.enabled)
            .then(|| "some hooks are switched off; enable them with /hooks in Codex".to_owned()),
        Err(error) => {
            let config =
                fs::read_to_string(config_dir(home).join("config.toml")).unwrap_or_default();
            let state = if config.contains(":pre_tool_use:") { "may be" } else { "are" };
            Some(format!(
                "the hooks {state} untrusted, and Codex could not be asked ({error:#}); \
                 {TRUST_HINT}"
            ))
        }
    }
}

fn read_config(path: &Path) -> anyhow::Result<DocumentMut> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text?,
    };
    text.parse().with_context(|| format!("cannot read {}", path.display()))
}

fn installed_hooks(project: &Path) -> anyhow::Result<Vec<ListedHook>> {
    list_hooks(&["codex".to_owned()], project)
}

/// Asks Codex for the Fusebox hooks, because the way it hashes a hook is an internal detail.
fn list_hooks(command: &[String], project: &Path) -> anyhow::Result<Vec<ListedHook>> {
    let params = json!({ "cwds": [project.to_string_lossy()] });
    let mut listed = AppServer::start(command)?.request("hooks/list", &params)?;
    let hooks = listed.pointer_mut("/data/0/hooks").map(Value::take);
    let mut hooks: Vec<ListedHook> =
        serde_json::from_value(hooks.context("`codex app-server` did not list its hooks")?)?;
    hooks.retain(|hook| is_fusebox_hook(&hook.command));
    Ok(hooks)
}
