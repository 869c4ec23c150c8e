//! Follows data from the commands that print it to the place where it ends up.
//!
//! This is what tells `cat .env` from `export $(cat .env)`, and `curl | sh` from `curl | jq`.

use std::mem;

use super::knowledge::Place;
use super::source::{ANY_VARIABLE, Source, Sources};
use super::state::Shell;
use crate::event::{Access, FileEffect, FileTag, SecretPlace, SecretUse};
use crate::facts::credentials::is_secret_variable;

/// What the shell passes in place of `<(…)`.
pub(super) const SUBSTITUTED_FILE: &str = "/dev/fd/63";
/// Past this many sources in one place, the rest count as shown, so that copying them stays cheap.
const MAX_SOURCES: usize = 64;
const MAX_SECRET_USES: usize = 64;

impl Shell<'_> {
    /// Calls `work`, and returns the sources of what it prints, which then is not shown.
    pub(super) fn capture<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Sources) {
        let outer = mem::take(&mut self.flow.output);
        let result = work(self);
        (result, mem::replace(&mut self.flow.output, outer))
    }

    /// Calls `work`, and returns the sources of the words that it expands.
    pub(super) fn trace_words<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Sources) {
        let outer = mem::take(&mut self.flow.words);
        let result = work(self);
        (result, mem::replace(&mut self.flow.words, outer))
    }

    /// Analyzes a command substitution, whose output becomes part of the current command.
    pub(super) fn substitute<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (result, printed) = self.capture(|shell| shell.subshell(work));
        self.add_to_words(printed);
        result
    }

    pub(super) fn add_to_words(&mut self, sources: Sources) {
        let all = mem::take(&mut self.flow.words);
        self.flow.words = self.merge(all, sources);
    }

    pub(super) fn add_to_output(&mut self, sources: Sources) {
        let all = mem::take(&mut self.flow.output);
        self.flow.output = self.merge(all, sources);
    }

    fn merge(&mut self, mut all: Sources, more: Sources) -> Sources {
        all.extend(more);
        while all.len() > MAX_SOURCES {
            all.pop_last()
                .into_iter()
                .for_each(|source| self.reveal(source, SecretPlace::Output, None));
        }
        all
    }

    /// Records that data was written to a file, from where a later command can read it.
    pub(super) fn store(&mut self, path: &str, sources: Sources) {
        if ["/dev/stdout", "/dev/stderr", "/dev/tty"].contains(&path) {
            self.add_to_output(sources);
        } else if path != "/dev/null" {
            self.expose_files(sources.iter().filter(|source| !source.is_as_private_as(path)));
            self.flow.stored.insert(path.to_owned(), sources);
        }
    }

    pub(super) fn expose_files<'s>(&mut self, sources: impl IntoIterator<Item = &'s Source>) {
        for source in sources {
            if let Source::File(path) = source {
                self.flow.exposed.insert(path.clone());
            }
        }
    }

    /// Records that data reaches the model or another machine.
    pub(super) fn reveal(&mut self, source: Source, place: SecretPlace, host: Option<&str>) {
        let source = match source {
            Source::Variable(name) => format!("${name}"),
            Source::Credential(command) => command,
            // A key from a file is meant for logging in, and its name is unknown.
            Source::File(path) if place != SecretPlace::Login => {
                return self.flow.exposed.extend([path]);
            }
            _ => return,
        };
        let secret = SecretUse { source, place, host: host.map(str::to_owned) };
        if self.effects.secrets.len() < MAX_SECRET_USES && !self.effects.secrets.contains(&secret) {
            self.effects.secrets.push(secret);
        }
    }

    pub(super) fn sources_of_variable(&self, name: &str) -> Sources {
        match self.scope.sources.get(name) {
            Some(sources) => sources.clone(),
            None => is_secret_variable(name)
                .then(|| Source::Variable(name.to_owned()))
                .into_iter()
                .collect(),
        }
    }

    /// Returns the secrets that listing the environment would print.
    pub(super) fn sources_of_environment(&self) -> Sources {
        let mut names = self.paths.variable_names();
        names.retain(|name| is_secret_variable(name));
        let has_unknown = self.flow.has_loaded_settings || self.place != Place::Here;
        names.extend(has_unknown.then(|| ANY_VARIABLE.to_owned()));
        names.into_iter().map(Source::Variable).collect()
    }

    /// Returns whether an effect reads content that is printed, or that cannot be followed.
    pub(super) fn shows(&self, file: &FileEffect) -> bool {
        let path = &file.path.resolved;
        file.access == Access::Read
            && !file.has(FileTag::Metadata)
            && (self.flow.exposed.contains(path)
                || self.flow.output.contains(&Source::File(path.clone())))
    }

    /// Ends the call. Whatever is still in the output reaches the model.
    pub(super) fn finish_flow(&mut self) {
        for source in mem::take(&mut self.flow.output) {
            self.reveal(source, SecretPlace::Output, None);
        }
        let mut files = mem::take(&mut self.effects.files);
        files.retain_mut(|file| {
            let is_unseen = file.access == Access::Read && !self.shows(file);
            file.tags
                .extend((is_unseen && !file.has(FileTag::Metadata)).then_some(FileTag::Unseen));
            let stored = self.flow.stored.get(&file.path.resolved);
            let is_download = stored.is_some_and(|sources| sources.contains(&Source::Download));
            file.tags.extend(
                (is_download && file.access == Access::Write).then_some(FileTag::Downloaded),
            );
            !(is_unseen && file.is_from_script)
        });
        self.effects.files = files;
    }
}
