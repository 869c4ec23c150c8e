//! Files of which only a part belongs to the test side.

use std::collections::BTreeSet;

use super::parts::{Parts, with_old_tests};
use super::{blocks, manifests, rust};

/// The format of a file that can hold tests or their settings among other things.
#[derive(Clone, Copy)]
pub(in crate::facts) enum Mixed {
    PackageJson,
    Toml(&'static [&'static str]),
    Text(fn(&str) -> Parts),
}

impl Mixed {
    pub(in crate::facts) fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next().unwrap_or(path);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        Some(match (stem, extension) {
            ("package", "json") => Self::PackageJson,
            ("pyproject", "toml") => Self::Toml(manifests::PYPROJECT_KEYS),
            ("Cargo", "toml") => Self::Toml(manifests::CARGO_KEYS),
            ("setup", "cfg") => Self::Text(blocks::ini_sections),
            ("Makefile" | "makefile" | "GNUmakefile" | "justfile" | "Justfile", "") => {
                Self::Text(blocks::recipes)
            }
            ("vite.config", _) => Self::Text(blocks::vite_settings),
            (_, "rs") => Self::Text(rust::split),
            (_, "py") => Self::Text(blocks::docstrings),
            (_, "js" | "jsx" | "mjs" | "mts" | "ts" | "tsx" | "zig") => {
                Self::Text(blocks::inline_tests)
            }
            _ => return None,
        })
    }

    /// Returns the text `new` with the test side of `old`, or `None` if that has not changed.
    pub(in crate::facts) fn with_old_tests(self, old: &str, new: &str) -> Option<String> {
        match self {
            Self::PackageJson => manifests::package(old, new),
            Self::Toml(keys) => manifests::toml(old, new, keys),
            Self::Text(split) => Some(with_old_tests(old, new, split)).filter(|text| text != new),
        }
    }

    /// Returns the names of the functions in a source file, which identify it after a move.
    pub(in crate::facts) fn functions(self, text: &str) -> BTreeSet<String> {
        let Self::Text(split) = self else { return BTreeSet::new() };
        let parts = split(text);
        let names = parts.names().filter_map(|name| name.strip_prefix("examples of fn "));
        names.map(str::to_owned).collect()
    }
}
