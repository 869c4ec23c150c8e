//! Where Gemini CLI keeps its settings and chats.

use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

pub(super) fn config_dir(home: &Path) -> PathBuf {
    env::var_os("GEMINI_CLI_HOME").map_or_else(|| home.to_owned(), PathBuf::from).join(".gemini")
}

/// Returns the directories that contain this project's chats.
///
/// Old versions name a directory after a hash of the project's path. New versions write the path to
/// a marker file.
pub(super) fn transcript_dirs(home: &Path, project: &Path) -> Vec<PathBuf> {
    let hash = hex::encode(Sha256::digest(project.as_os_str().as_encoded_bytes()));
    let is_in_project = |dir: &PathBuf| {
        dir.ends_with(&hash)
            || fs::read_to_string(dir.join(".project_root"))
                .is_ok_and(|root| Path::new(root.trim()).starts_with(project))
    };
    let entries = fs::read_dir(config_dir(home).join("tmp")).into_iter().flatten().flatten();
    let mut dirs: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(is_in_project)
        .map(|dir| dir.join("chats"))
        .collect();
    dirs.sort();
    dirs
}
