//! The `[checkpoints]` table of the configuration, and the rule for what is left out.

use std::num::NonZeroU32;
use std::path::Path;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use crate::facts::disk::ignored::{is_cache, is_marked_as_cache, is_repository, is_worktree};
use crate::facts::disk::names;
use crate::facts::disk::snapshot::Omission;
use crate::facts::patterns::{Matcher, Patterns};

/// An ignored directory with one of these names holds dependencies or build output.
const GENERATED_DIRECTORIES: &[&str] = &[
    ".build",
    ".dart_tool",
    ".nuxt",
    ".parcel-cache",
    ".svelte-kit",
    ".terraform",
    ".zig-cache",
    "CMakeFiles",
    "DerivedData",
    "Pods",
    "_build",
    "bower_components",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "obj",
    "out",
    "target",
    "vendor",
    "venv",
    "zig-out",
];
const GENERATED_ENDINGS: &[&str] = &[".class", ".o"];

/// What is saved, and for how long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointSettings {
    pub(crate) enabled: bool,
    exclude: Patterns,
    include: Patterns,
    max_file_mib: NonZeroU32,
    max_store_mib: NonZeroU32,
    pub(super) keep_days: NonZeroU32,
}

impl Default for CheckpointSettings {
    fn default() -> Self {
        Self { enabled: true, ..Self::OFF.clone() }
    }
}

impl CheckpointSettings {
    pub(crate) const OFF: &Self = &Self {
        enabled: false,
        exclude: Patterns::NONE,
        include: Patterns::NONE,
        max_file_mib: NonZeroU32::new(100).unwrap(),
        max_store_mib: NonZeroU32::new(4096).unwrap(),
        keep_days: NonZeroU32::new(7).unwrap(),
    };

    pub(in crate::facts::disk) fn max_file_bytes(&self) -> u64 {
        u64::from(self.max_file_mib.get()) << 20
    }

    pub(in crate::facts::disk) fn max_store_bytes(&self) -> u64 {
        u64::from(self.max_store_mib.get()) << 20
    }
}

pub(super) fn days(count: u32) -> SignedDuration {
    SignedDuration::from_hours(24 * i64::from(count))
}

/// Decides which paths checkpoints leave out.
pub(in crate::facts::disk) struct Exclusions {
    exclude: Matcher,
    include: Matcher,
}

impl Exclusions {
    pub(in crate::facts::disk) fn new(settings: &CheckpointSettings) -> Self {
        Self { exclude: settings.exclude.matcher(), include: settings.include.matcher() }
    }

    /// Returns whether the user has excluded a path that is relative to the workspace.
    pub(in crate::facts::disk) fn excludes(&self, path: &str, is_directory: bool) -> bool {
        self.exclude.matches(path, is_directory) && !self.include.matches(path, is_directory)
    }

    /// Returns why an ignored path is left out, judging by its text alone.
    pub(in crate::facts::disk) fn by_name(
        &self,
        path: &str,
        is_directory: bool,
    ) -> Option<Omission> {
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_output = if is_directory {
            GENERATED_DIRECTORIES.contains(&name)
        } else {
            GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending))
        };
        if is_repository(path) {
            Some(Omission::Repository)
        } else if self.include.matches(path, is_directory) {
            None
        } else if is_output || is_cache(path) {
            Some(Omission::Generated)
        } else {
            self.excludes(path, is_directory).then_some(Omission::Excluded)
        }
    }

    /// Returns why an ignored path in the workspace at `root` is left out.
    pub(in crate::facts::disk) fn on_disk(
        &self,
        root: &Path,
        path: &str,
        is_directory: bool,
    ) -> Option<Omission> {
        let by_name = self.by_name(path, is_directory);
        if by_name.is_some() || !is_directory {
            return by_name;
        }
        let directory = root.join(names::decode(path));
        if is_worktree(&directory) {
            return Some(Omission::Worktree);
        }
        (is_marked_as_cache(&directory) && !self.include.matches(path, true))
            .then_some(Omission::Generated)
    }
}
