//! What a build or a run leaves behind, and can make again.

use fusebox_sdk::{FileEffect, FileTag, Zone};

/// These are never a project's own work, wherever they are.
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
/// These are output in a project, and could be anything outside one.
const OUTPUT_FOLDERS: &[&str] = &[
    "build", "_build", "dist", "out", "obj", "target", "coverage", "venv", "tmp", "temp", "scratch",
];
const ENDINGS: &[&str] = &[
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
/// What git ignores under one of these names is worth keeping all the same.
const PRECIOUS: &[&str] = &[
    "data", "db", "env", "key", "keys", "local", "pem", "secret", "secrets", "sqlite", "sqlite3",
    "tfstate", "uploads",
];

pub(crate) fn is_scratch(file: &FileEffect) -> bool {
    let path = file.path.short();
    let is_in_project = matches!(file.path.zone(), Zone::Workspace | Zone::Unknown);
    let is_cache =
        |name: &str| CACHES.contains(&name) || ENDINGS.iter().any(|ending| name.ends_with(ending));
    // Source may well live in a folder called `build`, so deeper ones count only as a whole.
    let ends = [path.split('/').next(), path.rsplit('/').next()];
    let is_output =
        is_in_project && ends.into_iter().flatten().any(|name| OUTPUT_FOLDERS.contains(&name));
    let is_generated = file.has(FileTag::Ignored)
        && !path.split(['/', '.', '_', '-']).any(|word| PRECIOUS.contains(&word));
    !file.has(FileTag::Committed) && (path.split('/').any(is_cache) || is_output || is_generated)
}
