//! Determines what a shell command would do, without running any of it.
//!
//! The analysis follows every branch, so it reports all the effects that the command *may* have.
//! Anything that it cannot determine becomes an opaque effect.

mod context;
mod dry_run;
mod expand;
mod invocation;
mod options;
mod programs;
#[cfg(test)]
mod tests;
mod variables;
mod walk;
mod word;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use context::{Assignments, Context};
pub(super) use programs::is_test_runner;
use shuck_ast::Stmt;
use shuck_parser::parser::{ParseResult, Parser};
use word::Word;

use super::PathResolver;
use crate::event::{Access, CallTag, Command, Effects, FileEffect, FileTag, Opaque};

const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// The maximum nesting of scripts, wrappers and functions.
const MAX_DEPTH: u32 = 16;
const MAX_STEPS: u32 = 10_000;
/// The total size of the words that expansion produces.
const MAX_EXPANDED_BYTES: usize = 8 << 20;
/// The number of files that a call can write or delete. Policies do more work for these.
pub(super) const MAX_FILES: usize = 2000;
const MAX_FILES_WITH_READS: usize = 5000;
const TOO_MANY_FILES: &str = "the command names too many files";
/// The parser can use 1.5 MiB of stack before it stops, and walking its tree uses more.
const STACK_BYTES: usize = 4 << 20;

pub(super) struct Analysis {
    pub(super) effects: Effects,
    pub(super) tags: BTreeSet<CallTag>,
}

pub(super) fn analyse(script: &str, cwd: &str, paths: &PathResolver) -> Analysis {
    let mut shell = Shell {
        paths,
        root: paths.folder(None),
        context: Context::default(),
        scope: Scope { cwd: Some(cwd.to_owned()), ..Scope::default() },
        source: Rc::from(""),
        functions: BTreeMap::new(),
        written: BTreeMap::new(),
        effects: Effects::default(),
        tags: BTreeSet::new(),
        depth: 0,
        steps: 0,
        expanded_bytes: 0,
        listed_bytes: 0,
        altered_files: 0,
    };
    shell.script(script, &Stream::Unknown);
    if shell.is_exhausted() {
        shell.report_limit();
    }
    remove_repeats(&mut shell.effects.commands);
    Analysis { effects: shell.effects, tags: shell.tags }
}

/// Returns whether parsing failed because of a limit. A real shell would still run the script.
fn exceeds_parser_limits(script: &str, parsed: &ParseResult) -> bool {
    // The parser's errors have no kinds. Its version is pinned, and a test covers this wording.
    let is_too_deep = |message: &str| message.contains("too deep");
    let terminal = parsed.terminal_error.as_ref();
    terminal.is_some_and(|error| script.len() > 4096 || is_too_deep(&error.to_string()))
        || parsed.diagnostics.iter().any(|diagnostic| is_too_deep(&diagnostic.message))
}

fn remove_repeats(commands: &mut Vec<Command>) {
    if commands.len() > 1 {
        let mut seen = HashSet::new();
        let is_first: Vec<_> = commands.iter().map(|command| seen.insert(command)).collect();
        let mut is_first = is_first.into_iter();
        commands.retain(|_| is_first.next() == Some(true));
    }
}

struct Shell<'a> {
    paths: &'a PathResolver,
    /// The workspace's root.
    root: String,
    scope: Scope,
    context: Context,
    /// The source text that the spans of the current syntax tree refer to.
    source: Rc<str>,
    functions: BTreeMap<String, Rc<(Rc<str>, Stmt)>>,
    /// The content that the command has written to files, which it may run later.
    written: BTreeMap<String, Rc<str>>,
    effects: Effects,
    tags: BTreeSet<CallTag>,
    depth: u32,
    steps: u32,
    expanded_bytes: usize,
    /// The size of the arguments in `effects.commands`.
    listed_bytes: usize,
    /// The number of writes and deletes in `effects.files`.
    altered_files: usize,
}

/// The state that a subshell copies.
#[derive(Clone, Default, PartialEq)]
struct Scope {
    /// `None` after a `cd` to an unknown directory.
    cwd: Option<String>,
    previous_folders: Vec<Option<String>>,
    /// A variable that is not in this map has an unknown value.
    variables: BTreeMap<String, Rc<[Word]>>,
    /// These two record what the call wrote, to describe a command's context.
    assignments: Assignments,
    directory_changes: Option<Rc<str>>,
}

/// The data in a pipe.
#[derive(Clone, Debug, Default)]
enum Stream {
    #[default]
    Unknown,
    Text(Rc<str>),
    /// File names, or patterns that match them.
    Names(Rc<[Word]>),
}

