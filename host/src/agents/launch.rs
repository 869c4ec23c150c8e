//! A client's command line, to which hooks are added for one run.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Agent, Handler};

/// Programs that run the rest of their command line.
const WRAPPERS: &[&str] = &["env", "nice", "nohup", "npx", "stdbuf", "timeout"];

pub(crate) struct Launch<'a> {
    /// Up to and including the client's own name.
    pub(crate) program: Vec<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(&'static str, PathBuf)>,
    /// The user's home folder.
    pub(crate) home: &'a Path,
    /// Where the client runs.
    pub(crate) folder: &'a Path,
    /// A private folder that lasts as long as the run.
    pub(crate) scratch: &'a Path,
}

impl Agent {
    /// The client that a command line starts, and the place of its name there.
    pub(crate) fn started_by(words: &[String]) -> Option<(Self, usize)> {
        let mut names = words.iter().map(|word| word.rsplit('/').next().unwrap_or(word)).peekable();
        let reach = if WRAPPERS.contains(names.peek()?) { words.len() } else { 1 };
        names.take(reach).enumerate().find_map(|(place, name)| {
            Some((Self::ALL.into_iter().find(|agent| agent.as_str() == name)?, place))
        })
    }
}

/// Adds handlers to a client's settings, after those that are there.
pub(super) fn add_handlers(settings: &mut Value, handlers: &[Handler]) -> anyhow::Result<()> {
    for handler in handlers {
        let hooks =
            settings.as_object_mut().map(|settings| settings.entry("hooks").or_insert(json!({})));
        let groups = hooks.and_then(|hooks| {
            hooks.as_object_mut()?.entry(handler.event).or_insert(json!([])).as_array_mut()
        });
        groups
            .context("the hooks in the client's settings have a shape that it would not accept")?
            .push(handler.group());
    }
    Ok(())
}
