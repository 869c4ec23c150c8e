//! Resolves paths against the file system.

use std::path::Path;
use std::{fs, io};

use super::lexical::normalize;

const MAX_LINKS: u32 = 40;
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

/// Returns the text of a small regular file, without a byte order mark or carriage returns.
pub(super) fn read_script(path: &str) -> Option<String> {
    // Opening a pipe would block.
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES)?;
    let bytes = fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Returns whether an error shows that nothing is at a path.
pub(super) fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};

    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename | InvalidInput)
}

/// Returns a path with all of its symlinks resolved.
pub(super) fn real_path(path: impl AsRef<Path>) -> String {
    follow_links(&path.as_ref().to_string_lossy(), true)
}

/// Resolves a path as the system would. Unlike `canonicalize`, this accepts a path that does not
/// exist yet.
pub(super) fn follow_links(path: &str, follow_last: bool) -> String {
    if !path.starts_with('/') || path.len() > 4096 {
        return normalize(path);
    }
    let reversed = |path: &str| {
        path.rsplit('/')
            .filter(|part| !["", "."].contains(part))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (mut pending, mut resolved, mut links) = (reversed(path), String::new(), 0);
    while let Some(part) = pending.pop() {
        if part == ".." {
            resolved.truncate(resolved.rfind('/').unwrap_or(0));
            continue;
        }
        let next = format!("{resolved}/{part}");
        match (links < MAX_LINKS && (follow_last || !pending.is_empty()))
            .then(|| fs::read_link(&next))
        {
            Some(Ok(target)) => {
                links += 1;
                resolved.truncate(if target.is_absolute() { 0 } else { resolved.len() });
                pending.extend(reversed(&target.to_string_lossy()));
            }
            _ => resolved = next,
        }
    }
    if resolved.is_empty() { "/".to_owned() } else { resolved }
}
