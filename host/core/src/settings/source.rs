//! The text of a configuration, from a file or from a preset.

use std::path::{Path, PathBuf};

use super::error::{ConfigError, ConfigErrorKind, KeyError};
use crate::files::read_limited;

/// The name of a project's configuration file.
pub const FILE_NAME: &str = "fusebox.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;

crate::string_enum! {
    /// A built-in set of policies and settings.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Preset {
        /// For sessions with a user nearby. It rarely interrupts.
        #[default]
        Standard = "standard",
        /// For unattended runs. It halts early, and leaves the workspace as it is for review.
        Strict = "strict",
    }
}

/// The text of a configuration. It is kept so that errors can show the line that caused them.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// The preset to use if the text does not name one.
    pub default_preset: Preset,
    /// The user's own configuration, if this one is layered over it.
    pub base: Option<Box<Source>>,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        // TOML keeps carriage returns in multi-line strings, and a shell treats them as characters.
        let text = text.into().replace("\r\n", "\n");
        Self { path: path.into(), text, default_preset: Preset::default(), base: None }
    }

    /// Returns a configuration that only names a preset.
    pub fn from_preset(preset: Preset) -> Self {
        Self::new(FILE_NAME, format!("preset = \"{preset}\""))
    }

    /// Returns the bundle manifest that defines a preset.
    pub fn preset_manifest(preset: Preset) -> Self {
        let text = match preset {
            Preset::Standard => include_str!("../../embedded/presets/standard.toml"),
            Preset::Strict => include_str!("../../embedded/presets/strict.toml"),
        };
        Self::new(format!("{preset}.toml"), text)
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let unreadable = |message| ConfigError::new(ConfigErrorKind::Read, message);
        let bytes =
            read_limited(path, MAX_FILE_BYTES).map_err(|error| unreadable(format!("{error:#}")))?;
        let text = String::from_utf8(bytes).map_err(|_| {
            unreadable(format!("cannot read {}: it is not UTF-8 text", path.display()))
        })?;
        Ok(Self::new(path, text))
    }

    /// Returns the directory against which relative paths in the configuration are resolved.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Turns an error about a key into one that shows the key's line in this text.
    pub(super) fn locate(&self, error: KeyError) -> ConfigError {
        error.locate(&self.path, &self.text)
    }
}
