//! Navigates paths that are relative to the workspace. The empty path is the workspace itself.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::Path;

/// Returns the entry for `path` and the entries under it.
pub(super) fn at_or_under<'a, T>(
    entries: &'a BTreeMap<String, T>,
    path: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let after = entries.range((Bound::Excluded(prefix.clone()), Bound::Unbounded));
    let inside = after.take_while(move |(other, _)| other.starts_with(&prefix));
    entries.get_key_value(path).into_iter().chain(inside)
}

/// Returns the directories that contain `path`, from the nearest one up to the workspace.
pub(super) fn parents(path: &str) -> impl Iterator<Item = &str> {
    Path::new(path).ancestors().skip(1).filter_map(Path::to_str)
}

/// Returns whether `path` is `directory` or is under it.
pub(super) fn is_within(path: &str, directory: &str) -> bool {
    Path::new(path).starts_with(directory)
}
