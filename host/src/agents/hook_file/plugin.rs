//! Writes the JavaScript module for a client that has plugins instead of command hooks.
//!
//! The module has three parts: the table of hooks, `bridge.js`, and the client's own source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use fusebox_core::files::replace_file;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::file::HookFile;
use super::handler::Handler;
use crate::agents::hook::{Objection, Reply};

const BRIDGE: &str = include_str!("bridge.js");
const FIRST_LINE: &str = "// Written by `fusebox init`, which replaces any changes to this file.";
const TABLE_START: &str = "const HOOKS = ";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    command: String,
    timeout_seconds: u64,
    blocks_on_failure: bool,
}

pub(super) struct Plugin {
    path: PathBuf,
    source: &'static str,
    original: Option<String>,
    /// This is `None` if the file should not exist.
    hooks: Option<BTreeMap<String, Entry>>,
}

impl Plugin {
    pub(super) fn read(path: &Path, source: &'static str) -> anyhow::Result<Self> {
        let original = match fs::read(path) {
            // Git may have changed the line endings of a plugin that a project commits.
            Ok(bytes) => Some(
                String::from_utf8_lossy(&bytes)
                    .trim_start_matches('\u{feff}')
                    .replace("\r\n", "\n"),
            ),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error).context(format!("cannot read {}", path.display())),
        };
        let table = |text: &str| {
            let mut values =
                serde_json::Deserializer::from_str(text.split_once(TABLE_START)?.1).into_iter();
            values.next()?.ok()
        };
        let hooks = original.as_deref().map(|text| table(text).unwrap_or_default());
        Ok(Self { path: path.to_owned(), source, original, hooks })
    }

    /// Returns `true` if someone else's file has the plugin's name.
    fn is_foreign(&self) -> bool {
        self.original.as_ref().is_some_and(|text| !text.contains(FIRST_LINE))
    }

    fn text(&self) -> Option<String> {
        let table = json!(self.hooks.as_ref()?);
        Some(format!(
            "{FIRST_LINE}\n\
             /** @type {{Record<string, {{ command: string, timeoutSeconds: number, blocksOnFailure: boolean }}>}} */\n\
             {TABLE_START}{table:#};\n\n{BRIDGE}\n{}",
            self.source
        ))
    }
}

impl HookFile for Plugin {
    fn command(&self, event: &str) -> Option<String> {
        Some(self.hooks.as_ref()?.get(event)?.command.clone())
    }

    fn install(&mut self, handlers: &[Handler]) -> anyhow::Result<()> {
        let entry = |handler: &Handler| Entry {
            command: handler.command.clone(),
            timeout_seconds: handler.timeout,
            blocks_on_failure: handler.blocks_on_failure,
        };
        self.hooks = Some(
            handlers.iter().map(|handler| (handler.event.to_owned(), entry(handler))).collect(),
        );
        Ok(())
    }

    fn uninstall(&mut self, _: &[&str]) {
        self.hooks = None;
        self.original = self.original.take().filter(|text| text.contains(FIRST_LINE));
    }

    fn is_changed(&self) -> bool {
        self.text() != self.original
    }

    fn save(&self) -> anyhow::Result<()> {
        if self.is_foreign() {
            let backup = self.path.with_extension("js.bak");
            fs::copy(&self.path, &backup)
                .with_context(|| format!("cannot write {}", backup.display()))?;
        }
        match self.text() {
            Some(text) => replace_file(&self.path, &text),
            None => fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display())),
        }
    }

    fn damage(&self) -> Option<String> {
        self.is_changed().then(|| {
            format!(
                "the plugin {} was changed or is from another version, so the client may skip it: \
                 run `fusebox init`",
                self.path.display()
            )
        })
    }
}

/// Encodes a reply for `bridge.js`. There is always one, so that silence means a failure.
pub(in crate::agents) fn encode_reply(reply: &Reply) -> Vec<Value> {
    let action = match reply.objection {
        None => "allow",
        Some(Objection::Ask(_)) => "ask",
        Some(Objection::Refuse(_)) => "refuse",
        Some(Objection::Halt(_)) => "halt",
    };
    let reason = reply.objection.as_ref().map(Objection::reason);
    vec![
        json!({ "action": action, "reason": reason, "context": reply.context, "notice": reply.notice }),
    ]
}
