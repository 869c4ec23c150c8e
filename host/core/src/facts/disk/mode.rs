//! The type and permissions of a file.

use cap_std::fs::{Metadata, MetadataExt};
use serde::{Deserialize, Serialize};

const TYPE_BITS: u32 = 0o170_000;

/// The `st_mode` of a file. Its bits are the same on every Unix, and in git.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Mode(pub(super) u32);

impl Mode {
    pub(super) const DIRECTORY: Self = Self(0o040_000);
    const SYMLINK: Self = Self(0o120_000);

    pub(super) fn of(metadata: &Metadata) -> Self {
        // The permissions of a symlink have no effect, and cannot be set everywhere.
        if metadata.is_symlink() { Self::SYMLINK } else { Self(metadata.mode()) }
    }

    pub(super) fn is_directory(self) -> bool {
        self.0 & TYPE_BITS == Self::DIRECTORY.0
    }

    pub(super) fn is_symlink(self) -> bool {
        self == Self::SYMLINK
    }

    pub(super) fn permissions(self) -> u32 {
        self.0 & !TYPE_BITS
    }
}
