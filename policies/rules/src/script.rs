//! Splits a shell script into its steps, in the order in which they are written.
//!
//! The host reports what a call does, but not the order of its effects or how its commands are
//! joined. This module recovers only those two facts. It expands nothing.

use std::mem;

use serde::Deserialize;

const MAX_DEPTH: u8 = 16;
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash"];

/// The operator that joins a step to the previous one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Operator {
    /// `;`, `&`, a new line, or the start of the script.
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
}

/// One simple command. Its words have no quotes.
#[derive(Debug, Default)]
pub(crate) struct Step {
    pub(crate) operator: Operator,
    pub(crate) words: Vec<String>,
    /// The files that its output is redirected to.
    pub(crate) outputs: Vec<String>,
}

#[derive(Deserialize)]
struct ShellInput {
    #[serde(alias = "cmd")]
    command: CommandLine,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CommandLine {
    Script(String),
    Words(Vec<String>),
}

/// Returns the steps of a shell call's JSON input, or `None` if the input cannot be split.
pub(crate) fn steps(input: &str) -> Option<Vec<Step>> {
    match serde_json::from_str::<ShellInput>(input).ok()?.command {
        CommandLine::Script(script) => Parser::new(&script).steps(0),
        CommandLine::Words(words) => Step { words, ..Step::default() }.unwrap_shell(0),
    }
}

/// Returns the last component of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Returns whether the shell may replace a word with something else.
pub(crate) fn is_expanded(word: &str) -> bool {
    word.contains(['$', '`', '*', '?', '[', '{', '~'])
}

impl Step {
    /// Replaces `sh -c SCRIPT` with the steps of the script.
    fn unwrap_shell(self, depth: u8) -> Option<Vec<Self>> {
        let script = match &self.words[..] {
            [shell, option, script]
                if SHELLS.contains(&file_name(shell))
                    && option.starts_with('-')
                    && option.ends_with('c') =>
            {
                script
            }
            _ => return Some(vec![self]),
        };
        let mut steps = Parser::new(script).steps(depth + 1)?;
        if let Some(first) = steps.first_mut() {
            first.operator = self.operator;
            first.outputs.extend(self.outputs);
        }
        Some(steps)
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// The delimiters of the here-documents that start on the next line.
    here_documents: Vec<String>,
}

impl<'a> Parser<'a> {
    fn new(script: &'a str) -> Self {
        Self { rest: script, here_documents: Vec::new() }
    }

    /// Reads steps up to the end of the script, or up to a `)` that closes a substitution.
    fn steps(&mut self, depth: u8) -> Option<Vec<Step>> {
        if depth > MAX_DEPTH {
            return None;
        }
        let (mut steps, mut step, mut open_groups) = (Vec::new(), Step::default(), 0_u32);
        loop {
            self.skip_blanks();
            if self.rest.is_empty() || (open_groups == 0 && self.eat(")")) {
                break;
            } else if self.eat("(") {
                open_groups += 1;
            } else if self.eat(")") {
                open_groups -= 1;
            } else if self.eat("<<<") {
                self.word(depth)?;
            } else if self.eat("<<-") || self.eat("<<") {
                let delimiter = self.word(depth)?;
                self.here_documents.push(delimiter);
            } else if self.eat("<&") || self.eat("<") {
                self.word(depth)?;
            } else if self.eat_output_redirection() {
                step.outputs.push(self.word(depth)?);
            } else if let Some(operator) = self.operator() {
                // A line break after `&&` does not end the chain.
                if !step.words.is_empty() || !step.outputs.is_empty() {
                    let next = Step { operator, ..Step::default() };
                    steps.extend(mem::replace(&mut step, next).unwrap_shell(depth)?);
                }
            } else {
                step.words.push(self.word(depth)?);
            }
        }
        steps.extend(step.unwrap_shell(depth)?);
        Some(steps)
    }

    fn operator(&mut self) -> Option<Operator> {
        if self.eat("\n") {
            self.skip_here_documents();
            return Some(Operator::Sequence);
        }
        let operators = [
            ("&&", Operator::And),
            ("||", Operator::Or),
            ("|&", Operator::Pipe),
            ("|", Operator::Pipe),
            (";", Operator::Sequence),
            ("&", Operator::Sequence),
        ];
        operators.into_iter().find_map(|(text, operator)| self.eat(text).then_some(operator))
    }

    fn word(&mut self, depth: u8) -> Option<String> {
        self.skip_blanks();
        let (mut word, mut is_quoted) = (String::new(), false);
        while let Some(character) = self.rest.chars().next() {
            if !is_quoted && " \t\n;&|<>()".contains(character) {
                break;
            }
            self.next();
            match character {
                '"' => is_quoted = !is_quoted,
                '\\' if is_quoted && !self.rest.starts_with(['"', '\\', '$', '`', '\n']) => {
                    word.push('\\')
                }
                '\\' => word.extend(self.next().filter(|&escaped| escaped != '\n')),
                '\'' if !is_quoted => word.push_str(self.take_until('\'')),
                '`' => word.extend(["`", self.take_until('`')]),
                '$' if self.eat("(") => {
                    self.steps(depth + 1)?;
                    word.push('$');
                }
                _ => word.push(character),
            }
        }
        Some(word)
    }

    fn eat_output_redirection(&mut self) -> bool {
        let rest = self.rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let mut operators = ["&>>", "&>", ">>", ">&", ">|", ">"].into_iter();
        let after = operators.find_map(|operator| rest.strip_prefix(operator));
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|character| character != '\n');
        }
    }

    fn skip_here_documents(&mut self) {
        for delimiter in mem::take(&mut self.here_documents) {
            while !self.rest.is_empty()
                && self.take_until('\n').trim_start_matches('\t') != delimiter
            {}
        }
    }

    /// Returns the text before `end`, and moves past `end`.
    fn take_until(&mut self, end: char) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }
}
