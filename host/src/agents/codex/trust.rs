//! Codex skips, without a word, any hook whose hash its configuration doesn't list as trusted.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, ensure};
use fusebox_core::files::replace_file;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use super::config_folder;
use crate::agents::Launch;
use crate::agents::settings::is_ours;

const PATIENCE: Duration = Duration::from_secs(15);
const CURE: &str = "run `fusebox init` again, or trust them with /hooks in Codex";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    key: String,
    #[serde(default)]
    command: String,
    enabled: bool,
    current_hash: String,
    trust_status: String,
}

impl Listed {
    fn is_trusted(&self) -> bool {
        matches!(self.trust_status.as_str(), "trusted" | "managed")
    }
}

/// Lists our hooks, and only ours, as trusted. Returns whether any was not.
pub(super) fn grant(home: &Path, project: &Path) -> anyhow::Result<bool> {
    let mut hooks = our_hooks(project)?;
    hooks.retain(|hook| !hook.is_trusted());
    if hooks.is_empty() {
        return Ok(false);
    }
    let path = config_folder(home).join("config.toml");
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
        let entry = entry
            .and_then(Item::as_table_like_mut)
            .with_context(|| format!("`hooks.state` in {} is not a table", path.display()))?;
        entry.insert("trusted_hash", toml_edit::value(hook.current_hash));
    }
    replace_file(&path, config.to_string())?;
    Ok(true)
}

/// The override that trusts the hooks that these options add, and no others.
pub(super) fn for_one_run(launch: &Launch, options: &[String]) -> anyhow::Result<String> {
    let mut hooks = ask(&[launch.program.as_slice(), options].concat(), launch.folder)?;
    hooks.retain(|hook| hook.command.contains(" --run "));
    ensure!(!hooks.is_empty(), "Codex doesn't list the run's hooks: switch its `hooks` feature on");
    let trusted = |hook: Listed| (hook.key, json!({ "trusted_hash": hook.current_hash }));
    Ok(format!(
        "hooks.state={}",
        toml::Value::try_from(hooks.into_iter().map(trusted).collect::<serde_json::Map<_, _>>())?
    ))
}

pub(super) fn obstacle(home: &Path, project: &Path) -> Option<String> {
    match our_hooks(project) {
        Ok(hooks) if hooks.is_empty() => Some(
            "Codex doesn't list the hooks: switch its `hooks` feature on, and trust the project"
                .to_owned(),
        ),
        Ok(hooks) if !hooks.iter().all(Listed::is_trusted) => {
            Some(format!("the hooks are untrusted, so Codex skips them: {CURE}"))
        }
        Ok(hooks) => hooks
            .iter()
            .any(|hook| !hook.enabled)
            .then(|| "some hooks are switched off: enable them with /hooks in Codex".to_owned()),
        Err(error) => {
            let config =
                fs::read_to_string(config_folder(home).join("config.toml")).unwrap_or_default();
            let state = if config.contains(":pre_tool_use:") { "may be" } else { "are" };
            Some(format!(
                "the hooks {state} untrusted, and Codex could not be asked ({error:#}): {CURE}"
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

fn our_hooks(project: &Path) -> anyhow::Result<Vec<Listed>> {
    ask(&["codex".to_owned()], project)
}

/// Asks Codex itself, since how it hashes a hook is its own business.
fn ask(command: &[String], project: &Path) -> anyhow::Result<Vec<Listed>> {
    let (program, options) = command.split_first().context("there is no command")?;
    let mut server = Command::new(program)
        .args(options)
        .args(["--disable", "plugins", "app-server"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .context("cannot start `codex`")?;
    let (mut input, output) =
        server.stdin.take().zip(server.stdout.take()).context("cannot talk to `codex`")?;
    for request in [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "fusebox", "version": env!("CARGO_PKG_VERSION")}}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "hooks/list", "params": {"cwds": [project.to_string_lossy()]}}),
    ] {
        // If it has exited, the missing answer says so.
        writeln!(input, "{request}").ok();
    }
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut messages = BufReader::new(output)
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        sender.send(messages.find(|message| message.get("id").is_some_and(|id| id == 2)))
    });
    let answer = receiver.recv_timeout(PATIENCE);
    // The npm package's launcher has the real program as its child.
    kill_process_group(Pid::from_child(&server), Signal::KILL).ok();
    server.wait()?;

    let hooks = answer
        .ok()
        .flatten()
        .and_then(|mut answer| answer.pointer_mut("/result/data/0/hooks").map(Value::take));
    let mut hooks: Vec<Listed> =
        serde_json::from_value(hooks.context("`codex app-server` did not list its hooks")?)?;
    hooks.retain(|hook| is_ours(&hook.command));
    Ok(hooks)
}
