//! Where Claude Code keeps its settings and transcripts.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::agents::decode::SearchDir;

pub(super) fn config_dir(home: &Path) -> PathBuf {
    env::var_os("CLAUDE_CONFIG_DIR").map_or_else(|| home.join(".claude"), PathBuf::from)
}

/// Returns the transcript directories whose names match this project or a directory below it.
pub(super) fn transcript_dirs(home: &Path, project: &Path) -> Vec<PathBuf> {
    let name = project
        .to_string_lossy()
        .replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let entries = fs::read_dir(config_dir(home).join("projects")).into_iter().flatten().flatten();
    // The client shortens a long name, and ends it with a hash.
    let prefix = name.get(..200).unwrap_or(&name);
    let mut dirs: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    dirs.sort();
    dirs
}

/// Returns the directories that may contain the subagents of the transcript `main` in `parent`.
pub(super) fn subagent_dirs(main: &Path, parent: &Path, session: &str) -> Vec<SearchDir> {
    [SearchDir::Flat(parent.to_owned()), SearchDir::Session(main.with_extension(""))]
        .into_iter()
        .chain(SearchDir::for_session(parent, session))
        .collect()
}
