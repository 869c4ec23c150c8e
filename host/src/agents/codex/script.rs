//! Finds the tool calls in a code-mode script, without running it.
//!
//! This reads only literals and the constants that hold them, which is how models write almost all
//! calls. It is used for the calls that a rollout does not record in any other way.

use std::collections::HashMap;
use std::iter::Peekable;
use std::str::Chars;

use serde_json::{Map, Value};

/// The greatest nesting of an argument that is read.
const MAX_DEPTH: usize = 16;
/// The greatest number of constants that are expanded, which bounds the size of the result.
const MAX_EXPANSIONS: usize = 64;

/// A call of the form `tools.NAME(ARGUMENT)`.
#[derive(Debug, PartialEq)]
pub(super) struct InnerCall {
    pub(super) tool: String,
    /// This is `None` if the script computes the argument.
    pub(super) input: Option<Value>,
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    /// This is `None` for a template with substitutions.
    Text(Option<String>),
    Symbol(char),
}

/// Returns the calls in the order in which they are written.
pub(super) fn inner_calls(source: &str) -> Vec<InnerCall> {
    use Token::{Symbol, Word};

    let tokens = tokenize(source);
    let mut parser = Parser { rest: &tokens, constants: HashMap::new(), expansions: 0 };
    let mut calls = Vec::new();
    loop {
        match parser.rest {
            [Word(keyword), Word(name), Symbol('='), rest @ ..] if keyword == "const" => {
                parser.rest = rest;
                let value = parser.value(0);
                parser.constants.insert(name, value);
                parser.rest = rest;
            }
            [Word(object), Symbol('.'), Word(tool), Symbol('('), rest @ ..]
                if object == "tools" =>
            {
                parser.rest = rest;
                let input = if parser.eat(')') { Some(Map::new().into()) } else { parser.value(0) };
                calls.push(InnerCall { tool: tool.clone(), input });
                parser.rest = rest;
            }
            [_, rest @ ..] => parser.rest = rest,
            [] => return calls,
        }
    }
}

struct Parser<'a> {
    rest: &'a [Token],
    constants: HashMap<&'a str, Option<Value>>,
    expansions: usize,
}

impl<'a> Parser<'a> {
    /// Parses a literal, unless it is only the start of a longer expression.
    fn value(&mut self, depth: usize) -> Option<Value> {
        let value = match self.next().filter(|_| depth < MAX_DEPTH)? {
            Token::Text(text) => text.clone()?.into(),
            Token::Word(word) => serde_json::from_str(word).ok().or_else(|| self.constant(word))?,
            Token::Symbol('[') => self.list(']', |parser| parser.value(depth + 1))?.into(),
            Token::Symbol('{') => {
                Map::from_iter(self.list('}', |parser| parser.property(depth + 1))?).into()
            }
            Token::Symbol(_) => return None,
        };
        let continues = matches!(self.rest, [Token::Symbol(next), ..] if !",;)]}".contains(*next));
        (!continues).then_some(value)
    }

    fn property(&mut self, depth: usize) -> Option<(String, Value)> {
        let (Token::Word(key) | Token::Text(Some(key))) = self.next()? else { return None };
        let value = if self.eat(':') { self.value(depth) } else { self.constant(key) };
        Some((key.clone(), value?))
    }

    fn list<T>(&mut self, end: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            self.eat(',');
        }
        Some(items)
    }

    fn constant(&mut self, name: &str) -> Option<Value> {
        let value = self.constants.get(name)?.as_ref()?;
        // Constants that contain each other could double in size at every step.
        self.expansions += if value.is_string() { 1 } else { MAX_EXPANSIONS / 8 };
        (self.expansions <= MAX_EXPANSIONS).then(|| value.clone())
    }

    fn next(&mut self) -> Option<&'a Token> {
        self.rest.split_off_first()
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest.first() == Some(&Token::Symbol(symbol)) && self.next().is_some()
    }
}

fn tokenize(source: &str) -> Vec<Token> {
    let is_word = |character: &char| character.is_alphanumeric() || "_$".contains(*character);
    let (mut chars, mut tokens) = (source.chars().peekable(), Vec::new());
    while let Some(first) = chars.next() {
        match first {
            '/' if chars.next_if_eq(&'/').is_some() => _ = chars.find(|&next| next == '\n'),
            '/' if chars.next_if_eq(&'*').is_some() => {
                while chars.any(|next| next == '*') && chars.next_if_eq(&'/').is_none() {}
            }
            '"' | '\'' | '`' => {
                let raw =
                    [Token::Word("String".into()), Token::Symbol('.'), Token::Word("raw".into())];
                let is_raw = tokens.ends_with(&raw);
                tokens.truncate(tokens.len() - if is_raw { raw.len() } else { 0 });
                tokens.push(Token::Text(string(&mut chars, first, is_raw)));
            }
            _ if is_word(&first) => {
                let rest = std::iter::from_fn(|| chars.next_if(is_word));
                tokens.push(Token::Word([first].into_iter().chain(rest).collect()));
            }
            _ if first.is_whitespace() => {}
            _ => tokens.push(Token::Symbol(first)),
        }
    }
    tokens
}

/// Reads a string up to its closing quote, and returns its value if that is constant.
fn string(chars: &mut Peekable<Chars>, quote: char, is_raw: bool) -> Option<String> {
    let (mut text, mut is_constant) = (String::new(), true);
    loop {
        match chars.next()? {
            '\\' if is_raw => text.extend(['\\', chars.next()?]),
            '\\' => text.extend(unescape(chars)),
            // The quote was not the start of a string. It may be part of a regular expression.
            '\n' if quote != '`' => return None,
            next if next == quote => return is_constant.then_some(text),
            next => {
                is_constant &= !(quote == '`' && next == '$' && chars.peek() == Some(&'{'));
                text.push(next);
            }
        }
    }
}

fn unescape(chars: &mut Peekable<Chars>) -> Option<char> {
    let digits: String = match chars.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        '\n' => return None,
        'x' => chars.take(2).collect(),
        'u' if chars.next_if_eq(&'{').is_some() => chars.take_while(|&next| next != '}').collect(),
        'u' => chars.take(4).collect(),
        other => return Some(other),
    };
    let character = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
    Some(character.unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inputs(source: &str) -> Vec<Option<Value>> {
        inner_calls(source).into_iter().map(|call| call.input).collect()
    }

    #[test]
    fn literal_arguments_are_read() {
        for (source, expected) in [
            (
                r#"text(await tools.a({cmd: 'it\'s\n', "n": 5, on: [true,],}))"#,
                json!({"cmd": "it's\n", "n": 5, "on": [true]}),
            ),
            ("const cmd = `a\nb`\nconst r = await tools.a({cmd})", json!({"cmd": "a\nb"})),
            (r"const p = String.raw`a\n`; await tools.a(p);", json!(r"a\n")),
            (r"/* tools.b() **/ tools.a('\u00e9\x41\u{1F600}') // tools.c()", json!("éA😀")),
            ("text('tools.b(1)'); tools.a()", json!({})),
        ] {
            assert_eq!(inputs(source), [Some(expected)], "{source}");
        }
    }

    #[test]
    fn computed_arguments_are_unknown() {
        for source in [
            "tools.a({cmd: `rm ${path}`})",
            "tools.a({cmd: 'rm ' + path})",
            "const p = ['a'].join(''); tools.a(p)",
            "let p = 'a'; p = 'b'; tools.a(p)",
            "tools.a({...options})",
            &format!("tools.a({}", "[".repeat(100_000)),
        ] {
            assert_eq!(inputs(source), [None], "{source:.60}");
        }
    }
}
