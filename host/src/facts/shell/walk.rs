//! Follows a parsed script: its lists, pipes, loops, functions and redirections.

use std::rc::Rc;

use shuck_ast::{
    ArrayElem, Assignment, AssignmentValue, BinaryOp, BuiltinCommand, Command, CompoundCommand,
    DeclOperand, ForCommand, Redirect, RedirectKind, RedirectTarget, SimpleCommand, Stmt, StmtSeq,
    StmtTerminator,
};

use super::word::Word;
use super::{MAX_STEPS, Shell, Stream};
use crate::event::{Access, CallTag, Connection, Edit, FileEffect, FileTag};

const MAX_TURNS: usize = 64;

impl Shell<'_> {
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
        self.steps += 1;
        if self.is_exhausted() {
            return self.give_up();
        }
        // Redirections are opened first, in the folder that the statement starts in.
        let mut stdin = stdin.clone();
        let mut targets = Vec::new();
        for redirect in &statement.redirects {
            self.redirect(redirect, &mut stdin, &mut targets);
        }
        let mut output = if matches!(statement.terminator, Some(StmtTerminator::Background(_))) {
            self.tags.insert(CallTag::Background);
            self.subshell(|shell| shell.command(&statement.command, &stdin))
        } else {
            self.command(&statement.command, &stdin)
        };
        for Target { file, appends, is_stdout } in targets {
            let content = if is_stdout {
                std::mem::replace(&mut output, Stream::Text("".into()))
            } else {
                Stream::Unknown
            };
            if let Some(file) = file {
                self.add(written(file, content.text(), appends));
            }
        }
        output
    }

    fn redirect(&mut self, redirect: &Redirect, stdin: &mut Stream, targets: &mut Vec<Target>) {
        let word = match &redirect.target {
            RedirectTarget::Heredoc(document) => return *stdin = self.here_document(document),
            RedirectTarget::Word(word) if redirect.kind == RedirectKind::HereString => {
                let text: Vec<_> = self.expand_whole(word).iter().map(Word::text).collect();
                return *stdin = Stream::Text(format!("{}\n", text.join(" ")).into());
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
                if text.trim_end_matches('-').chars().all(|letter| letter.is_ascii_digit()) => {}
            RedirectKind::Input => {
                let file = self.effect_on(Access::Read, &word, "<");
                *stdin = file
                    .as_ref()
                    .and_then(|file| self.written.get(&file.path.resolved))
                    .cloned()
                    .map_or(Stream::Unknown, Stream::Text);
                if let Some(file) = file {
                    self.add(file);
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
                let piped = self.subshell(|shell| shell.statement(&binary.left, stdin));
                return self.subshell(|shell| shell.statement(&binary.right, &piped));
            }
            Command::Binary(binary) if binary.op == BinaryOp::And => {
                let outputs =
                    vec![self.statement(&binary.left, stdin), self.statement(&binary.right, stdin)];
                return self.concatenate(outputs);
            }
            Command::Binary(binary) => {
                self.statement(&binary.left, stdin);
                self.perhaps(|shell| shell.statement(&binary.right, stdin));
            }
            Command::Compound(compound) => return self.compound(compound, stdin),
            Command::Decl(declaration) => {
                for operand in &declaration.operands {
                    match operand {
                        DeclOperand::Assignment(assignment) => self.assign(assignment),
                        DeclOperand::Dynamic(word) => drop(self.expand(word)),
                        _ => {}
                    }
                }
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
            Command::AnonymousFunction(_) => self.opaque(None, "an anonymous function"),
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
        // Assignments before a command hold for that command alone.
        let names =
            command.assignments.iter().map(|assignment| assignment.target.name.as_str().to_owned());
        let outer: Vec<_> =
            names.map(|name| (self.scope.variables.get(&name).cloned(), name)).collect();
        command.assignments.iter().for_each(|assignment| self.assign(assignment));
        let function = words.split_first().and_then(|(name, arguments)| {
            Some((Rc::clone(self.functions.get(&name.known()?)?), arguments))
        });
        let output = match function {
            Some((function, arguments)) => self.call(&function.0, &function.1, arguments, stdin),
            None => self.execute(&words, stdin),
        };
        for (value, name) in outer {
            self.set(&name, value);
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
        let outer_source = std::mem::replace(&mut self.source, Rc::clone(source));
        let outer_arguments = self.scope.variables.get("@").cloned();
        self.set_arguments(Some(arguments));
        let output = self.nested(|shell| shell.statement(body, stdin));
        self.set_arguments(outer_arguments.as_deref());
        self.source = outer_source;
        output
    }

    pub(super) fn set_arguments(&mut self, arguments: Option<&[Word]>) {
        for name in ["@", "*"] {
            self.set(name, arguments.map(Rc::from));
        }
        for position in 1..=9 {
            self.set(
                &position.to_string(),
                arguments.map(|all| all.iter().skip(position - 1).take(1).cloned().collect()),
            );
        }
    }

    pub(super) fn set(&mut self, name: &str, value: Option<Rc<[Word]>>) {
        match value {
            Some(value) => self.scope.variables.insert(name.to_owned(), value),
            None => self.scope.variables.remove(name),
        };
    }

    fn assign(&mut self, assignment: &Assignment) {
        let words = match &assignment.value {
            AssignmentValue::Scalar(word) => self.expand_whole(word),
            AssignmentValue::Compound(array) => {
                let word_of = |element: &ArrayElem| match element {
                    ArrayElem::Sequential(value)
                    | ArrayElem::Keyed { value, .. }
                    | ArrayElem::KeyedAppend { value, .. } => self.expand(&value.word),
                };
                array.elements.iter().flat_map(word_of).collect()
            }
        };
        let is_whole = !assignment.append && assignment.target.subscript.is_none();
        self.set(assignment.target.name.as_str(), is_whole.then(|| words.into()));
    }

    fn compound(&mut self, compound: &CompoundCommand, stdin: &Stream) -> Stream {
        let perhaps = |shell: &mut Self, parts: &[&StmtSeq]| {
            shell.perhaps(|shell| parts.iter().for_each(|part| drop(shell.sequence(part, stdin))))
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
                perhaps(self, &[&branches.then_branch]);
                branches
                    .elif_branches
                    .iter()
                    .for_each(|(condition, body)| perhaps(self, &[condition, body]));
                branches.else_branch.iter().for_each(|body| perhaps(self, &[body]));
            }
            CompoundCommand::Case(case) => {
                self.expand(&case.word);
                case.cases.iter().for_each(|item| perhaps(self, &[&item.body]));
            }
            CompoundCommand::While(repeat) => perhaps(self, &[&repeat.condition, &repeat.body]),
            CompoundCommand::Until(repeat) => perhaps(self, &[&repeat.condition, &repeat.body]),
            CompoundCommand::ArithmeticFor(repeat) => perhaps(self, &[&repeat.body]),
            CompoundCommand::Select(select) => perhaps(self, &[&select.body]),
            CompoundCommand::For(each) => self.for_each(each, stdin),
            CompoundCommand::Coproc(coprocess) => {
                drop(self.subshell(|shell| shell.statement(&coprocess.body, stdin)))
            }
            CompoundCommand::Conditional(test) => drop(self.hidden_substitutions(test.span)),
            CompoundCommand::Arithmetic(arithmetic) => {
                drop(self.hidden_substitutions(arithmetic.span))
            }
            _ => self.opaque(None, "a construct of another shell"),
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
            .flat_map(|word| self.matches_of(word).unwrap_or_else(|| vec![word.clone()]))
            .collect();
        // With too many turns to follow, a pattern stands for its matches, or one turn for all.
        let mut turns = [values, patterns]
            .into_iter()
            .find(|turns| turns.len() <= MAX_TURNS)
            .map(Vec::into_iter);
        loop {
            let value =
                match turns.as_mut().filter(|_| self.steps < MAX_STEPS / 2).map(Iterator::next) {
                    Some(Some(value)) => Some(value),
                    Some(None) => return,
                    None => None,
                };
            let is_last = value.is_none();
            self.set(name, value.map(|value| [value].into()));
            self.sequence(&each.body, stdin);
            if is_last {
                return;
            }
        }
    }

    /// Follows what may or may not run. Afterwards, whatever it changed is unknown.
    fn perhaps<T>(&mut self, work: impl FnOnce(&mut Self) -> T) {
        let before = self.scope.clone();
        work(self);
        self.scope.variables.retain(|name, value| {
            before.variables.get(name).is_some_and(|old| Rc::ptr_eq(old, value))
        });
        self.scope.cwd.take_if(|cwd| before.cwd.as_ref() != Some(cwd));
    }
}

/// Where a redirection sends output.
struct Target {
    file: Option<FileEffect>,
    appends: bool,
    is_stdout: bool,
}

/// A write of `content`, if that is known.
pub(super) fn written(file: FileEffect, content: Option<&str>, appends: bool) -> FileEffect {
    let edit =
        |content| if appends { Edit::replace("", content) } else { Edit::overwrite(content) };
    let file = FileEffect { edits: content.map(|content| vec![edit(content)]), ..file };
    if appends { file.tagged(FileTag::Exists) } else { file }
}
