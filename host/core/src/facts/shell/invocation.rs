//! One invocation of a program, with the methods that the program tables use to record its effects.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::context;
use super::options::Options;
use super::state::Shell;
use super::stream::Stream;
use super::word::Word;
use crate::event::{Access, CallTag, CommandTag, Connection, FileEffect, FileTag, Opaque};

pub(super) struct Invocation<'a, 's> {
    pub(super) shell: &'a mut Shell<'s>,
    pub(super) program: &'a str,
    pub(super) arguments: &'a [Word],
    pub(super) stdin: &'a Stream,
    pub(super) stdout: Stream,
    pub(super) tags: BTreeSet<CommandTag>,
}

impl Invocation<'_, '_> {
    pub(super) fn options(&self, valued: &str) -> Options {
        Options::parse(self.arguments, valued)
    }

    pub(super) fn leading_options(&self, valued: &str) -> Options {
        Options::parse_leading(self.arguments, valued)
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
    pub(super) fn mark(&mut self, tag: CallTag) {
        self.shell.tags.insert(tag);
    }

    pub(super) fn print(&mut self, text: impl Into<Rc<str>>) {
        self.stdout = Stream::Text(text.into());
    }

    /// Records that the program can have any effect.
    pub(super) fn opaque(&mut self) {
        self.shell.opaque(Opaque { access: None, cause: self.program.to_owned() });
    }

    /// Records an access to files whose names are unknown.
    pub(super) fn unknown_files(&mut self, access: Access) {
        self.shell.opaque(Opaque { access: Some(access), cause: self.program.to_owned() });
    }

    pub(super) fn file(&mut self, access: Access, word: &Word) -> Option<FileEffect> {
        (word.text() != "-").then(|| self.shell.effect_on(access, word, self.program))?
    }

    pub(super) fn touch<'w>(
        &mut self,
        access: Access,
        words: impl IntoIterator<Item = &'w Word>,
        tags: &[FileTag],
    ) {
        for word in words {
            if let Some(mut file) = self.file(access, word) {
                file.tags.extend(tags);
                self.shell.add(file);
            }
        }
    }

    pub(super) fn read<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.touch(Access::Read, words, &[]);
    }

    pub(super) fn write<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.touch(Access::Write, words, &[]);
    }

    /// Records writes to files that already exist.
    pub(super) fn rewrite<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.touch(Access::Write, words, &[FileTag::Exists]);
    }

    /// Returns the content that this call has written to the file, if it is known.
    pub(super) fn content_of(&mut self, word: &Word) -> Option<Rc<str>> {
        let file = (!self.shell.written.is_empty()).then(|| self.file(Access::Read, word))??;
        self.shell.written.get(&file.path.resolved).cloned()
    }

    /// Returns whether a path is a folder. Without disk access, it guesses from the name.
    pub(super) fn is_folder(&mut self, word: &Word) -> bool {
        let text = word.text();
        let Some(file) = self.file(Access::Read, word) else { return false };
        let was_made = |made: &FileEffect| {
            made.path == file.path && made.has(FileTag::Metadata) && made.has(FileTag::Tree)
        };
        text.ends_with('/')
            || self.shell.effects.files.iter().any(was_made)
            || self
                .shell
                .paths
                .is_folder(&file.path)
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

    /// Analyses a program that this one runs, and uses its output as this one's output.
    pub(super) fn run(&mut self, words: &[Word]) {
        let stdin = self.stdin;
        self.wrap(words, |shell| shell.nested(|shell| shell.execute(words, stdin)));
    }

    /// Analyses commands that run under this one. `passed_on` is the arguments that they receive.
    pub(super) fn wrap(&mut self, passed_on: &[Word], inner: impl FnOnce(&mut Shell) -> Stream) {
        let own = self.arguments.strip_suffix(passed_on).unwrap_or(self.arguments);
        let outer = self.shell.context.wrappers.len();
        self.shell.context.wrappers.extend(context::describe_wrapper(self.program, own));
        self.stdout = inner(self.shell);
        self.shell.context.wrappers.truncate(outer);
    }

    /// Calls `work` with `folder`, if there is one, as the current directory.
    pub(super) fn within(&mut self, folder: Option<&Word>, work: impl FnOnce(&mut Self)) {
        let Some(folder) = folder else { return work(self) };
        let scope = &self.shell.scope;
        let outer = (scope.cwd.clone(), scope.directory_changes.clone());
        self.shell.record_directory_change(folder);
        self.shell.scope.cwd = self.folder_named(folder);
        work(self);
        (self.shell.scope.cwd, self.shell.scope.directory_changes) = outer;
    }

    pub(super) fn folder_named(&self, word: &Word) -> Option<String> {
        Some(self.shell.paths.join(&self.shell.folder_for(word)?, &word.as_path()?))
    }
}
