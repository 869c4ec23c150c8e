//! The state of the simulated shell, and the effects that it has collected so far.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use shuck_ast::Stmt;

use super::assignments::Assignments;
use super::knowledge::Place;
use super::limits::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_FILES, MAX_FILES_WITH_READS, MAX_STEPS};
use super::source::{Flow, Sources};
use super::stream::Stream;
use super::word::Word;
use crate::event::{Access, CallTag, Edit, Effects, FileEffect, FileTag, Opaque, Path, Staging};
use crate::facts::paths::PathResolver;

const TOO_MANY_FILES: &str = "the command names too many files";

/// A function that records the effects of a program with its arguments, and returns its output.
///
/// Programs such as `sudo` and `sh` run further commands, so the table of programs depends on the
/// shell. The shell receives this function so that it does not also depend on the table.
pub(super) type Execute = fn(&mut Shell, &[Word], &Stream) -> Stream;

/// A shell that records what commands would do instead of running them.
pub(super) struct Shell<'a> {
    execute: Execute,
    pub(super) paths: &'a PathResolver,
    /// The workspace's root.
    pub(super) root: String,
    pub(super) scope: Scope,
    pub(super) context: Context,
    /// The source text that the spans of the current syntax tree refer to.
    pub(super) source: Rc<str>,
    pub(super) functions: BTreeMap<String, Rc<(Rc<str>, Stmt)>>,
    /// The content that the command has written to files, which it may run later.
    pub(super) written: BTreeMap<String, Rc<str>>,
    pub(super) effects: Effects,
    pub(super) tags: BTreeSet<CallTag>,
    pub(super) flow: Flow,
    /// Whether this shell analyzes a script that the call only names.
    pub(super) is_followed_script: bool,
    pub(super) followed_scripts: u32,
    /// Where the commands run.
    pub(super) place: Place,
    /// Whether a command deletes rows from a database, even a local one.
    pub(super) deletes_rows: bool,
    #[cfg(test)]
    pub(super) matched_rules: Vec<&'static super::knowledge::Rule>,
    depth: u32,
    pub(super) steps: u32,
    pub(super) expanded_bytes: usize,
    /// The size of the arguments in `effects.commands`.
    pub(super) listed_bytes: usize,
    /// The number of writes and deletes in `effects.files`.
    altered_files: usize,
}

/// The state that a subshell copies.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Scope {
    /// `None` after a `cd` to an unknown directory.
    pub(super) cwd: Option<String>,
    pub(super) previous_dirs: Vec<Option<String>>,
    /// A variable that is not in this map has an unknown value.
    pub(super) variables: BTreeMap<String, Rc<[Word]>>,
    /// Where the value of each variable that the call has set comes from.
    pub(super) sources: BTreeMap<String, Sources>,
    /// The assignments as the call wrote them, which describe a command's context.
    pub(super) assignments: Assignments,
    /// The changes of directory as the call wrote them.
    pub(super) directory_changes: Option<Rc<str>>,
    /// The directories that the shell stays in if the current `&&` list stops early.
    pub(super) early_exit_dirs: Option<Rc<str>>,
    /// Whether an earlier `&&` list may have skipped a change of directory. The effects assume that
    /// the change happened, so this affects only the context.
    pub(super) is_cwd_uncertain: bool,
}

/// The parts of the context that a subshell does not reset.
#[derive(Clone, Default)]
pub(super) struct Context {
    /// The earlier commands of the call that can change the target, such as `source prod.env`.
    pub(super) switches: Option<Rc<str>>,
    /// The commands that the current one runs under, outermost first.
    pub(super) wrappers: Vec<String>,
    /// The standard input, if it is redirected.
    pub(super) input: Option<Rc<str>>,
    /// The names of the files that the call has written, without their directories.
    pub(super) written_names: BTreeSet<String>,
    /// The last of those that programs read without being told to, such as `.env`.
    pub(super) settings_file: Option<String>,
    /// The number of the call's file effects that the two fields above account for.
    pub(super) files_recorded: usize,
    /// The digest of the whole call.
    pub(super) call_digest: String,
    /// The revision that the call has checked out, as it was written.
    pub(super) checked_out: Option<String>,
    /// What the call has added to git's index.
    pub(super) staged: Vec<Staging>,
    pub(super) has_committed: bool,
}

impl<'a> Shell<'a> {
    /// Creates a shell that starts in the directory `cwd`, and analyzes programs with `execute`.
    pub(super) fn new(paths: &'a PathResolver, cwd: &str, execute: Execute) -> Self {
        Self {
            execute,
            paths,
            root: paths.working_dir(None),
            context: Context::default(),
            scope: Scope { cwd: Some(cwd.to_owned()), ..Scope::default() },
            source: Rc::from(""),
            functions: BTreeMap::new(),
            written: BTreeMap::new(),
            effects: Effects::default(),
            tags: BTreeSet::new(),
            flow: Flow::default(),
            is_followed_script: false,
            followed_scripts: 0,
            place: Place::Here,
            deletes_rows: false,
            #[cfg(test)]
            matched_rules: Vec::new(),
            depth: 0,
            steps: 0,
            expanded_bytes: 0,
            listed_bytes: 0,
            altered_files: 0,
        }
    }

