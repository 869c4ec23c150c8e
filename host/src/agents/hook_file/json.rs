//! Edits the hooks in a settings file, and preserves the rest of it.

use std::fs;
use std::path::Path;

use anyhow::Context;
use fusebox_core::files::replace_file;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject};
use serde_json::{Value, json};

use super::file::HookFile;
use super::handler::{Handler, is_fusebox_hook};
use crate::agents::settings::SettingsFile;

/// How a client writes the list of hooks in `{"hooks": {EVENT: LIST}}`.
pub(crate) struct JsonLayout {
    /// Whether the list has groups, as in `[{"hooks": [ENTRY]}]`, instead of entries.
    pub(in crate::agents) is_grouped: bool,
    /// The top-level `version` that the client requires.
    pub(in crate::agents) version: Option<u64>,
    /// The field of an entry that has the command.
    pub(in crate::agents) command_key: &'static str,
    pub(in crate::agents) entry: fn(&Handler) -> Value,
}

impl JsonLayout {
    /// The layout of Claude Code, which Codex and Gemini CLI also use.
    pub(in crate::agents) const GROUPED: Self = Self {
        is_grouped: true,
        version: None,
        command_key: "command",
        entry: |handler| {
            let mut entry = json!({ "type": "command", "command": handler.command, "timeout": handler.timeout });
            if let Some(fields) = entry.as_object_mut().filter(|_| handler.blocks_on_failure) {
                fields.insert("onFailure".to_owned(), "block".into());
            }
            entry
        },
    };

    /// Returns the item of an event's list that has only this handler.
    pub(in crate::agents) fn item(&self, handler: &Handler) -> Value {
        let entry = (self.entry)(handler);
        if self.is_grouped { json!({ "hooks": [entry] }) } else { entry }
    }
}

pub(super) struct JsonHooks {
    file: SettingsFile,
    layout: &'static JsonLayout,
}

impl JsonHooks {
    pub(super) fn read(path: &Path, layout: &'static JsonLayout) -> anyhow::Result<Self> {
        Ok(Self { file: SettingsFile::read(path)?, layout })
    }

    /// An existing hook keeps its position, because Codex records trust by position.
    fn install_one(&self, handler: &Handler) -> Option<()> {
        let root = self.file.root().object_value_or_create()?;
        if let Some(version) = self.layout.version.filter(|_| root.get("version").is_none()) {
            root.append("version", version.into());
        }
        let mut existing = self.fusebox_entries(handler.event).into_iter();
        let Some(first) = existing.next() else {
            let list =
                root.object_value_or_create("hooks")?.array_value_or_create(handler.event)?;
            list.append(to_input(self.layout.item(handler)));
            return Some(());
        };
        existing.for_each(CstObject::remove);
        let entry = (self.layout.entry)(handler);
        let is_current = |(key, value): (&String, &Value)| {
            first.get(key).and_then(|field| field.to_serde_value()).as_ref() == Some(value)
        };
        if !entry.as_object()?.iter().all(is_current) {
            first.replace_with(to_input(entry));
        }
        Some(())
    }

    fn fusebox_entries(&self, event: &str) -> Vec<CstObject> {
        let list =
            (|| self.file.root().object_value()?.object_value("hooks")?.array_value(event))();
        let objects =
            |list: CstArray| list.elements().into_iter().filter_map(|item| item.as_object());
        let mut entries: Vec<_> = list.into_iter().flat_map(objects).collect();
        if self.layout.is_grouped {
            let lists = entries.iter().filter_map(|group| group.array_value("hooks"));
            entries = lists.flat_map(objects).collect();
        }
        entries.retain(|entry| self.command_of(entry).is_some_and(|text| is_fusebox_hook(&text)));
        entries
    }

    fn command_of(&self, entry: &CstObject) -> Option<String> {
        entry.get(self.layout.command_key)?.value()?.as_string_lit()?.decoded_value().ok()
    }
}

impl HookFile for JsonHooks {
    fn command(&self, event: &str) -> Option<String> {
        self.fusebox_entries(event).iter().find_map(|entry| self.command_of(entry))
    }

    fn install(&mut self, handlers: &[Handler]) -> anyhow::Result<()> {
        handlers.iter().try_for_each(|handler| self.install_one(handler)).with_context(|| {
            format!(
                "the hooks in {} have a shape that the client would not accept; \
                 make `hooks` an object with a list for each event",
                self.file.path().display()
            )
        })
    }

    /// Also removes each container that held nothing else.
    fn uninstall(&mut self, events: &[&str]) {
        let is_only_child = |node: &CstNode| {
            node.parent().is_some_and(|parent| {
                parent.is_object_prop()
                    || (!parent.is_root() && parent.children_exclude_trivia_and_tokens().len() == 1)
            })
        };
        for entry in events.iter().flat_map(|event| self.fusebox_entries(event)) {
            let mut node = CstNode::from(entry);
            while is_only_child(&node)
                && let Some(parent) = node.parent().filter(|parent| {
                    parent.parent().is_some_and(|grandparent| !grandparent.is_root())
                })
            {
                node = parent.into();
            }
            node.remove();
        }
    }

    fn is_changed(&self) -> bool {
        self.file.is_changed()
    }

    /// A symbolic link is never removed, because it may point into the user's dotfiles.
    fn save(&self) -> anyhow::Result<()> {
        let (path, text) = (self.file.path(), self.file.text());
        let empty = self.layout.version.map_or(json!({}), |version| json!({ "version": version }));
        let is_empty = serde_json::from_str::<Value>(&text).is_ok_and(|rest| rest == empty);
        if is_empty && !path.is_symlink() {
            return fs::remove_file(path)
                .with_context(|| format!("cannot remove {}", path.display()));
        }
        replace_file(path, &text)
    }

    fn damage(&self) -> Option<String> {
        let version = self.layout.version?;
        let has_hooks = self.file.value("/hooks").is_some();
        (has_hooks && self.file.value("/version") != Some(version.into())).then(|| {
            format!(
                "the client skips {} unless its `version` is {version}; set that",
                self.file.path().display()
            )
        })
    }
}

fn to_input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.into_iter().map(|(key, field)| (key, to_input(field))).collect(),
        ),
    }
}
