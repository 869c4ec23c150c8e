//! Creates a temporary home directory that adds hooks to Gemini CLI for one run.
//!
//! Gemini CLI has no option for settings, and ignores system settings that root does not own. The
//! temporary home has a copy of the user's settings, and links to all of their other files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fusebox_core::files::replace_file;
use serde_json::json;

use super::paths::config_dir;
use crate::agents::hook_file::Handler;
use crate::agents::launch::{Launch, add_handlers};
use crate::agents::settings::SettingsFile;

const SETTINGS_FILE: &str = "settings.json";

pub(super) fn create(launch: &Launch, handlers: &[Handler]) -> anyhow::Result<PathBuf> {
    let (user_dir, home) = (config_dir(launch.home), launch.temp_dir.join("gemini"));
    let dir = home.join(".gemini");
    fs::create_dir_all(&dir)?;
    // Transcripts must go to the directory that `fusebox replay` and the client search.
    fs::create_dir_all(user_dir.join("tmp"))?;
    for entry in fs::read_dir(&user_dir)? {
        let entry = entry?;
        let link = dir.join(entry.file_name());
        if entry.file_name() != SETTINGS_FILE && link.symlink_metadata().is_err() {
            symlink(entry.path(), link)?;
        }
    }
    let mut settings =
        SettingsFile::read(&user_dir.join(SETTINGS_FILE))?.value("").unwrap_or(json!({}));
    add_handlers(&mut settings, handlers)?;
    replace_file(&dir.join(SETTINGS_FILE), settings.to_string())?;
    Ok(home)
}
