//! The rules that select files to ignore: git's ignore files, and the names of well-known caches.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::names;
use crate::facts::paths::{ignores_case, is_guard_file};

const REPOSITORIES: &[&str] = &[".git", ".hg", ".jj", ".svn"];
const CACHES: &[&str] = &[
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
/// These directories are often ignored, but they hold hook settings, which must be watched.
const CLIENT_DIRECTORIES: &[&str] = &[
    ".claude",
    ".codex",
    ".gemini",
    ".cursor",
    ".opencode",
    ".opencode/plugins",
    ".pi",
    ".pi/extensions",
];

pub(super) struct IgnoreRules {
    root: PathBuf,
    /// The rules of each directory, read on first use. `None` if they cannot be read.
    by_directory: BTreeMap<PathBuf, Option<Gitignore>>,
    global: Option<Gitignore>,
    ignores_case: bool,
}

impl IgnoreRules {
    pub(super) fn new(root: &Path) -> Self {
        let ignores_case = ignores_case(root);
        Self { root: root.to_owned(), by_directory: BTreeMap::new(), global: None, ignores_case }
    }

    /// Returns whether a rule matches a path that is relative to the workspace. A rule or a marker
    /// file that cannot be read does not match, so a failure never causes a file to be ignored.
    pub(super) fn matches(&mut self, path: &str, is_directory: bool) -> bool {
        if path.is_empty() || CLIENT_DIRECTORIES.contains(&path) || is_guard_file(path) {
            return false;
        }
        let absolute = self.root.join(names::decode(path));
        is_repository(path)
            || is_cache(path)
            || self.matches_git_rules(&absolute, is_directory)
            || (is_directory && (is_marked_as_cache(&absolute) || is_worktree(&absolute)))
    }

    fn matches_git_rules(&mut self, path: &Path, is_directory: bool) -> bool {
        for directory in path.ancestors().skip(1) {
            let rules = self.by_directory.entry(directory.to_owned());
            // Rules that cannot be read might contain an exception for this path.
            let rules = rules.or_insert_with(|| {
                let rules = read_rules(directory, self.ignores_case);
                if rules.is_none() {
                    tracing::warn!("cannot read the ignore rules in `{}`", directory.display());
                }
                rules
            });
            let Some(rules) = rules else { return false };
            let found = rules.matched_path_or_any_parents(path, is_directory);
            if !found.is_none() {
                return found.is_ignore();
            }
            // Rules above the workspace apply only up to the root of the repository.
            if self.root.starts_with(directory)
                && (directory.join(".git").exists()
                    || !directory.ancestors().any(|above| above.join(".git").exists()))
            {
                break;
            }
        }
        let global =
            self.global.get_or_insert_with(|| GitignoreBuilder::new(&self.root).build_global().0);
        global.matched(path, is_directory).is_ignore()
    }
}

/// Returns whether a path is, or is inside, the directory of a version control system.
pub(super) fn is_repository(path: &str) -> bool {
    path.split('/').any(|name| REPOSITORIES.contains(&name))
}

/// Returns whether a path is, or is inside, a cache with a well-known name.
pub(super) fn is_cache(path: &str) -> bool {
    path.split('/').any(|name| {
        CACHES.contains(&name) || CACHE_ENDINGS.iter().any(|ending| name.ends_with(ending))
    })
}

pub(super) fn is_marked_as_cache(directory: &Path) -> bool {
    ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| directory.join(marker).exists())
}

/// Returns whether a directory is another worktree, which belongs to another session.
pub(super) fn is_worktree(directory: &Path) -> bool {
    let link = directory.join(".git");
    link.is_file() && fs::read_to_string(link).is_ok_and(|to| to.contains("/worktrees/"))
}

/// Returns `None` if one of the directory's ignore files cannot be read.
fn read_rules(directory: &Path, ignores_case: bool) -> Option<Gitignore> {
    let mut rules = GitignoreBuilder::new(directory);
    rules.case_insensitive(ignores_case).ok()?;
    for file in [".git/info/exclude", ".gitignore"].map(|name| directory.join(name)) {
        let bytes = match fs::metadata(&file).map_err(|error| error.kind()) {
            Ok(metadata) if metadata.is_file() => fs::read(&file).ok()?,
            Ok(_) | Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
            Err(_) => return None,
        };
        for line in names::encode(&bytes).trim_start_matches('\u{feff}').lines() {
            // Git also skips a line that is not a valid pattern.
            rules.add_line(None, line).ok();
        }
    }
    rules.build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_ignore_case_only_where_names_do() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join(".gitignore"), "output/\n").unwrap();
        for ignores_case in [false, true] {
            let mut rules = IgnoreRules { ignores_case, ..IgnoreRules::new(root.path()) };
            assert_eq!(rules.matches("Output", true), ignores_case);
        }
    }
}
