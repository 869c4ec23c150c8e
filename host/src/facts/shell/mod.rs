//! Works out what a shell command would do, without running any of it.
//!
//! It follows every branch, so the effects are those that the command *may* have. What can't be
//! told is opaque, never nothing.

mod expand;
mod options;
mod programs;
mod run;
#[cfg(test)]
mod tests;
mod walk;
mod word;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use shuck_ast::Stmt;
use shuck_parser::parser::Parser;

pub(super) use programs::is_test_runner;

use super::Scene;
use crate::event::{Access, CallTag, Effects, FileEffect, FileTag, Opaque};
use word::Word;

const MAX_SCRIPT_BYTES: usize = 1 << 20;
/// Of scripts within scripts, wrappers and functions.
const MAX_DEPTH: u32 = 16;
const MAX_STEPS: u32 = 4000;
/// Of all the words that expansion makes.
const MAX_EXPANDED_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 2000;
/// The parser may use 1.5 MiB before it gives up, and walking its tree takes more.
const STACK_BYTES: usize = 4 << 20;

pub(super) struct Analysis {
    pub(super) effects: Effects,
    pub(super) tags: BTreeSet<CallTag>,
}

pub(super) fn analyse(script: &str, cwd: &str, scene: &Scene) -> Analysis {
    let mut shell = Shell {
        scene,
        scope: Scope { cwd: Some(cwd.to_owned()), ..Scope::default() },
        source: Rc::from(""),
        functions: BTreeMap::new(),
        written: BTreeMap::new(),
        effects: Effects::default(),
        tags: BTreeSet::new(),
        depth: 0,
        steps: 0,
        expanded_bytes: 0,
    };
    shell.script(script, &Stream::Unknown);
    Analysis { effects: shell.effects, tags: shell.tags }
}

struct Shell<'a> {
    scene: &'a Scene,
    scope: Scope,
    /// The text that the tree being walked points into.
    source: Rc<str>,
    functions: BTreeMap<String, Rc<(Rc<str>, Stmt)>>,
    /// What the command itself has put in files, which it may go on to run.
    written: BTreeMap<String, Rc<str>>,
    effects: Effects,
    tags: BTreeSet<CallTag>,
    depth: u32,
    steps: u32,
    expanded_bytes: usize,
}

/// What a subshell gets a copy of.
#[derive(Clone, Default, PartialEq)]
struct Scope {
    /// `None` after a `cd` to somewhere unknown.
    cwd: Option<String>,
    previous_folders: Vec<Option<String>>,
    /// A variable that isn't here is unknown.
    variables: BTreeMap<String, Rc<[Word]>>,
}

/// What flows through a pipe.
#[derive(Clone, Debug, Default)]
enum Stream {
    #[default]
    Unknown,
    Text(Rc<str>),
    /// Names of files, or patterns that cover them.
    Names(Rc<[Word]>),
}

impl Stream {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// As the arguments that it would make. `shown` stands for it if it is unknown.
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
            return self.give_up();
        }
        self.nested(|shell| {
            stacker::maybe_grow(STACK_BYTES, 2 * STACK_BYTES, || {
                let parsed = Parser::new(script).parse();
                if parsed.terminal_error.is_some() && script.len() > 4096 {
                    // It may be the parser's limits that it has run into, and the shell has none.
                    shell.give_up();
                } else if parsed.is_err() {
                    shell.opaque(None, "a command that doesn't parse");
                }
                // The shell runs the lines before a mistake, so what was recovered still counts.
                let outer = std::mem::replace(&mut shell.source, script.into());
                let output = shell.sequence(&parsed.file.body, stdin);
                shell.source = outer;
                output
            })
        })
    }

    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH || self.is_exhausted() {
            return self.give_up();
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

    /// Anything could hide in what is left, so it counts as the worst: a delete of unknown files.
    fn give_up(&mut self) -> Stream {
        self.opaque(Some(Access::Delete), "a command too large or deep to analyse");
        Stream::Unknown
    }

    fn opaque(&mut self, access: Option<Access>, cause: &str) {
        let opaque = Opaque { access, cause: super::text::one_line(cause, 80) };
        if !self.effects.opaque.contains(&opaque) {
            self.effects.opaque.push(opaque);
        }
    }

    /// The effect on the file that a word names, or `None` after noting that it can't be told.
    fn effect_on(&mut self, access: Access, word: &Word, cause: &str) -> Option<FileEffect> {
        let place = word.as_path().zip(self.folder_for(word));
        let Some((written, cwd)) = place.filter(|(written, _)| !written.is_empty()) else {
            if access != Access::Read && !word.is_empty() {
                self.opaque(Some(access), &format!("{cause} {}", word.text()));
            }
            return None;
        };
        let effect = FileEffect::new(access, self.scene.locate_for(access, &cwd, &written));
        Some(if word.is_exact() { effect } else { effect.tagged(FileTag::Pattern) })
    }

    /// The folder that a path starts from, if that is known.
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
        if self.effects.files.len() >= MAX_FILES {
            self.opaque(Some(effect.access), "more files than can be listed");
        } else if effect.path.resolved != "/dev/null" && !self.effects.files.contains(&effect) {
            self.effects.files.push(effect);
        }
    }
}
