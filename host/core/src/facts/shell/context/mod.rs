//! Describes what selects a command's target, apart from its program and its arguments.
//!
//! The description becomes [`Command::context`], which is part of an approval's identity. When in
//! doubt, it includes a detail: an extra detail costs a second question, but a missing one lets an
//! approval for one target apply to another.

mod switches;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub(in crate::facts) use switches::{is_switch, stored_settings};

use super::knowledge;
use super::limits::MAX_DETAIL;
use super::names::list_contains;
use super::state::{Context, Shell};
use super::stream::Stream;
use super::word::{Word, quote};
use crate::event::{Access, Command};
use crate::facts::paths::strip_dir;
use crate::text::{abbreviate, digest};

/// The size in bytes of the whole description. A digest replaces the excess.
const MAX_DESCRIPTION: usize = 300;
const IN_ROOT: &str = "in the workspace root";
/// A program in one of these directories is taken to be the one that its name alone would run.
const USUAL_DIRECTORIES: &str = ". /bin /usr/bin /usr/local/bin /opt/homebrew/bin";

impl Shell<'_> {
    /// Returns `None` for a plain command in the workspace's root.
    pub(super) fn describe_context(
        &mut self,
        program: &Word,
        arguments: &[Word],
    ) -> Option<String> {
        self.record_written_files();
        let Context { switches, wrappers, input, .. } = &self.context;
        let mut details = Vec::from_iter(self.describe_directory());
        let after_directory = details.len();
        details.extend(describe_location(program));
        details.extend(wrappers.iter().map(|wrapper| format!("under `{wrapper}`")));
        details.extend(switches.iter().map(|switches| format!("after {switches}")));
        details.extend(self.describe_written_files(arguments));
        details.extend(input.iter().map(|input| format!("reading {input}")));
        if let Some(variables) = self.scope.assignments.describe(arguments, &details) {
            details.insert(after_directory, format!("with {variables}"));
        }
        let description = details.join(", ");
        self.expanded_bytes += description.len();
        (!description.is_empty()).then(|| abbreviate(&description, MAX_DESCRIPTION))
    }

    /// Names a file that the call has written and that the command may read. The call's digest
    /// represents the content, which may be unknown.
    fn describe_written_files(&self, arguments: &[Word]) -> Option<String> {
        let Context { written_names, settings_file, call_digest, .. } = &self.context;
        written_names.first()?;
        let named = arguments.iter().find_map(|argument| {
            written_names.get(argument.text().rsplit(['/', '=', '@']).next()?)
        });
        let name = named.or(settings_file.as_ref())?;
        Some(format!("after writing {} {call_digest}", quote(&abbreviate(name, MAX_DETAIL))))
    }

    /// Returns `None` if the current directory is certain to be the workspace's root.
    fn describe_directory(&self) -> Option<String> {
        let expected = self.describe_expected_directory();
        if !self.scope.is_cwd_uncertain {
            return expected;
        }
        let changes = self.scope.directory_changes.as_deref().unwrap_or_default();
        Some(format!(
            "{} or in another directory ({changes})",
            expected.as_deref().unwrap_or(IN_ROOT)
        ))
    }

    fn describe_expected_directory(&self) -> Option<String> {
        match (self.scope.cwd.as_deref(), &self.scope.directory_changes) {
            (Some(cwd), _) if cwd == self.root => None,
            (Some(cwd), changes) if changes.is_none() || !cwd.contains('*') => {
                let relative = strip_dir(&self.root, cwd).filter(|_| !self.root.is_empty());
                Some(format!("in {}", quote(relative.unwrap_or(cwd))))
            }
            (_, changes) => Some(format!(
                "in an unknown directory ({})",
                changes.as_deref().unwrap_or_default()
            )),
        }
    }

    /// Records a change of directory as it was written, in case the result is unknown.
    pub(super) fn record_directory_change(&mut self, target: &Word) {
        let earlier =
            self.scope.directory_changes.take().or_else(|| {
                self.describe_directory().map(|start| format!("starting {start}").into())
            });
        let change = format!("cd {}", target.text());
        self.scope.directory_changes = Some(append(earlier.as_deref(), &change));
    }

    /// Analyzes the right side of `&&`, and records the directory that the shell stays in if that
    /// side does not run.
    pub(super) fn after_success(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let mut early_exit_dirs = self.scope.early_exit_dirs.take();
        let before = self.describe_expected_directory();
        let output = work(self);
        if self.describe_expected_directory() != before {
            let earlier = early_exit_dirs.as_deref().unwrap_or_default();
            let all = format!("{earlier}, or still {}", before.as_deref().unwrap_or(IN_ROOT));
            early_exit_dirs = Some(abbreviate(&all, MAX_DESCRIPTION).into());
        }
        self.scope.early_exit_dirs = early_exit_dirs;
        output
    }

    /// Ends an `&&` list. Later commands run even if the list stopped before a change of directory.
    pub(super) fn end_and_list(&mut self) {
        let Some(others) = self.scope.early_exit_dirs.take() else { return };
        let changes = self.scope.directory_changes.as_deref().unwrap_or_default();
        let all = abbreviate(&format!("{changes}{others}"), MAX_DESCRIPTION);
        self.scope.directory_changes = Some(all.into());
        self.scope.is_cwd_uncertain = true;
    }

    /// Records the files that the call has written since this was last called.
    fn record_written_files(&mut self) {
        let Context { written_names, settings_file, files_recorded, .. } = &mut self.context;
        let files = self.effects.files.iter().skip(*files_recorded);
        for file in files.filter(|file| file.access == Access::Write) {
            let name = file.path.resolved.rsplit('/').next().unwrap_or_default().to_owned();
            if switches::is_settings_file(&name) {
                *settings_file = Some(name.clone());
            }
            written_names.insert(name);
        }
        *files_recorded = self.effects.files.len();
    }

    /// Records a command that has just run, if it can change the target of later commands.
    pub(super) fn record_command(&mut self, command: &Command) {
        if is_switch(command) {
            self.record_switch(&command_line(command));
        }
    }

    pub(super) fn record_switch(&mut self, command: &str) {
        let mut switch = format!("`{}`", abbreviate(command, MAX_DETAIL));
        let directory = self.describe_directory();
        let input = self.context.input.as_ref().map(|input| format!("reading {input}"));
        let variables = self.scope.assignments.describe(&[], &[]).map(|all| format!("with {all}"));
        for detail in [directory, variables, input].into_iter().flatten() {
            switch.extend([" ", &detail]);
        }
        self.context.switches = Some(append(self.context.switches.as_deref(), &switch));
    }

    /// Describes what comes out of a pipe. `first` is the index of the first command that fed it.
    pub(super) fn describe_pipe(&mut self, piped: &Stream, first: usize) -> Rc<str> {
        if let Some(text) = piped.text() {
            self.expanded_bytes += text.len();
            return describe_text(text);
        }
        let commands = self.effects.commands.get(first..).unwrap_or_default();
        let lines = commands.iter().map(command_line).collect::<Vec<_>>().join(" | ");
        let contexts: Vec<_> = commands.iter().filter_map(|from| from.context.as_deref()).collect();
        let contexts = contexts.join("\0");
        self.expanded_bytes += lines.len() + contexts.len();
        let mut description = format!("the output of `{}`", abbreviate(&lines, MAX_DETAIL));
        if !contexts.is_empty() {
            description.extend([" ", &digest(&contexts)]);
        }
        description.into()
    }
}

