//! Compares and simplifies paths as text, without reading the disk.

/// Returns the rest of `path` if it is `directory` or is under it.
pub(in crate::facts) fn strip_dir<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Removes `.`, `..` and repeated slashes.
pub(super) fn normalize(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if is_absolute => {}
            ("..", Some(&last)) if last != ".." && last != "~" => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let mut path = parts.join("/");
    if is_absolute {
        path.insert(0, '/');
    }
    path
}
