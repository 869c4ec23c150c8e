//! One run of one program, in the terms that the tables of programs use to describe it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::options::Options;
use super::word::Word;
use super::{Shell, Stream, programs};
use crate::event::{Access, CallTag, Command, CommandTag, Connection, FileEffect, FileTag};
use crate::facts::text::one_line;

const MAX_COMMANDS: usize = 300;
const MAX_ARGUMENTS: usize = 100;
const MAX_ARGUMENT: usize = 1000;

pub(super) struct Run<'a, 's> {
    pub(super) shell: &'a mut Shell<'s>,
    pub(super) program: &'a str,
    pub(super) arguments: &'a [Word],
    pub(super) stdin: &'a Stream,
    pub(super) stdout: Stream,
    tags: BTreeSet<CommandTag>,
}

impl Shell<'_> {
    /// Follows a program with its arguments, and returns what it prints.
    pub(super) fn execute(&mut self, words: &[Word], stdin: &Stream) -> Stream {
        let Some((path, arguments)) = words.split_first() else { return Stream::Unknown };
        self.steps += 1;
        let program = path.file_name().text();
        let position = self.effects.commands.len();
        let mut run = Run {
            shell: self,
            program: &program,
            arguments,
            stdin,
            stdout: Stream::Unknown,
            tags: BTreeSet::new(),
        };
        match run.content_of(path).filter(|_| path.text().contains('/')) {
            Some(script) => programs::script(&mut run, &script),
            None => programs::find(&program)(&mut run),
        }

        let Run { stdout, mut tags, .. } = run;
        let is_rehearsal = |word: &Word| {
            [
                "--dry-run",
                "--dryrun",
                "--dry-run=client",
                "--dry-run=server",
                "--dry-run=true",
                "--help",
            ]
            .contains(&word.text().as_str())
        };
        if arguments.iter().any(is_rehearsal) {
            tags.insert(CommandTag::DryRun);
        }
        let shorten = |word: &Word| {
            if word.size() > MAX_ARGUMENT {
                one_line(&word.text(), MAX_ARGUMENT)
            } else {
                word.text()
            }
        };
        let arguments = arguments.iter().take(MAX_ARGUMENTS).map(shorten).collect();
        let command = Command { program: one_line(&program, MAX_ARGUMENT), arguments, tags };
        let commands = &mut self.effects.commands;
        // Past the limit, only the first use of each program and whatever has a meaning is kept.
        let is_worth_keeping = commands.len() < MAX_COMMANDS
            || !command.tags.is_empty()
            || commands.iter().all(|other| other.program != command.program);
        if is_worth_keeping && !commands.contains(&command) {
            commands.insert(position, command);
        }
        stdout
    }
}

impl Run<'_, '_> {
    pub(super) fn options(&self, valued: &str) -> Options {
        Options::parse(self.arguments, valued)
    }

    pub(super) fn leading_options(&self, valued: &str) -> Options {
        Options::parse_leading(self.arguments, valued)
    }

    pub(super) fn tag(&mut self, tag: CommandTag) {
        self.tags.insert(tag);
    }

    pub(super) fn tag_if(&mut self, condition: bool, tag: CommandTag) {
        self.tags.extend(condition.then_some(tag));
    }

    /// Says what sort of call it is part of.
    pub(super) fn mark(&mut self, tag: CallTag) {
        self.shell.tags.insert(tag);
    }

    pub(super) fn print(&mut self, text: impl Into<Rc<str>>) {
        self.stdout = Stream::Text(text.into());
    }

    /// It may do anything.
    pub(super) fn opaque(&mut self) {
        self.shell.opaque(None, self.program);
    }

    /// It does this to files whose names can't be told.
    pub(super) fn unknown_files(&mut self, access: Access) {
        self.shell.opaque(Some(access), self.program);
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

    /// Changes files that are there already.
    pub(super) fn rewrite<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        self.touch(Access::Write, words, &[FileTag::Exists]);
    }

    /// What this command has itself written to a file.
    pub(super) fn content_of(&mut self, word: &Word) -> Option<Rc<str>> {
        let file = (!self.shell.written.is_empty()).then(|| self.file(Access::Read, word))??;
        self.shell.written.get(&file.path.resolved).cloned()
    }

    /// Whether a path is a folder: by the disk if it is at hand, else by its looks.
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
                .scene
                .is_folder(&file.path)
                .unwrap_or_else(|| !word.file_name().text().trim_start_matches('.').contains('.'))
    }

    /// `address` is a URL, or a host with perhaps a user and a port.
    pub(super) fn connect(&mut self, address: Option<&Word>, sends: bool) {
        let connection = Connection::to(address.and_then(Word::as_path).as_deref(), sends);
        self.tag_if(sends && !connection.loopback, CommandTag::Sends);
        if !self.shell.effects.connections.contains(&connection) {
            self.shell.effects.connections.push(connection);
        }
    }

    /// Runs another program, whose output becomes this one's.
    pub(super) fn run(&mut self, words: &[Word]) {
        let stdin = self.stdin;
        self.stdout = self.shell.nested(|shell| shell.execute(words, stdin));
    }

    /// Does something in another folder, if one is given.
    pub(super) fn within(&mut self, folder: Option<&Word>, work: impl FnOnce(&mut Self)) {
        let Some(folder) = folder else { return work(self) };
        let outer = self.shell.scope.cwd.clone();
        self.shell.scope.cwd = self.folder_named(folder);
        work(self);
        self.shell.scope.cwd = outer;
    }

    pub(super) fn folder_named(&self, word: &Word) -> Option<String> {
        Some(self.shell.scene.join(&self.shell.folder_for(word)?, &word.as_path()?))
    }
}
