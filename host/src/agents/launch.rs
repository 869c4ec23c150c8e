//! A client's command line, to which hooks are added for one run.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::settings::Handler;

pub(crate) struct Launch<'a> {
    /// The words of the command line, up to and including the client's name.
    pub(crate) program: Vec<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(&'static str, PathBuf)>,
    /// The user's home directory.
    pub(crate) home: &'a Path,
    /// The client's working directory.
    pub(crate) dir: &'a Path,
    /// A private directory that exists until the run ends.
    pub(crate) temp_dir: &'a Path,
}

/// Adds handlers to a client's settings, after the existing ones.
pub(super) fn add_handlers(settings: &mut Value, handlers: &[Handler]) -> anyhow::Result<()> {
    for handler in handlers {
        let hooks =
            settings.as_object_mut().map(|settings| settings.entry("hooks").or_insert(json!({})));
        let groups = hooks.and_then(|hooks| {
            hooks.as_object_mut()?.entry(handler.event).or_insert(json!([])).as_array_mut()
        });
        groups
            .context(
                "the hooks in the client's settings have a shape that it would not accept; \
                 make `hooks` an object with a list for each event",
            )?
            .push(handler.group());
    }
    Ok(())
}
