//! Translates PowerShell into POSIX syntax, so that one analysis serves both.
//!
//! The result is never run. It keeps the commands and their arguments, and drops the control flow,
//! because the analysis follows every branch anyway.

use std::iter::Peekable;
use std::str::Chars;

use super::names::list_contains;

const KEYWORDS: &str =
    "if elseif else foreach for while do until switch try catch finally function param in";

/// Returns a POSIX script that may run the same commands.
pub(in crate::facts) fn translate(script: &str) -> String {
    let mut translator = Translator {
        input: script.chars().peekable(),
        output: String::new(),
        open: Vec::new(),
        position: Position::Start,
    };
    while let Some(character) = translator.input.next() {
        if translator.open.last() == Some(&Open::String) {
            translator.in_string(character);
        } else {
            translator.in_code(character);
        }
    }
    translator.output
}

struct Translator<'a> {
    input: Peekable<Chars<'a>>,
    output: String,
    /// The constructs that have not been closed yet, innermost last.
    open: Vec<Open>,
    position: Position,
}

#[derive(PartialEq)]
enum Open {
    /// A string in double quotes.
    String,
    /// Parentheses whose value is an argument or part of a string.
    Substitution,
    /// Any other brackets. Their content becomes separate commands.
    Group,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The next word starts a command.
    Start,
    Arguments,
}

impl Translator<'_> {
    fn in_code(&mut self, character: char) {
        match character {
            '#' if self.output.is_empty() || self.output.ends_with(char::is_whitespace) => {
                self.take_while(|next| next != '\n');
            }
            '`' if self.input.next_if(|&next| next == '\n' || next == '\r').is_some() => {
                self.input.next_if_eq(&'\n');
                self.output.push(' ');
            }
            '\n' | '\r' | ';' => self.end_command(),
            ' ' | '\t' | ',' => self.output.push(' '),
            '|' | '&' if self.input.next_if_eq(&character).is_some() => self.end_command(),
            '|' => {
                self.output.push_str(if self.position == Position::Start { ": |" } else { " |" });
                self.take_while(char::is_whitespace);
                self.position = Position::Start;
            }
            // This is the call operator.
            '&' if self.position == Position::Start => {}
            '$' | '@' if matches!(self.input.peek(), Some('(')) => {}
            '(' if self.position == Position::Arguments => self.open_substitution(),
            '(' | '{' => {
                self.end_command();
                self.open.push(Open::Group);
            }
            ')' | '}' => {
                self.end_command();
                if self.open.pop() == Some(Open::Substitution) {
                    self.output.push(')');
                    self.position = Position::Arguments;
                }
            }
            _ if self.position == Position::Start => self.start_command(character),
            _ => self.in_word(character),
        }
    }

    fn start_command(&mut self, first: char) {
        self.position = Position::Arguments;
        if matches!(first, '\'' | '"') {
            return self.in_word(first);
        }
        let rest = self.take_while(|next| !next.is_whitespace() && !"(){};|='\"`<>".contains(next));
        let word = format!("{first}{rest}").replace('\\', "/");
        let name = word.to_ascii_lowercase();
        if matches!(first, '$' | '[' | '@' | '-' | '!' | '=') || list_contains(KEYWORDS, &name) {
            // An assignment, an operator or a keyword runs nothing itself, but what follows may.
            self.take_while(|next| matches!(next, ' ' | '=' | '+'));
            self.position = Position::Start;
        } else if word.contains('/') {
            self.output.push_str(&word);
        } else {
            self.output.push_str(name.strip_suffix(".exe").unwrap_or(&name));
        }
    }

    fn in_word(&mut self, character: char) {
        match character {
            '\'' => {
                let text = self.take_while(|next| next != '\'').replace('\\', "/");
                self.input.next();
                self.output.extend(["'", &text, "'"]);
            }
            '"' => {
                self.output.push('"');
                self.open.push(Open::String);
            }
            _ => self.in_text(character),
        }
    }

    fn in_string(&mut self, character: char) {
        match character {
            '"' => {
                self.output.push('"');
                self.open.pop();
                self.position = Position::Arguments;
            }
            '$' if self.input.next_if_eq(&'(').is_some() => self.open_substitution(),
            _ => self.in_text(character),
        }
    }

    /// Translates what has the same meaning inside and outside double quotes.
    fn in_text(&mut self, character: char) {
        match character {
            '\\' => self.output.push('/'),
            '`' => self.output.extend(self.input.next().into_iter().flat_map(|next| ['\\', next])),
            '$' => {
                let name = self.take_while(|next| next.is_alphanumeric() || "_:".contains(next));
                match name.to_ascii_lowercase().as_str() {
                    "null" => self.output.push_str("/dev/null"),
                    "home" | "env:userprofile" => self.output.push_str("$HOME"),
                    _ => self.output.extend(["$", name.rsplit(':').next().unwrap_or_default()]),
                }
            }
            _ => self.output.push(character),
        }
    }

    fn open_substitution(&mut self) {
        self.output.push_str("$( ");
        self.open.push(Open::Substitution);
        self.position = Position::Start;
    }

    fn end_command(&mut self) {
        // A pipe needs a command after it.
        let is_after_pipe = self.output.trim_end_matches(' ').ends_with('|');
        self.output.push_str(if is_after_pipe { ":\n" } else { "\n" });
        self.position = Position::Start;
    }

    fn take_while(&mut self, predicate: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.input.next_if(|&next| predicate(next))).collect()
    }
}