impl Stream {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Splits the data into arguments. If it is unknown, the result is one word displayed as
    /// `shown`.
    fn words(&self, shown: &str) -> Vec<Word> {
        match self {
            Self::Unknown => vec![Word::unknown(shown)],
            Self::Text(text) => text.split_whitespace().map(Word::literal).collect(),
            Self::Names(names) => names.to_vec(),
        }
    }
}

impl Shell<'_> {
    fn script(&mut self, script: &str, stdin: &Stream) -> Stream {
        self.expanded_bytes += script.len();
        if script.len() > MAX_SCRIPT_BYTES {
            return self.report_limit();
        }
        self.nested(|shell| {
            stacker::maybe_grow(STACK_BYTES, 2 * STACK_BYTES, || {
                let parsed = Parser::new(script).parse();
                if exceeds_parser_limits(script, &parsed) {
                    shell.report_limit();
                } else if parsed.is_err() {
                    shell.unsupported("the command has a syntax error");
                }
                // The shell runs the lines before a syntax error, so the recovered tree is still
                // analysed.
                let outer = std::mem::replace(&mut shell.source, script.into());
                let output = shell.sequence(&parsed.file.body, stdin);
                shell.source = outer;
                output
            })
        })
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH || self.is_exhausted() {
            return self.report_limit();
        }
        self.depth += 1;
        let output = work(self);
        self.depth -= 1;
        output
    }

    fn subshell<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS || self.expanded_bytes > MAX_EXPANDED_BYTES
    }

    /// Records that a limit stopped the analysis of part of the command.
    fn report_limit(&mut self) -> Stream {
        self.opaque(Opaque::unanalysed("the command is too large or too deeply nested to analyse"));
        Stream::Unknown
    }

    /// Returns whether a loop can follow another value, and leave steps for the rest of the call.
    fn can_iterate(&self) -> bool {
        self.steps < MAX_STEPS / 2
    }

    /// Records that a loop uses one unknown value in place of `values`. Numbers are only counters,
    /// but any other value could be a file or an option that a policy would object to.
    fn skip_values(&mut self, values: &[Word]) {
        if values.iter().any(|value| value.text().parse::<i64>().is_err()) {
            self.report_limit();
        }
    }

    /// Records syntax that the analysis cannot follow.
    fn unsupported(&mut self, explanation: &str) {
        self.opaque(Opaque::explained(None, explanation));
    }

    fn opaque(&mut self, opaque: Opaque) {
        let is_full = self.effects.opaque.len() >= MAX_FILES;
        let opaque = if is_full { Opaque::unanalysed(TOO_MANY_FILES) } else { opaque };
        if !self.effects.opaque.contains(&opaque) {
            self.effects.opaque.push(opaque);
        }
    }

    /// Returns the effect on the file that `word` names. If the file is unknown, returns `None`,
    /// and records an opaque effect for a write or a delete.
    fn effect_on(&mut self, access: Access, word: &Word, cause: &str) -> Option<FileEffect> {
        let place = word.as_path().zip(self.folder_for(word));
        let Some((written, cwd)) = place.filter(|(written, _)| !written.is_empty()) else {
            if access != Access::Read && !word.is_empty() {
                self.opaque(Opaque {
                    access: Some(access),
                    cause: format!("{cause} {}", word.text()),
                });
            }
            return None;
        };
        let effect = FileEffect::new(access, self.paths.locate_for(access, &cwd, &written));
        Some(if word.is_exact() { effect } else { effect.tagged(FileTag::Pattern) })
    }

    /// Returns the folder that `path` is relative to, if it is known.
    fn folder_for(&self, path: &Word) -> Option<String> {
        if path.is_absolute() { Some(String::new()) } else { self.scope.cwd.clone() }
    }

    fn add(&mut self, effect: FileEffect) {
        self.expanded_bytes +=
            effect.edits.iter().flatten().map(crate::event::Edit::size).sum::<usize>();
        if effect.access != Access::Read {
            match effect.edits.as_deref() {
                Some([crate::event::Edit { before: None, after }]) => {
                    self.written.insert(effect.path.resolved.clone(), after.as_str().into())
                }
                _ => self.written.remove(&effect.path.resolved),
            };
        }
        let alters = effect.access != Access::Read;
        if self.effects.files.len() >= MAX_FILES_WITH_READS
            || (alters && self.altered_files >= MAX_FILES)
        {
            self.opaque(Opaque::unanalysed(TOO_MANY_FILES));
        } else if effect.path.resolved != "/dev/null" && !self.effects.files.contains(&effect) {
            self.altered_files += usize::from(alters);
            self.effects.files.push(effect);
        }
    }
}
