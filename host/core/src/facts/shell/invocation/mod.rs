//! One invocation of a program, with the methods that the program tables use to record its effects.

mod data;

use std::collections::BTreeSet;
use std::rc::Rc;

use super::context;
use super::knowledge::{Data, Program};
use super::options::Options;
use super::source::{Source, Sources};
use super::state::Shell;
use super::stream::Stream;
use super::word::Word;
use crate::event::{
    Access, CallTag, Command, CommandTag, Connection, Effects, FileEffect, FileTag, GitDetails,
    Opaque,
};

pub(super) struct Invocation<'a, 's> {
    pub(super) shell: &'a mut Shell<'s>,
    pub(super) program: &'a str,
    pub(super) arguments: &'a [Word],
    pub(super) stdin: &'a Stream,
    pub(super) stdout: Stream,
    pub(super) tags: BTreeSet<CommandTag>,
    pub(super) git: GitDetails,
    /// The resolved path of the script that it runs.
    pub(super) script: Option<String>,
    /// What the data files say about the program.
    pub(super) known: Option<&'static Program>,
    /// What selects the command's target, apart from its arguments.
    pub(super) context: Option<String>,

    /// Whether the program prints what it reads.
    pub(super) is_filter: bool,
    pub(super) files_read: Sources,
    /// What it prints in addition to its input.
    pub(super) printed: Sources,
    /// What it removes from its input.
    pub(super) hidden: Vec<Data>,
    /// The pattern that a line of its input must match to be printed.
    pub(super) searched: Option<String>,
    /// Whether it may put its input where that cannot be followed.
    keeps_input: bool,
    /// The other machines that it connects to.
    hosts: Vec<Option<String>>,
    /// Whether other people can read what it sends.
    is_post: bool,
    /// The arguments that it only logs in with.
    login: Vec<Word>,
}

impl<'a, 's> Invocation<'a, 's> {
    pub(super) fn new(
        shell: &'a mut Shell<'s>,
        program: &'a str,
        arguments: &'a [Word],
        stdin: &'a Stream,
        context: Option<String>,
    ) -> Self {
        let known = super::knowledge::program(program);
        Self {
            shell,
            program,
            arguments,
            stdin,
            stdout: Stream::Unknown,
            tags: BTreeSet::new(),
            git: GitDetails::default(),
            script: None,
            known,
            context,
            is_filter: known.is_some_and(|known| known.is_filter),
            files_read: Sources::new(),
            printed: Sources::new(),
            hidden: Vec::new(),
            searched: None,
            keeps_input: false,
            hosts: Vec::new(),
            is_post: false,
            login: Vec::new(),
        }
    }

    pub(super) fn value_options(&self) -> &'static str {
        self.known.map_or("", |known| known.value_options)
    }

    /// Parses the arguments with the options that the data files list.
    pub(super) fn parse(&self) -> Options {
        self.options(self.value_options())
    }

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
        self.keeps_input |= !self.is_filter;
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
                if access == Access::Read && !file.has(FileTag::Metadata) {
                    self.files_read.extend(
                        self.shell
                            .flow
                            .stored
                            .get(&file.path.resolved)
                            .cloned()
                            .unwrap_or_default(),
                    );
                    self.files_read.insert(Source::File(file.path.resolved.clone()));
                }
                self.keeps_input |= access == Access::Write;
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

    /// Returns the content of a script: what this call has written to it, or else what is on disk.
    pub(super) fn content(&mut self, word: &Word) -> Option<Rc<str>> {
        self.written_content(word).or_else(|| {
            let path = self.effect_on(Access::Read, word)?.path;
            self.shell.script_on_disk(&path)
        })
    }

    /// Returns the standard input, if it is known or comes from one file on disk.
    pub(super) fn input_text(&mut self) -> Option<Rc<str>> {
        match (self.stdin, &Vec::from_iter(self.shell.flow.input.clone())[..]) {
            (Stream::Text(text), _) => Some(Rc::clone(text)),
            (_, [Source::File(path)]) => self.content(&Word::literal(path)),
            _ => None,
        }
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
        let mut connection = Connection::to(address.and_then(Word::as_path).as_deref(), sends);
        // In a container, a name without a domain is another container on this machine.
        connection.loopback |= self.shell.place.is_local_container()
            && connection.host.as_ref().is_some_and(|host| !host.contains(['.', ':']));
        self.tag_if(sends && !connection.loopback, CommandTag::Sends);
        self.add_connection(connection);
    }

    /// Records that the program posts its arguments and its input where others can read them.
    pub(super) fn post(&mut self) {
        self.is_post = true;
        self.add_connection(Connection::to(None, true));
    }

    fn add_connection(&mut self, connection: Connection) {
        self.hosts.extend((!connection.loopback).then(|| connection.host.clone()));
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
        let (outer, wrapper) =
            (self.shell.context.wrappers.len(), self.describe_as_wrapper(passed_on));
        self.shell.context.wrappers.extend(wrapper);
        self.stdout = inner(self.shell);
        self.shell.context.wrappers.truncate(outer);
    }

    pub(super) fn describe_as_wrapper(&self, passed_on: &[Word]) -> Option<String> {
        let own = self.arguments.strip_suffix(passed_on).unwrap_or(self.arguments);
        context::describe_wrapper(self.program, own)
    }

    /// Adds the commands and the secrets of another shell that this program runs, and returns its
    /// other effects. Each command gets `tag`, and keeps the tags that `applies` accepts.
    pub(super) fn adopt(
        &mut self,
        mut inner: Shell,
        tag: CommandTag,
        applies: impl Fn(CommandTag) -> bool,
    ) -> Effects {
        for mut command in inner.effects.commands.drain(..) {
            // The outer command is the check, so that its identity does not depend on the script.
            command.tags.retain(|&tag| tag != CommandTag::Checks && applies(tag));
            command.tags.insert(tag);
            if tag == CommandTag::Remote {
                let details: Vec<_> =
                    command.context.iter().chain(&self.context).cloned().collect();
                let context = Some(details.join(", ")).filter(|context| !context.is_empty());
                command = Command { context, git: GitDetails::default(), ..command };
            }
            self.shell.effects.commands.push(command);
        }
        self.shell.followed_scripts = inner.followed_scripts;
        self.shell.listed_bytes = inner.listed_bytes;
        self.shell.deletes_rows |= inner.deletes_rows;
        self.shell.effects.secrets.append(&mut inner.effects.secrets);
        self.shell.flow.exposed.append(&mut inner.flow.exposed);
        self.printed.append(&mut inner.flow.output);
        #[cfg(test)]
        self.shell.matched_rules.append(&mut inner.matched_rules);
        inner.effects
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
