//! Which files are not the project's own: what git ignores, and the caches that tools leave behind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::facts::scene::is_guard_file;

const CACHES: &[&str] = &[
    ".git",
    ".hg",
    ".jj",
    ".svn",
    "node_modules",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".venv",
    ".tox",
    ".nox",
    ".gradle",
    ".next",
    ".turbo",
    ".cache",
    ".coverage",
    ".eslintcache",
    ".DS_Store",
];
const CACHE_ENDINGS: &[&str] = &[".pyc", ".egg-info", ".tsbuildinfo", ".swp"];
/// Hook settings are often ignored, and matter all the same.
const CLIENT_FOLDERS: &[&str] = &[".claude", ".codex", ".gemini"];

pub(super) struct Ignored {
    root: PathBuf,
    /// What git tracks is never ignored.
    tracked: BTreeSet<String>,
    /// The rules of each folder, read when they are first needed.
    rules: BTreeMap<PathBuf, Gitignore>,
    global: Option<Gitignore>,
}

impl Ignored {
    pub(super) fn new(root: &Path, tracked: BTreeSet<String>) -> Self {
        Self { root: root.to_owned(), tracked, rules: BTreeMap::new(), global: None }
    }

    pub(super) fn is_tracked(&self, path: &str) -> bool {
        self.tracked.contains(path)
    }

    /// For a path from the root.
    pub(super) fn is_ignored(&mut self, path: &str, is_folder: bool) -> bool {
        let prefix = format!("{path}/");
        let holds_tracked = || {
            self.tracked
                .range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded))
                .next()
                .is_some_and(|first| first.starts_with(&prefix))
        };
        if path.is_empty()
            || self.is_tracked(path)
            || (is_folder && holds_tracked())
            || CLIENT_FOLDERS.contains(&path)
            || is_guard_file(path)
        {
            return false;
        }
        let absolute = self.root.join(path);
        let is_cache = |name: &str| {
            CACHES.contains(&name) || CACHE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        };
        // Another worktree is another session's.
        let is_worktree = || {
            fs::read_to_string(absolute.join(".git")).is_ok_and(|link| link.contains("/worktrees/"))
        };
        let is_marked =
            || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| absolute.join(marker).exists());
        path.split('/').any(is_cache)
            || self.matches_rules(&absolute, is_folder)
            || (is_folder && (is_marked() || is_worktree()))
    }

    fn matches_rules(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            let rules = self.rules.entry(folder.to_owned()).or_insert_with(|| {
                let mut rules = GitignoreBuilder::new(folder);
                for file in [".git/info/exclude", ".gitignore"]
                    .map(|name| folder.join(name))
                    .iter()
                    .filter(|file| file.is_file())
                {
                    // Like git, go on without a line that makes no sense.
                    rules.add(file);
                }
                rules.build().unwrap_or_else(|_| Gitignore::empty())
            });
            let found = rules.matched_path_or_any_parents(path, is_folder);
            if !found.is_none() {
                return found.is_ignore();
            }
            // The rules of folders above count only as far as the repository reaches.
            if self.root.starts_with(folder)
                && (folder.join(".git").exists()
                    || !folder.ancestors().any(|above| above.join(".git").exists()))
            {
                break;
            }
        }
        let global =
            self.global.get_or_insert_with(|| GitignoreBuilder::new(&self.root).build_global().0);
        global.matched(path, is_folder).is_ignore()
    }
}
