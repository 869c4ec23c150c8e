//! Adds our hooks to a client's settings, and takes them out, leaving all else as it was written.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use fusebox_core::files::replace_file;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::Agent;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// One entry that runs a command at an event.
pub(crate) struct Handler {
    pub(crate) event: &'static str,
    pub(crate) command: String,
    /// In the client's own unit.
    pub(crate) timeout: u64,
    pub(crate) blocks_on_failure: bool,
}

impl Handler {
    /// A group of hooks that holds only this one.
    pub(super) fn group(&self) -> Value {
        let mut handler = serde_json::json!({ "type": "command", "command": self.command, "timeout": self.timeout });
        if let Some(fields) = handler.as_object_mut().filter(|_| self.blocks_on_failure) {
            fields.insert("onFailure".to_owned(), "block".into());
        }
        serde_json::json!({ "hooks": [handler] })
    }

    fn to_json(&self) -> CstInputValue {
        let mut fields = vec![
            ("type", "command".into()),
            ("command", self.command.as_str().into()),
            ("timeout", self.timeout.into()),
        ];
        fields.extend(self.blocks_on_failure.then(|| ("onFailure", "block".into())));
        CstInputValue::Object(
            fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        )
    }
}

/// Whether a hook's command runs Fusebox.
pub(super) fn is_ours(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    words.windows(3).any(|words| match words {
        [program, verb, agent] => {
            program.rsplit('/').next().is_some_and(|name| name.starts_with("fusebox"))
                && verb == "hook"
                && Agent::ALL.iter().any(|known| known.as_str() == agent)
        }
        _ => false,
    })
}

/// All three clients keep hooks as `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`.
pub(crate) struct SettingsFile {
    path: PathBuf,
    original: String,
    root: CstRootNode,
}

impl SettingsFile {
    /// A file that isn't there is empty.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let original = match fs::read_to_string(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
                text => text?,
            };
            let options = ParseOptions {
                allow_loose_object_property_names: false,
                allow_missing_commas: false,
                ..ParseOptions::default()
            };
            let root = CstRootNode::parse(original.trim_start_matches(BYTE_ORDER_MARK), &options)
                .map_err(|error| anyhow::anyhow!("{error}"))?;
            anyhow::Ok(Self { path: path.to_owned(), original, root })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub(crate) fn value(&self, pointer: &str) -> Option<Value> {
        self.root.to_serde_value()?.pointer_mut(pointer).map(Value::take)
    }

    /// The texts in a list, from each of these files that has it.
    pub(super) fn lists(files: impl IntoIterator<Item = PathBuf>, pointer: &str) -> Vec<String> {
        let list = |path: PathBuf| {
            serde_json::from_value::<Vec<String>>(Self::read(&path).ok()?.value(pointer)?).ok()
        };
        files.into_iter().filter_map(list).flatten().collect()
    }

    /// The command of our hook on an event.
    pub(crate) fn our_command(&self, event: &str) -> Option<String> {
        self.our_handlers(event).iter().find_map(command_of)
    }

    /// Makes this our only hook on the event. One that is there keeps its place, which Codex trusts it by.
    pub(crate) fn install(&self, handler: &Handler) -> anyhow::Result<()> {
        let event = handler.event;
        let mut existing = self.our_handlers(event).into_iter();
        let Some(first) = existing.next() else {
            let groups = (|| {
                self.root
                    .object_value_or_create()?
                    .object_value_or_create("hooks")?
                    .array_value_or_create(event)
            })();
            let groups = groups.with_context(|| {
                format!(
                    "the hooks in {} have a shape that the client would not accept",
                    self.path.display()
                )
            })?;
            groups.append(CstInputValue::Object(vec![(
                "hooks".to_owned(),
                CstInputValue::Array(vec![handler.to_json()]),
            )]));
            return Ok(());
        };
        existing.for_each(CstObject::remove);
        let timeout = first.get("timeout").and_then(|timeout| timeout.to_serde_value());
        if command_of(&first).as_ref() != Some(&handler.command)
            || timeout != Some(handler.timeout.into())
        {
            first.replace_with(handler.to_json());
        }
        Ok(())
    }

    /// Takes out our hooks on an event, and whatever held nothing else.
    pub(crate) fn uninstall(&self, event: &str) {
        for handler in self.our_handlers(event) {
            let is_only_child = |node: &CstNode| {
                node.parent().is_some_and(|parent| {
                    parent.is_object_prop()
                        || (!parent.is_root()
                            && parent.children_exclude_trivia_and_tokens().len() == 1)
                })
            };
            let mut node = CstNode::from(handler);
            while is_only_child(&node)
                && let Some(parent) = node
                    .parent()
                    .filter(|parent| parent.parent().is_some_and(|above| !above.is_root()))
            {
                node = parent.into();
            }
            node.remove();
        }
    }

    pub(crate) fn is_changed(&self) -> bool {
        self.text() != self.original
    }

    /// A file with nothing left in it is removed, unless it is a link into somebody's dotfiles.
    pub(crate) fn save(&self) -> anyhow::Result<()> {
        let text = self.text();
        if text.split_whitespace().collect::<String>() == "{}" && !self.path.is_symlink() {
            return fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display()));
        }
        replace_file(&self.path, &text)
    }

    fn text(&self) -> String {
        let mark = self.original.starts_with(BYTE_ORDER_MARK).then_some(BYTE_ORDER_MARK);
        mark.into_iter().collect::<String>() + &self.root.to_string()
    }

    fn our_handlers(&self, event: &str) -> Vec<CstObject> {
        let groups = (|| self.root.object_value()?.object_value("hooks")?.array_value(event))();
        let lists = groups
            .iter()
            .flat_map(jsonc_parser::cst::CstArray::elements)
            .filter_map(|group| group.as_object()?.array_value("hooks"));
        let handlers =
            lists.flat_map(|list| list.elements()).filter_map(|handler| handler.as_object());
        handlers
            .filter(|handler| command_of(handler).is_some_and(|command| is_ours(&command)))
            .collect()
    }
}

fn command_of(handler: &CstObject) -> Option<String> {
    handler.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}
