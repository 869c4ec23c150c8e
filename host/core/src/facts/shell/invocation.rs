//! One invocation of a program, with the methods that the program tables use to record its effects.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::context;
use super::options::Options;
use super::state::Shell;
use super::stream::Stream;
use super::word::Word;
use crate::event::{
    Access, CallTag, CommandTag, Connection, Discarded, FileEffect, FileTag, Opaque,
};

pub(super) struct Invocation<'a, 's> {
    pub(super) shell: &'a mut Shell<'s>,
    pub(super) program: &'a str,
    pub(super) arguments: &'a [Word],
    pub(super) stdin: &'a Stream,
    pub(super) stdout: Stream,
    pub(super) tags: BTreeSet<CommandTag>,
    pub(super) discarded: Option<Discarded>,
}

impl Invocation<'_, '_> {
    pub(super) fn options(&self, value_options: &str) -> Options {
        Options::parse(self.arguments, value_options)
    }

    pub(super) fn leading_options(&self, value_options: &str) -> Options {
        Options::parse_leading(self.arguments, value_options)
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.tags.contains(&CommandTag::DryRun)
    }

    pub(super) fn tag(&mut self, tag: CommandTag) {
        self.tags.insert(tag);
    }

    pub(super) fn tag_if(&mut self, condition: bool, tag: CommandTag) {
        self.tags.extend(condition.then_some(tag));
    }

    /// Adds a tag to the whole call.
    pub(super) fn tag_call(&mut self, tag: CallTag) {
        self.shell.tags.insert(tag);
    }

    pub(super) fn print(&mut self, text: impl Into<Rc<str>>) {
        self.stdout = Stream::Text(text.into());
    }

    /// Records that the program can have any effect.
    pub(super) fn record_opaque(&mut self) {
        self.shell.record_opaque(Opaque { access: None, cause: self.program.to_owned() });
    }

    /// Records an access to files whose names are unknown.
    pub(super) fn unknown_files(&mut self, access: Access) {
        self.shell.record_opaque(Opaque { access: Some(access), cause: self.program.to_owned() });
    }

    pub(super) fn effect_on(&mut self, access: Access, word: &Word) -> Option<FileEffect> {
        (word.text() != "-").then(|| self.shell.effect_on(access, word, self.program))?
    }

    pub(super) fn record_access<'w>(
        &mut self,
        access: Access,
        words: impl IntoIterator<Item = &'w Word>,
        tags: &[FileTag],
    ) {
        for word in words {
            if let Some(mut file) = self.effect_on(access, word) {
                file.tags.extend(tags);
                self.shell.add_file(file);
            }
        }
    }

    pub(super) fn read<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.record_access(Access::Read, words, &[]);
    }

    pub(super) fn write<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.record_access(Access::Write, words, &[]);
    }

    /// Records writes to files that already exist.
    pub(super) fn rewrite<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.record_access(Access::Write, words, &[FileTag::Exists]);
    }

    /// Returns the content that this call has written to the file, if it is known.
    pub(super) fn written_content(&mut self, word: &Word) -> Option<Rc<str>> {
        let file =
            (!self.shell.written.is_empty()).then(|| self.effect_on(Access::Read, word))??;
        self.shell.written.get(&file.path.resolved).cloned()
    }

    /// Returns whether a path is a directory. Without disk access, it guesses from the name.
    pub(super) fn is_dir(&mut self, word: &Word) -> bool {
        let text = word.text();
        let Some(file) = self.effect_on(Access::Read, word) else { return false };
        let was_created = |created: &FileEffect| {
            created.path == file.path
                && created.has(FileTag::Metadata)
                && created.has(FileTag::Tree)
        };
        text.ends_with('/')
            || self.shell.effects.files.iter().any(was_created)
            || self
                .shell
                .paths
                .is_dir(&file.path)
                .unwrap_or_else(|| !word.file_name().text().trim_start_matches('.').contains('.'))
    }

    /// Records a connection. `address` is a URL, or a host with an optional user and port.
    pub(super) fn connect(&mut self, address: Option<&Word>, sends: bool) {
        let connection = Connection::to(address.and_then(Word::as_path).as_deref(), sends);
        self.tag_if(sends && !connection.loopback, CommandTag::Sends);
        if !self.shell.effects.connections.contains(&connection) {
            self.shell.effects.connections.push(connection);
        }
    }

    /// Analyzes a program that this one runs, and uses its output as this one's output.
    pub(super) fn run(&mut self, words: &[Word]) {
        let stdin = self.stdin;
        self.wrap(words, |shell| shell.nested(|shell| shell.execute(words, stdin)));
    }

    /// Analyzes commands that run under this one. `passed_on` is the arguments that they receive.
    pub(super) fn wrap(&mut self, passed_on: &[Word], inner: impl FnOnce(&mut Shell) -> Stream) {
        let own = self.arguments.strip_suffix(passed_on).unwrap_or(self.arguments);
        let outer = self.shell.context.wrappers.len();
        self.shell.context.wrappers.extend(context::describe_wrapper(self.program, own));
        self.stdout = inner(self.shell);
        self.shell.context.wrappers.truncate(outer);
    }

    /// Calls `work` with `directory`, if there is one, as the current directory.
    pub(super) fn in_dir(&mut self, directory: Option<&Word>, work: impl FnOnce(&mut Self)) {
        let Some(directory) = directory else { return work(self) };
        let scope = &self.shell.scope;
        let outer = (scope.cwd.clone(), scope.directory_changes.clone());
        self.shell.record_directory_change(directory);
        self.shell.scope.cwd = self.resolve_path(directory);
        work(self);
        (self.shell.scope.cwd, self.shell.scope.directory_changes) = outer;
    }

    pub(super) fn resolve_path(&self, word: &Word) -> Option<String> {
        Some(self.shell.paths.join(&self.shell.base_dir(word)?, &word.as_path()?))
    }
}
