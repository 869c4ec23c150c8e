//! How a system decides that two paths name the same file.
//!
//! These properties are data, so that a session from a Mac can be replayed on Linux, and so that
//! the logic for one system is tested on the other.

use std::borrow::Cow;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::lexical::strip_dir;

/// On macOS, these are links to the directories with the same names in `/private`.
const PRIVATE_DIRECTORIES: [&str; 3] = ["/private/etc", "/private/tmp", "/private/var"];

#[derive(Clone, Copy)]
pub(super) struct Platform {
    /// Whether names that differ only in case or in Unicode normalization are the same.
    pub(super) folds_names: bool,
    pub(super) has_private_directory: bool,
}

impl Platform {
    pub(super) const LINUX: Self = Self { folds_names: false, has_private_directory: false };
    pub(super) const MACOS: Self = Self { folds_names: true, has_private_directory: true };

    /// Returns the properties of this machine. A Mac can also have a case-sensitive volume.
    pub(super) fn current(workspace: &str) -> Self {
        if !cfg!(target_os = "macos") {
            return Self::LINUX;
        }
        let inode = |path: &str| fs::metadata(path).ok().map(|file| file.ino());
        let other_cases = [workspace.to_ascii_uppercase(), workspace.to_ascii_lowercase()];
        let folds_names = other_cases.iter().all(|path| inode(path) == inode(workspace));
        Self { folds_names, ..Self::MACOS }
    }

    /// Infers the system of a recorded session from the location of its workspace.
    pub(super) fn of_recording(workspace: Option<&str>) -> Self {
        let is_under = |root: &&str| workspace.is_some_and(|path| path.starts_with(root));
        if ["/Users/", "/Volumes/", "/private/"].iter().any(is_under) {
            Self::MACOS
        } else {
            Self::LINUX
        }
    }

    /// Returns text that is equal for all spellings of a path.
    pub(super) fn key(self, path: &str) -> Cow<'_, str> {
        let path = self.without_private(path);
        if self.folds_names { fold(path).into() } else { path.into() }
    }

    /// Returns the rest of `path` if it is `directory` or is under it, however either is spelled.
    pub(super) fn strip_dir<'a>(self, directory: &str, path: &'a str) -> Option<&'a str> {
        let (directory, path) = (self.without_private(directory), self.without_private(path));
        if !self.folds_names {
            return strip_dir(directory, path);
        }
        directory.trim_end_matches('/').split('/').try_fold(path, |path, name| {
            let (first, rest) = path.split_once('/').unwrap_or((path, ""));
            (fold(first) == fold(name)).then_some(rest)
        })
    }

    /// Returns the usual spelling of a path in `/private`, which is the one that rules use.
    pub(super) fn without_private(self, path: &str) -> &str {
        let is_under = |directory: &&str| {
            let start = path.split_at_checked(directory.len());
            start.is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(directory) && strip_dir("", rest).is_some()
            })
        };
        if self.has_private_directory && PRIVATE_DIRECTORIES.iter().any(is_under) {
            return path.get("/private".len()..).unwrap_or(path);
        }
        path
    }
}

/// Returns `true` if names in this directory ignore case, as git's ignore rules then do too.
pub(in crate::facts) fn ignores_case(directory: &Path) -> bool {
    Platform::current(&directory.to_string_lossy()).folds_names
}

pub(super) fn fold(name: &str) -> String {
    name.nfd().flat_map(char::to_lowercase).collect()
}
