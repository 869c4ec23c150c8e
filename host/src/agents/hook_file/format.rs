//! The kinds of file in which clients keep hooks.

use std::path::Path;

use super::file::HookFile;
use super::json::{JsonHooks, JsonLayout};
use super::plugin::Plugin;
use super::toml::TomlHooks;

#[derive(Clone, Copy)]
pub(crate) enum HookFormat {
    /// A settings file, which may also have the user's own hooks and settings.
    Json(&'static JsonLayout),
    /// A TOML file with the layout of [`JsonLayout::GROUPED`], and `hooks` under `[features]`.
    Toml,
    /// A JavaScript module that Fusebox writes. This is the client's own part of its source.
    Plugin(&'static str),
}

impl HookFormat {
    /// Reads a file. A missing file is treated as empty.
    pub(crate) fn read(self, path: &Path) -> anyhow::Result<Box<dyn HookFile>> {
        Ok(match self {
            Self::Json(layout) => Box::new(JsonHooks::read(path, layout)?),
            Self::Toml => Box::new(TomlHooks::read(path)?),
            Self::Plugin(source) => Box::new(Plugin::read(path, source)?),
        })
    }

    pub(crate) fn is_plugin(self) -> bool {
        matches!(self, Self::Plugin(_))
    }
}