    /// Creates a shell for a script or a remote command that this one starts.
    pub(super) fn child<'p>(&self, paths: &'p PathResolver, cwd: &str) -> Shell<'p> {
        Shell {
            context: Context { files_recorded: 0, ..self.context.clone() },
            followed_scripts: self.followed_scripts,
            depth: self.depth,
            listed_bytes: self.listed_bytes,
            ..Shell::new(paths, cwd, self.execute)
        }
    }

    /// Returns the text of a script, unless the call has changed it in an unknown way.
    pub(super) fn script_on_disk(&mut self, path: &Path) -> Option<Rc<str>> {
        let is_changed = |file: &FileEffect| file.access != Access::Read && file.path == *path;
        if self.is_exhausted() || self.effects.files.iter().any(is_changed) {
            return None;
        }
        let text = self.paths.read_script(path)?;
        self.expanded_bytes += text.len();
        Some(text.into())
    }

    /// Returns whether half of the limit on files is left for those that the call itself names.
    pub(super) fn has_room_for_files(&self) -> bool {
        self.effects.files.len() < MAX_FILES / 2
    }

    /// Analyzes a program with its arguments, and returns what it prints.
    pub(super) fn execute(&mut self, words: &[Word], stdin: &Stream) -> Stream {
        (self.execute)(self, words, stdin)
    }

    pub(super) fn nested(&mut self, work: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if self.depth >= MAX_DEPTH || self.is_exhausted() {
            return self.report_limit();
        }
        self.depth += 1;
        let output = work(self);
        self.depth -= 1;
        output
    }

    pub(super) fn subshell<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS || self.expanded_bytes > MAX_EXPANDED_BYTES
    }

    /// Records that a limit stopped the analysis of part of the command.
    pub(super) fn report_limit(&mut self) -> Stream {
        self.record_opaque(Opaque::unanalyzed(
            "the command is too large or too deeply nested to analyze",
        ));
        Stream::Unknown
    }

    /// Returns whether a loop can follow another value, and leave steps for the rest of the call.
    pub(super) fn can_iterate(&self) -> bool {
        self.steps < MAX_STEPS / 2
    }

    /// Records that a loop uses one unknown value in place of `values`. Numbers are only counters,
    /// but any other value could be a file or an option that a policy would object to.
    pub(super) fn skip_values(&mut self, values: &[Word]) {
        if values.iter().any(|value| value.text().parse::<i64>().is_err()) {
            self.report_limit();
        }
    }

    /// Records syntax that the analysis cannot follow.
    pub(super) fn unsupported(&mut self, explanation: &str) {
        self.record_opaque(Opaque::explained(None, explanation));
    }

    pub(super) fn record_opaque(&mut self, opaque: Opaque) {
        let is_full = self.effects.opaque.len() >= MAX_FILES;
        let opaque = if is_full { Opaque::unanalyzed(TOO_MANY_FILES) } else { opaque };
        if !self.effects.opaque.contains(&opaque) {
            self.effects.opaque.push(opaque);
        }
    }

    /// Returns the effect on the file that `word` names. If the file is unknown, returns `None`,
    /// and records an opaque effect for a write or a delete.
    pub(super) fn effect_on(
        &mut self,
        access: Access,
        word: &Word,
        cause: &str,
    ) -> Option<FileEffect> {
        let location = word.as_path().zip(self.base_dir(word));
        let Some((written, cwd)) = location.filter(|(written, _)| !written.is_empty()) else {
            if access != Access::Read && !word.is_empty() {
                self.record_opaque(Opaque {
                    access: Some(access),
                    cause: format!("{cause} {}", word.text()),
                });
            }
            return None;
        };
        let effect = FileEffect::new(access, self.paths.locate_for(access, &cwd, &written));
        Some(if word.is_exact() { effect } else { effect.tagged(FileTag::Pattern) })
    }

    /// Returns the directory that `path` is relative to, if it is known.
    pub(super) fn base_dir(&self, path: &Word) -> Option<String> {
        if path.is_absolute() { Some(String::new()) } else { self.scope.cwd.clone() }
    }

    pub(super) fn add_file(&mut self, effect: FileEffect) {
        self.expanded_bytes += effect.edits.iter().flatten().map(Edit::size).sum::<usize>();
        if effect.access != Access::Read {
            match effect.edits.as_deref() {
                Some([Edit { before: None, after }]) => {
                    self.written.insert(effect.path.resolved.clone(), after.as_str().into())
                }
                _ => self.written.remove(&effect.path.resolved),
            };
        }
        let alters = effect.access != Access::Read;
        if self.effects.files.len() >= MAX_FILES_WITH_READS
            || (alters && self.altered_files >= MAX_FILES)
        {
            self.record_opaque(Opaque::unanalyzed(TOO_MANY_FILES));
        } else if effect.path.resolved != "/dev/null" && !self.effects.files.contains(&effect) {
            self.altered_files += usize::from(alters);
            self.effects.files.push(effect);
        }
    }
}
