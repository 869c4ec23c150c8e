//! Adds and removes the Fusebox hooks in a client's settings, and preserves the rest of the file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use fusebox_core::files::replace_file;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::names::AGENT_NAMES;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A settings entry that runs a command at an event.
pub(crate) struct Handler {
    pub(crate) event: &'static str,
    pub(crate) command: String,
    /// The timeout, in the unit that the client uses.
    pub(crate) timeout: u64,
    pub(crate) blocks_on_failure: bool,
}

impl Handler {
    /// Returns a group of hooks that contains only this handler.
    pub(super) fn group(&self) -> Value {
        let mut handler =
            json!({ "type": "command", "command": self.command, "timeout": self.timeout });
        if let Some(fields) = handler.as_object_mut().filter(|_| self.blocks_on_failure) {
            fields.insert("onFailure".to_owned(), "block".into());
        }
        json!({ "hooks": [handler] })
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

/// Returns `true` if a hook's command runs Fusebox.
pub(super) fn is_fusebox_hook(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    words.windows(3).any(|words| match words {
        [program, verb, agent] => {
            program.rsplit('/').next().is_some_and(|name| name.starts_with("fusebox"))
                && verb == "hook"
                && AGENT_NAMES.contains(&agent.as_str())
        }
        _ => false,
    })
}

/// A client's settings file.
///
/// All three clients store hooks as `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`.
pub(crate) struct SettingsFile {
    path: PathBuf,
    original: String,
    root: CstRootNode,
}

impl SettingsFile {
    /// Reads and parses a file. A missing file is treated as empty.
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

    /// Reads a file that the caller can do without. A failure is only logged.
    pub(super) fn read_or_log(path: &Path) -> Option<Self> {
        Self::read(path).inspect_err(|error| tracing::warn!("{error}")).ok()
    }

    /// Returns the value at a JSON pointer, such as `/hooks`.
    pub(crate) fn value(&self, pointer: &str) -> Option<Value> {
        self.root.to_serde_value()?.pointer_mut(pointer).map(Value::take)
    }

    /// Returns the strings in the list at `pointer`, from each file that has such a list.
    pub(super) fn string_lists(
        files: impl IntoIterator<Item = PathBuf>,
        pointer: &str,
    ) -> Vec<String> {
        let list = |path: PathBuf| {
            let list = Self::read_or_log(&path)?.value(pointer)?;
            serde_json::from_value::<Vec<String>>(list)
                .inspect_err(|_| {
                    tracing::warn!("{pointer} in {} is not a list of strings", path.display())
                })
                .ok()
        };
        files.into_iter().filter_map(list).flatten().collect()
    }

    /// Returns the command of the Fusebox hook for an event.
    pub(crate) fn fusebox_command(&self, event: &str) -> Option<String> {
        self.fusebox_handlers(event).iter().find_map(handler_command)
    }

    /// Makes this handler the only Fusebox hook for its event.
    ///
    /// An existing hook keeps its position, because Codex records trust by position.
    pub(crate) fn install(&self, handler: &Handler) -> anyhow::Result<()> {
        let event = handler.event;
        let mut existing = self.fusebox_handlers(event).into_iter();
        let Some(first) = existing.next() else {
            let groups = (|| {
                self.root
                    .object_value_or_create()?
                    .object_value_or_create("hooks")?
                    .array_value_or_create(event)
            })();
            let groups = groups.with_context(|| {
                format!(
                    "the hooks in {} have a shape that the client would not accept; \
                     make `hooks` an object with a list for each event",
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
        if handler_command(&first).as_ref() != Some(&handler.command)
            || timeout != Some(handler.timeout.into())
        {
            first.replace_with(handler.to_json());
        }
        Ok(())
    }

    /// Removes the Fusebox hooks for an event, and any container that held nothing else.
    pub(crate) fn uninstall(&self, event: &str) {
        for handler in self.fusebox_handlers(event) {
            let is_only_child = |node: &CstNode| {
                node.parent().is_some_and(|parent| {
                    parent.is_object_prop()
                        || (!parent.is_root()
                            && parent.children_exclude_trivia_and_tokens().len() == 1)
                })
            };
            let mut node = CstNode::from(handler);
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

    pub(crate) fn is_changed(&self) -> bool {
        self.text() != self.original
    }

    /// Writes the file. If no settings remain, the file is removed, unless it is a symbolic link,
    /// which may point into the user's dotfiles.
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

    fn fusebox_handlers(&self, event: &str) -> Vec<CstObject> {
        let groups = (|| self.root.object_value()?.object_value("hooks")?.array_value(event))();
        let string_lists = groups
            .iter()
            .flat_map(CstArray::elements)
            .filter_map(|group| group.as_object()?.array_value("hooks"));
        let handlers =
            string_lists.flat_map(|list| list.elements()).filter_map(|handler| handler.as_object());
        handlers
            .filter(|handler| {
                handler_command(handler).is_some_and(|command| is_fusebox_hook(&command))
            })
            .collect()
    }
}

fn handler_command(handler: &CstObject) -> Option<String> {
    handler.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}