/// Describes standard input whose content is known.
pub(super) fn describe_text(text: &str) -> Rc<str> {
    format!("`{}`", abbreviate(text.strip_suffix('\n').unwrap_or(text), MAX_DETAIL)).into()
}

/// Describes a program that runs another, unless it has no effect on the target. `own` is the
/// arguments that it does not pass on.
pub(super) fn describe_wrapper(program: &str, own: &[Word]) -> Option<String> {
    if knowledge::program(program).is_some_and(|known| known.is_transparent) {
        return None;
    }
    let own: Vec<_> = own.iter().map(Word::text).collect();
    // The directory and the variables that `env` sets are described separately.
    let is_described = |word: &String| {
        !word.starts_with('-') || word.starts_with("-C") || word.starts_with("--chdir")
    };
    (program != "env" || !own.iter().all(is_described))
        .then(|| abbreviate(&join(program, &own), MAX_DETAIL))
}

/// `Command::program` has no directory, so `dev/deploy` and `prod/deploy` differ only here.
fn describe_location(program: &Word) -> Option<String> {
    let path = program.text();
    let (directory, _) = path.rsplit_once('/')?;
    (!list_contains(USUAL_DIRECTORIES, directory)).then(|| format!("as {}", quote(&path)))
}

fn command_line(command: &Command) -> String {
    join(if command.program == "." { "source" } else { &command.program }, &command.arguments)
}

fn join(program: &str, arguments: &[String]) -> String {
    arguments.iter().fold(program.to_owned(), |line, argument| line + " " + &quote(argument))
}

/// Extends a list of steps, which stays within a fixed size however long it becomes.
fn append(earlier: Option<&str>, step: &str) -> Rc<str> {
    let all = earlier.map_or_else(|| step.to_owned(), |earlier| format!("{earlier}, then {step}"));
    abbreviate(&all, MAX_DESCRIPTION).into()
}
