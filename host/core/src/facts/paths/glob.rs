//! Expands a glob pattern on disk, as a shell would.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::lexical::strip_dir;
use super::system::is_absent;

const MAX_MATCHES: usize = 1000;
const MAX_ENTRIES_TO_MATCH: usize = 20_000;

/// Returns the paths under `start` that match `parts`, which are the components of a pattern.
/// Returns `None` if the list would be incomplete.
pub(super) fn expand(start: &str, parts: &[&str]) -> Option<Vec<String>> {
    let parts: Vec<_> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
    let (is_deep, pattern) = (parts.contains(&"**"), parts.join("/"));
    let could_match = |path: &Path, depth: usize| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match depth.checked_sub(1).and_then(|level| parts.get(level)) {
            _ if is_deep => depth == 0 || name != ".git",
            Some(part) => {
                fast_glob::glob_match(part, name.as_bytes())
                    && (!name.starts_with('.') || part.starts_with('.'))
            }
            None => true,
        }
    };
    let walk = WalkDir::new(start)
        .max_depth(if is_deep { usize::MAX } else { parts.len() })
        .follow_links(!is_deep)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| could_match(entry.path(), entry.depth()));

    let mut matches = Vec::new();
    for (count, entry) in walk.enumerate() {
        let (path, depth) = match &entry {
            Ok(entry) => (entry.path(), entry.depth()),
            Err(error) => {
                let (path, depth) = (error.path()?, error.depth());
                let is_link = fs::symlink_metadata(path).is_ok_and(|found| found.is_symlink());
                if !could_match(path, depth) {
                    continue;
                } else if is_link && !is_deep && depth == parts.len() {
                    // A link matches by its name, even if it cannot be followed.
                    (path, depth)
                } else if error.io_error().is_some_and(is_absent) {
                    continue;
                } else {
                    return None;
                }
            }
        };
        let path = path.to_string_lossy();
        if depth > 0
            && strip_dir(start, &path).is_some_and(|rest| fast_glob::glob_match(&pattern, rest))
        {
            matches.push(path.into_owned());
        }
        if count > MAX_ENTRIES_TO_MATCH || matches.len() > MAX_MATCHES {
            return None;
        }
    }
    Some(matches)
}
