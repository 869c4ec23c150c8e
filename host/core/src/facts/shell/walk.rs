//! Walks a parsed script: its lists, pipes, loops, functions and redirections.

use std::rc::Rc;

use shuck_ast::{
    BinaryOp, BuiltinCommand, Command, CompoundCommand, ForCommand, Redirect, RedirectKind,
    RedirectTarget, SimpleCommand, Stmt, StmtSeq, StmtTerminator,
};
use shuck_parser::parser::{ParseResult, Parser};

use super::context::describe_text;
use super::limits::{MAX_SCRIPT_BYTES, STACK_BYTES};
use super::source::Source;
use super::state::Shell;
use super::stream::Stream;
use super::word::Word;
use crate::event::{Access, CallTag, Connection, Edit, FileEffect, FileTag};

/// A loop over a pattern with more matches than this is followed once, for the pattern itself.
const MAX_MATCHES: usize = 64;

impl Shell<'_> {
    /// Parses and analyzes a script, and returns what it prints.
    pub(super) fn script(&mut self, script: &str, stdin: &Stream) -> Stream {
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
                // analyzed.
                let outer = std::mem::replace(&mut shell.source, script.into());
                let output = shell.sequence(&parsed.file.body, stdin);
                shell.source = outer;
                output
            })
        })
    }

    pub(super) fn sequence(&mut self, sequence: &StmtSeq, stdin: &Stream) -> Stream {
        let outputs: Vec<_> =
            sequence.iter().map(|statement| self.statement(statement, stdin)).collect();
        self.concatenate(outputs)
    }

    fn concatenate(&mut self, outputs: Vec<Stream>) -> Stream {
        if let [only] = &outputs[..] {
            return only.clone();
        }
        self.expanded_bytes += outputs.iter().filter_map(Stream::text).map(str::len).sum::<usize>();
        let text: Option<String> = outputs
            .into_iter()
            .map(|output| output.text().filter(|_| !self.is_exhausted()).map(str::to_owned))
            .collect();
        text.map_or(Stream::Unknown, |text| Stream::Text(text.into()))
    }

    fn statement(&mut self, statement: &Stmt, stdin: &Stream) -> Stream {
        let output = self.and_list_start(statement, stdin);
        self.end_and_list();
        output
    }

    /// Analyzes a statement that may be followed by `&&`. A command after that operator runs only
    /// if all of the statement's own `&&` list has run.
    fn and_list_start(&mut self, statement: &Stmt, stdin: &Stream) -> Stream {
        self.steps += 1;
        if self.is_exhausted() {
            return self.report_limit();
        }
        // Redirections are opened first, in the directory that the statement starts in.
        let mut stdin = stdin.clone();
        let mut targets = Vec::new();
        let (outer_input, outer_sources) = (self.context.input.clone(), self.flow.input.clone());
        for redirect in &statement.redirects {
            let ((), sources) =
                self.trace_words(|shell| shell.redirect(redirect, &mut stdin, &mut targets));
            self.flow.input.extend(sources);
        }
        let run = |shell: &mut Self| {
            if matches!(statement.terminator, Some(StmtTerminator::Background(_))) {
                shell.tags.insert(CallTag::Background);
                return shell.subshell(|shell| shell.command(&statement.command, &stdin));
            }
            // A chain such as `a && b && c` nests one level deeper for each command.
            stacker::maybe_grow(STACK_BYTES / 16, STACK_BYTES, || {
                shell.command(&statement.command, &stdin)
            })
        };
        let ((mut output, _), mut printed) = self.capture(|shell| shell.trace_words(run));
        self.flow.input = outer_sources;
        // `exec < file` redirects the input of the commands after it.
        if !self.is_bare_exec(&statement.command) {
            self.context.input = outer_input;
        }
        for Target { file, appends, is_stdout } in targets {
            let content = if is_stdout {
                let sources = std::mem::take(&mut printed);
                match &file {
                    Some(file) => self.store(&file.path.resolved, sources),
                    None => self.expose_files(&sources),
                }
                std::mem::replace(&mut output, Stream::Text("".into()))
            } else {
                Stream::Unknown
            };
            if let Some(file) = file {
                self.add_file(with_content(file, content.text(), appends));
            }
        }
        self.add_to_output(printed);
        output
    }

    fn is_bare_exec(&self, command: &Command) -> bool {
        matches!(command, Command::Simple(simple)
            if simple.args.is_empty() && self.written_as(simple.name.span) == "exec")
    }

    fn redirect(&mut self, redirect: &Redirect, stdin: &mut Stream, targets: &mut Vec<Target>) {
        let word = match &redirect.target {
            RedirectTarget::Heredoc(document) => {
                *stdin = self.here_document(document);
                return self.context.input = stdin.text().map(describe_text);
            }
            RedirectTarget::Word(word) if redirect.kind == RedirectKind::HereString => {
                let text: Vec<_> = self.expand_unsplit(word).iter().map(Word::text).collect();
                *stdin = Stream::Text(format!("{}\n", text.join(" ")).into());
                return self.context.input = stdin.text().map(describe_text);
            }
            RedirectTarget::Word(word) => self.expand(word).into_iter().next().unwrap_or_default(),
        };
        let text = word.text();
        if let Some(host) = ["/dev/tcp/", "/dev/udp/"]
            .iter()
            .find_map(|device| text.strip_prefix(device)?.split('/').next())
        {
            return self
                .effects
                .connections
                .push(Connection::to(Some(host), redirect.kind != RedirectKind::Input));
        }
        match redirect.kind {
            RedirectKind::DupInput => {}
            RedirectKind::DupOutput
                if text
                    .trim_end_matches('-')
                    .chars()
                    .all(|character| character.is_ascii_digit()) => {}
            RedirectKind::Input => {
                let file = self.effect_on(Access::Read, &word, "<");
                *stdin = file
                    .as_ref()
                    .and_then(|file| self.written.get(&file.path.resolved))
                    .cloned()
                    .map_or(Stream::Unknown, Stream::Text);
                let name = || (text != "/dev/null").then(|| format!("the file {text}").into());
                self.context.input = stdin.text().map(describe_text).or_else(name);
                if let Some(file) = file {
                    self.flow.input =
                        self.flow.stored.get(&file.path.resolved).cloned().unwrap_or_default();
                    self.flow.input.insert(Source::File(file.path.resolved.clone()));
                    self.add_file(file);
                }
            }
            kind => targets.push(Target {
                file: self.effect_on(Access::Write, &word, ">"),
                appends: matches!(kind, RedirectKind::Append | RedirectKind::ReadWrite),
                is_stdout: redirect.fd.is_none_or(|descriptor| descriptor == 1),
            }),
        }
    }

    fn command(&mut self, command: &Command, stdin: &Stream) -> Stream {
        match command {
            Command::Simple(simple) => return self.simple(simple, stdin),
            Command::Binary(binary) if matches!(binary.op, BinaryOp::Pipe | BinaryOp::PipeAll) => {
                let first = self.effects.commands.len();
                let (piped, sources) = self
                    .capture(|shell| shell.subshell(|shell| shell.statement(&binary.left, stdin)));
                // The enclosing statement restores this.
                self.flow.input = sources;
                let input = self.describe_pipe(&piped, first);
                let outer_input = self.context.input.replace(input);
                let output = self.subshell(|shell| shell.statement(&binary.right, &piped));
                self.context.input = outer_input;
                return output;
            }
            Command::Binary(binary) if binary.op == BinaryOp::And => {
                let left = self.and_list_start(&binary.left, stdin);
                if self.outcome(&binary.left) == Some(false) {
                    return left;
                }
                let right = self.after_success(|shell| shell.statement(&binary.right, stdin));
                return self.concatenate(vec![left, right]);
            }
            Command::Binary(binary) => {
                self.statement(&binary.left, stdin);
                if self.outcome(&binary.left) != Some(true) {
                    self.branch(|shell| shell.statement(&binary.right, stdin));
                }
            }
            Command::Compound(compound) => return self.compound(compound, stdin),
            Command::Decl(declaration) => {
                self.declare(declaration);
                return Stream::Text("".into());
            }
            Command::Function(function) => {
                let body = Rc::new((Rc::clone(&self.source), (*function.body).clone()));
                self.functions.extend(
                    function
                        .static_names()
                        .map(|name| (name.as_str().to_owned(), Rc::clone(&body))),
                );
            }
            Command::AnonymousFunction(_) => {
                self.unsupported("the command defines an anonymous function")
            }
            Command::Builtin(builtin) => drop(self.hidden_substitutions(match builtin {
                BuiltinCommand::Break(command) => command.span,
                BuiltinCommand::Continue(command) => command.span,
                BuiltinCommand::Return(command) => command.span,
                BuiltinCommand::Exit(command) => command.span,
            })),
        }
        Stream::Unknown
    }

    fn simple(&mut self, command: &SimpleCommand, stdin: &Stream) -> Stream {
        let written = std::iter::once(&command.name).chain(&command.args);
        let words: Vec<_> = written.flat_map(|word| self.expand(word)).collect();
        if words.first().is_none_or(Word::is_empty) {
            command.assignments.iter().for_each(|assignment| self.assign(assignment));
            return Stream::Text("".into());
        }
        // Assignments before a command apply only to that command.
        let names =
            command.assignments.iter().map(|assignment| assignment.target.name.as_str().to_owned());
        let outer: Vec<_> = names
            .map(|name| {
                (self.scope.variables.get(&name).cloned(), self.scope.assignments.get(&name), name)
            })
            .collect();
        for assignment in &command.assignments {
            self.assign(assignment);
            self.scope.assignments.export(assignment.target.name.as_str());
        }
        let function = words.split_first().and_then(|(name, arguments)| {
            Some((Rc::clone(self.functions.get(&name.known()?)?), arguments))
        });
        let output = match function {
            Some((function, arguments)) => self.call(&function.0, &function.1, arguments, stdin),
            None => self.execute(&words, stdin),
        };
        for (value, assignment, name) in outer {
            self.set(&name, value);
            self.scope.assignments.restore(name, assignment);
        }
        output
    }

    fn call(
        &mut self,
        source: &Rc<str>,
        body: &Stmt,
        arguments: &[Word],
        stdin: &Stream,
    ) -> Stream {
        // The arguments are not followed into the function.
        self.expose_files(&self.flow.words.clone());
        let outer_source = std::mem::replace(&mut self.source, Rc::clone(source));
        let outer_arguments = self.scope.variables.get("@").cloned();
        self.set_arguments(Some(arguments));
        let output = self.nested(|shell| shell.statement(body, stdin));
        self.set_arguments(outer_arguments.as_deref());
        self.source = outer_source;
        output
    }

    fn compound(&mut self, compound: &CompoundCommand, stdin: &Stream) -> Stream {
        let branch = |shell: &mut Self, parts: &[&StmtSeq]| {
            shell.branch(|shell| parts.iter().for_each(|part| drop(shell.sequence(part, stdin))))
        };
        match compound {
            CompoundCommand::BraceGroup(body) => return self.sequence(body, stdin),
            CompoundCommand::Subshell(body) => {
                return self.subshell(|shell| shell.sequence(body, stdin));
            }
            CompoundCommand::Time(time) => {
                return time
                    .command
                    .as_ref()
                    .map_or(Stream::Unknown, |timed| self.statement(timed, stdin));
            }
            CompoundCommand::If(branches) => {
                self.sequence(&branches.condition, stdin);
                let mut is_settled = self.outcome_of_all(&branches.condition);
                if is_settled != Some(false) {
                    branch(self, &[&branches.then_branch]);
                }
                for (condition, body) in &branches.elif_branches {
                    let outcome = self.outcome_of_all(condition);
                    if is_settled != Some(true) && outcome != Some(false) {
                        branch(self, &[condition, body]);
                        is_settled = outcome;
                    }
                }
                let otherwise = branches.else_branch.iter().filter(|_| is_settled != Some(true));
                otherwise.for_each(|body| branch(self, &[body]));
            }
            CompoundCommand::Case(case) => {
                for item in self.possible_cases(case) {
                    branch(self, &[&item.body]);
                }
            }
            CompoundCommand::While(repeat) => branch(self, &[&repeat.condition, &repeat.body]),
            CompoundCommand::Until(repeat) => branch(self, &[&repeat.condition, &repeat.body]),
            CompoundCommand::ArithmeticFor(repeat) => branch(self, &[&repeat.body]),
            CompoundCommand::Select(select) => branch(self, &[&select.body]),
            CompoundCommand::For(each) => self.for_each(each, stdin),
            CompoundCommand::Coproc(coprocess) => {
                drop(self.subshell(|shell| shell.statement(&coprocess.body, stdin)))
            }
            CompoundCommand::Conditional(test) => drop(self.hidden_substitutions(test.span)),
            CompoundCommand::Arithmetic(arithmetic) => {
                drop(self.hidden_substitutions(arithmetic.span))
            }
            _ => self.unsupported("the command uses the syntax of another shell"),
        }
        Stream::Unknown
    }

    fn for_each(&mut self, each: &ForCommand, stdin: &Stream) {
        let name = each
            .targets
            .first()
            .and_then(|target| target.name.as_ref())
            .map_or("_", |name| name.as_str());
        let patterns: Vec<_> = match &each.words {
            Some(words) => {
                words.iter().flat_map(|word| self.expand_keeping_wildcards(word)).collect()
            }
            None => self
                .scope
                .variables
                .get("@")
                .map_or_else(|| vec![Word::unknown("$@")], |arguments| arguments.to_vec()),
        };
        let values: Vec<_> = patterns
            .iter()
            .flat_map(|word| self.glob_matches(word).unwrap_or_else(|| vec![word.clone()]))
            .collect();
        self.scope.sources.insert(name.to_owned(), self.flow.words.clone());
        let values = if values.len() > MAX_MATCHES { patterns } else { values };
        let mut remaining = values.as_slice();
        while let Some((value, rest)) = remaining.split_first().filter(|_| self.can_iterate()) {
            self.bind(name, [value.clone()].into());
            self.sequence(&each.body, stdin);
            remaining = rest;
        }
        if !remaining.is_empty() {
            self.skip_values(remaining);
            self.scope.assignments.assign(name, remaining);
            self.set(name, None);
            self.sequence(&each.body, stdin);
        }
    }

    /// Analyzes code that may not run. Afterwards, everything that it changed is unknown.
    fn branch<T>(&mut self, work: impl FnOnce(&mut Self) -> T) {
        let before = self.scope.clone();
        work(self);
        self.scope.variables.retain(|name, value| {
            before.variables.get(name).is_some_and(|old| Rc::ptr_eq(old, value))
        });
        self.scope.assignments.merge(&before.assignments);
        self.scope.cwd.take_if(|cwd| before.cwd.as_ref() != Some(cwd));
    }
}

/// Returns whether parsing failed because of a limit. A real shell would still run the script.
fn exceeds_parser_limits(script: &str, parsed: &ParseResult) -> bool {
    // The parser's errors have no kinds. Its version is pinned, and a test covers this wording.
    let is_too_deep = |message: &str| message.contains("too deep");
    let terminal = parsed.terminal_error.as_ref();
    terminal.is_some_and(|error| script.len() > 4096 || is_too_deep(&error.to_string()))
        || parsed.diagnostics.iter().any(|diagnostic| is_too_deep(&diagnostic.message))
}

/// Where a redirection sends output.
struct Target {
    file: Option<FileEffect>,
    appends: bool,
    is_stdout: bool,
}

/// Adds `content`, if it is known, to a write as its edit.
pub(super) fn with_content(file: FileEffect, content: Option<&str>, appends: bool) -> FileEffect {
    let edit =
        |content| if appends { Edit::replace("", content) } else { Edit::overwrite(content) };
    let file = FileEffect { edits: content.map(|content| vec![edit(content)]), ..file };
    if appends { file.tagged(FileTag::Exists) } else { file }
}
