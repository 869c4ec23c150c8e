//! A client's command line, to which hooks are added for one run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::hook_file::{Handler, HookFormat, JsonLayout};

pub(crate) struct Launch<'a> {
    /// The words of the command line, up to and including the client's name.
    pub(crate) program: Vec<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(&'static str, OsString)>,
    /// The user's home directory.
    pub(crate) home: &'a Path,
    /// The client's working directory.
    pub(crate) dir: &'a Path,
    /// A private directory that exists until the run ends.
    pub(crate) temp_dir: &'a Path,
    /// The run's check, which the agent must be able to run.
    pub(crate) check: &'a str,
}

impl Launch<'_> {
    /// The directory in `temp_dir` for the run's own hook files.
    pub(crate) const HOOKS_DIR_NAME: &'static str = "fusebox-run-hooks";

    /// Writes a file of hooks that only this launch uses, and returns its path.
    pub(super) fn write_hooks(
        &self,
        name: &str,
        format: HookFormat,
        handlers: &[Handler],
    ) -> anyhow::Result<PathBuf> {
        let path = self.temp_dir.join(Self::HOOKS_DIR_NAME).join(name);
        let mut file = format.read(&path)?;
        file.install(handlers)?;
        file.save()?;
        Ok(path)
    }

    /// Returns the first of these options that the command line has.
    pub(super) fn find_option<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let is_given =
            |name: &&str| self.arguments.iter().any(|word| word.split('=').next() == Some(name));
        names.iter().copied().find(is_given)
    }

    /// Splits the check at its shell operators, because clients permit each command separately.
    pub(super) fn check_commands(&self) -> Vec<&str> {
        let (mut quote, mut previous) = (None, ' ');
        let is_operator = |character: char| {
            let before = std::mem::replace(&mut previous, character);
            match (character, quote) {
                _ if before == '\\' && quote != Some('\'') => previous = ' ',
                ('\'' | '"', None) => quote = Some(character),
                (_, Some(open)) if open == character => quote = None,
                ('&', None) => return before != '>',
                ('|' | ';' | '\n', None) => return true,
                _ => {}
            }
            false
        };
        self.check.split(is_operator).map(str::trim).filter(|text| !text.is_empty()).collect()
    }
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
            .push(JsonLayout::GROUPED.item(handler));
    }
    Ok(())
}
