//! Makes OpenCode load the plugin for every user of a machine.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::agents::hook_file::under_root;
use crate::agents::settings::SettingsFile;

const DIRECTORY: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/opencode"
} else {
    "/etc/opencode"
};

pub(super) fn plugin_path() -> PathBuf {
    Path::new(DIRECTORY).join("fusebox.js")
}

/// Adds the plugin to the administrator's configuration, or removes it.
pub(super) fn list_plugin(root: &Path, is_listed: bool) -> anyhow::Result<()> {
    let file = SettingsFile::read(&under_root(root, &Path::new(DIRECTORY).join("opencode.json")))?;
    if !is_listed && file.value("/plugin").is_none() {
        return Ok(());
    }
    let plugins = file.root().object_value_or_set().array_value_or_create("plugin");
    let plugins =
        plugins.with_context(|| format!("`plugin` in {} is not a list", file.path().display()))?;
    let entry = plugin_path().to_string_lossy().into_owned();
    let is_own = |element: &jsonc_parser::cst::CstNode| {
        element.to_serde_value().is_some_and(|own| own == *entry)
    };
    match (plugins.elements().into_iter().find(is_own), is_listed) {
        (None, true) => drop(plugins.append(entry.into())),
        (Some(element), false) => element.remove(),
        _ => {}
    }
    file.save_shared()
}
