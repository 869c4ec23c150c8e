//! Parses a patch to find which files it changes, and how.

use crate::event::{Access, Edit, FileEffect, FileTag, Path};

/// Parses Codex's format, which has headers such as `*** Update File: …` and hunks without line
/// numbers.
pub(super) fn codex(patch: &str, locate: impl Fn(&str) -> Path) -> Vec<FileEffect> {
    let mut files: Vec<FileEffect> = Vec::new();
    for line in patch.lines() {
        // Codex ignores white space around a header.
        let header = line.trim().strip_prefix("*** ").and_then(|header| header.split_once(": "));
        let file = |access, name: &str| FileEffect::new(access, locate(name.trim()));
        match header {
            Some(("Add File", name)) => {
                files.push(file(Access::Write, name).with_edits(vec![Edit::overwrite("")]))
            }
            Some(("Delete File", name)) => files.push(file(Access::Delete, name)),
            Some(("Update File", name)) => {
                files.push(file(Access::Write, name).tagged(FileTag::Exists).with_edits(Vec::new()))
            }
            Some(("Move to", name)) => {
                // The following hunks are attached to the old name, because that is the name that
                // policies protect.
                let Some(source) = files.pop() else { continue };
                let deleted = FileEffect::new(Access::Delete, source.path.clone());
                files.extend([
                    deleted.tagged(FileTag::Moved),
                    file(Access::Write, name).tagged(FileTag::Moved),
                    source,
                ]);
            }
            _ => files
                .last_mut()
                .and_then(|file| file.edits.as_mut())
                .into_iter()
                .for_each(|edits| add_line(edits, line)),
        }
    }
    files
}

/// Adds a line of a hunk. Context goes on both sides, so that policies see whole statements.
fn add_line(edits: &mut Vec<Edit>, line: &str) {
    if line.starts_with("@@") || edits.is_empty() {
        edits.push(Edit::replace("", ""));
    }
    let (Some(edit), Some((prefix, text))) = (edits.last_mut(), line.split_at_checked(1)) else {
        return;
    };
    if let (Some(before), " " | "-") = (&mut edit.before, prefix) {
        before.extend([text, "\n"]);
    }
    if matches!(prefix, " " | "+") {
        edit.after.extend([text, "\n"]);
    }
}

/// Parses a unified diff, as `git apply` and `patch` do. It removes `strip` directories from each
/// name.
pub(super) fn unified(diff: &str, strip: usize, locate: impl Fn(&str) -> Path) -> Vec<FileEffect> {
    let name = |header: &str| {
        let name = header.split('\t').next()?.trim();
        (name != "/dev/null").then(|| locate(name.splitn(strip + 1, '/').last().unwrap_or(name)))
    };
    let mut files: Vec<FileEffect> = Vec::new();
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        let header = line
            .strip_prefix("--- ")
            .and_then(|old| Some((old, lines.next_if(|next| next.starts_with("+++ "))?.get(4..)?)));
        match header.map(|(old, new)| (name(old), name(new))) {
            Some((Some(old), None)) => files.push(FileEffect::new(Access::Delete, old)),
            Some((old, Some(new))) => {
                let file = FileEffect::new(Access::Write, new).with_edits(Vec::new());
                files.push(if old.is_some() { file.tagged(FileTag::Exists) } else { file });
            }
            Some((None, None)) => {}
            None => files
                .last_mut()
                .and_then(|file| file.edits.as_mut())
                .into_iter()
                .for_each(|edits| add_line(edits, line)),
        }
    }
    files
}
