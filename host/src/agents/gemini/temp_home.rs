//! Gemini CLI has no option for settings, and ignores system settings that root doesn't own.
//! So a run gives it a home that links to all of the user's own, except for a copy of the settings.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use fusebox_core::files::replace_file;
use serde_json::json;

use super::config_folder;
use crate::agents::launch::add_handlers;
use crate::agents::{Handler, Launch, SettingsFile};

const SETTINGS: &str = "settings.json";

pub(super) fn home(launch: &Launch, handlers: &[Handler]) -> anyhow::Result<PathBuf> {
    let (real, home) = (config_folder(launch.home), launch.scratch.join("gemini"));
    let folder = home.join(".gemini");
    fs::create_dir_all(&folder)?;
    // Its transcripts belong where `fusebox replay` and the client itself look for them.
    fs::create_dir_all(real.join("tmp"))?;
    for entry in fs::read_dir(&real)? {
        let entry = entry?;
        let link = folder.join(entry.file_name());
        if entry.file_name() != SETTINGS && link.symlink_metadata().is_err() {
            symlink(entry.path(), link)?;
        }
    }
    let mut settings = SettingsFile::read(&real.join(SETTINGS))?.value("").unwrap_or(json!({}));
    add_handlers(&mut settings, handlers)?;
    replace_file(&folder.join(SETTINGS), settings.to_string())?;
    Ok(home)
}
