//! Recognises files that a build or a run generates and can generate again.

use fusebox_sdk::{FileEffect, FileTag, Zone};

/// These names are always generated, wherever they are.
const CACHES: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
    ".gradle",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
    ".svelte-kit",
    ".cache",
    ".coverage",
    ".eslintcache",
    ".nyc_output",
    ".DS_Store",
    "CMakeFiles",
    "CMakeCache.txt",
    "a.out",
    "nohup.out",
    "htmlcov",
];
/// These directories hold build output inside a project. Outside one, they could hold anything.
const OUTPUT_DIRECTORIES: &[&str] = &[
    "build", "_build", "dist", "out", "obj", "target", "coverage", "venv", "tmp", "temp", "scratch",
];
const GENERATED_SUFFIXES: &[&str] = &[
    ".pyc",
    ".pyo",
    ".o",
    ".obj",
    ".class",
    ".egg-info",
    ".tsbuildinfo",
    ".log",
    ".tmp",
    ".bak",
    ".orig",
    ".rej",
    ".swp",
    ".pid",
    ".aux",
    "~",
];
/// An ignored path that contains one of these words may hold data that cannot be regenerated.
const VALUABLE_WORDS: &[&str] = &[
    "data", "db", "env", "key", "keys", "local", "pem", "secret", "secrets", "sqlite", "sqlite3",
    "tfstate", "uploads",
];

pub(crate) fn is_scratch(file: &FileEffect) -> bool {
    let path = file.path.short();
    let is_in_project = matches!(file.path.zone(), Zone::Workspace | Zone::Unknown);
    let is_cache = |name: &str| {
        CACHES.contains(&name) || GENERATED_SUFFIXES.iter().any(|ending| name.ends_with(ending))
    };
    // A nested directory named `build` may contain source code, so it counts only when the whole
    // directory is deleted.
    let ends = [path.split('/').next(), path.rsplit('/').next()];
    let is_output =
        is_in_project && ends.into_iter().flatten().any(|name| OUTPUT_DIRECTORIES.contains(&name));
    let is_generated = file.has(FileTag::Ignored)
        && !path.split(['/', '.', '_', '-']).any(|word| VALUABLE_WORDS.contains(&word));
    !file.has(FileTag::Committed)
        && (file.path.is_tool_cache() || path.split('/').any(is_cache) || is_output || is_generated)
}
