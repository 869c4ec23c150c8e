//! Reads a client's settings file in a way that preserves its layout and comments.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use fusebox_core::files::replace_shared_file;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A client's settings file.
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
                .map_err(|error| {
                anyhow::anyhow!("{error}; correct the file, or move it away")
            })?;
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

    /// Writes any changes. A new file gets the default permissions.
    pub(super) fn save_shared(&self) -> anyhow::Result<()> {
        if self.is_changed() { replace_shared_file(&self.path, self.text()) } else { Ok(()) }
    }

    pub(super) fn is_changed(&self) -> bool {
        self.text() != self.original
    }

    /// Returns the document, which can be changed in place.
    pub(super) fn root(&self) -> &CstRootNode {
        &self.root
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn text(&self) -> String {
        let mark = self.original.starts_with(BYTE_ORDER_MARK).then_some(BYTE_ORDER_MARK);
        mark.into_iter().collect::<String>() + &self.root.to_string()
    }
}
