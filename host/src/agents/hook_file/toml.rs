//! Edits the hooks in a TOML file, and preserves the rest of it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use fusebox_core::files::replace_file;
use serde_json::json;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use super::file::HookFile;
use super::handler::{Handler, is_fusebox_hook};
use super::json::JsonLayout;

pub(super) struct TomlHooks {
    path: PathBuf,
    original: String,
    document: DocumentMut,
}

impl TomlHooks {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let document: DocumentMut = match fs::read_to_string(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => DocumentMut::new(),
                text => text?.parse()?,
            };
            anyhow::Ok(Self { path: path.to_owned(), original: document.to_string(), document })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn groups_mut(&mut self, event: &str) -> Option<&mut ArrayOfTables> {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let hooks = self.document.entry("hooks").or_insert(implicit.into()).as_table_mut()?;
        hooks.entry(event).or_insert(ArrayOfTables::new().into()).as_array_of_tables_mut()
    }

    fn install_one(&mut self, handler: &Handler) -> Option<()> {
        if self.command(handler.event).as_ref() != Some(&handler.command) {
            let entries = json!({ "hooks": [(JsonLayout::GROUPED.entry)(handler)] });
            let parsed: DocumentMut = toml::to_string(&entries).ok()?.parse().ok()?;
            let mut entry = Table::new();
            entry.extend(parsed.get("hooks")?.as_array_of_tables()?.get(0)?.clone());
            let mut group = Table::new();
            group.insert("hooks", ArrayOfTables::from_iter([entry]).into());
            self.uninstall(&[handler.event]);
            self.groups_mut(handler.event)?.push(group);
        }
        // Without this, a user could switch the hooks off with an option.
        let features = self.document.entry("features").or_insert(Table::new().into());
        let features = features.as_table_like_mut()?;
        if features.get("hooks").and_then(Item::as_bool) != Some(true) {
            features.insert("hooks", true.into());
        }
        Some(())
    }
}

fn fusebox_command(group: &Table) -> Option<&str> {
    let entries = group.get("hooks")?.as_array_of_tables()?.iter();
    entries.filter_map(|entry| entry.get("command")?.as_str()).find(|own| is_fusebox_hook(own))
}

impl HookFile for TomlHooks {
    fn command(&self, event: &str) -> Option<String> {
        let groups = self.document.get("hooks")?.get(event)?.as_array_of_tables()?;
        groups.iter().find_map(fusebox_command).map(str::to_owned)
    }

    fn install(&mut self, handlers: &[Handler]) -> anyhow::Result<()> {
        handlers.iter().try_for_each(|handler| self.install_one(handler)).with_context(|| {
            let path = self.path.display();
            format!("cannot add to the hooks in {path}; write each of them as `[[hooks.EVENT]]`")
        })
    }

    fn uninstall(&mut self, events: &[&str]) {
        for event in events {
            if self.command(event).is_some()
                && let Some(groups) = self.groups_mut(event)
            {
                groups.retain(|group| fusebox_command(group).is_none());
            }
        }
    }

    fn is_changed(&self) -> bool {
        self.document.to_string() != self.original
    }

    fn save(&self) -> anyhow::Result<()> {
        replace_file(&self.path, self.document.to_string())
    }

    fn damage(&self) -> Option<String> {
        None
    }
}
