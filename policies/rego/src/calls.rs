//! Checks at load that every function call can work.
//!
//! The interpreter notices an unknown function only when an event reaches the call.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use regorus::unstable::{BUILTINS, Lexer, Module, Rule, RuleHead, Span, Token, TokenKind};
use regorus::{Engine, Source};

use crate::time;

/// These can stand before a parenthesis without being built-ins.
const KEYWORDS: &[&str] = &["as", "contains", "else", "if", "in", "not", "print", "set", "some"];
/// A verdict has to be repeatable.
const RANDOM: &str = "rand.intn";
/// The first argument of these is a regular expression.
const MATCHERS: &[&str] =
    &["regex.find_all_string_submatch_n", "regex.find_n", "regex.match", "regex.split"];

pub(crate) fn check(engine: &mut Engine, query: &str) -> anyhow::Result<()> {
    let modules = engine.get_modules().clone();
    let functions: BTreeSet<_> = modules.iter().flat_map(|module| functions(module)).collect();
    let query = Source::from_contents("query".to_owned(), query.to_owned())?;
    let sources = modules.iter().map(|module| (&module.package.span.source, imports(module)));
    for (source, imports) in sources.chain([(&query, BTreeSet::new())]) {
        for (name, Token(kind, next)) in calls(source)? {
            let (first, last) = (name.split('.').next().unwrap_or_default(), last_part(&name));
            let is_imported = (first == "data" || imports.contains(first))
                && (first == last || functions.iter().any(|function| last_part(function) == last));
            let is_built_in = BUILTINS.contains_key(name.as_str())
                || time::NAMES.contains(&name.as_str())
                || KEYWORDS.contains(&name.as_str());
            let place = format!("{}:{}", source.get_path(), next.line);
            if !(is_imported
                || functions.contains(name.as_str())
                || (is_built_in && name != RANDOM))
            {
                bail!(
                    "{place} calls `{name}`, which is neither defined in the files nor a supported built-in"
                );
            }
            if MATCHERS.contains(&name.as_str()) {
                ensure!(
                    is_valid_pattern(&kind, &next),
                    "{place} has a regular expression that is not supported"
                );
            }
        }
    }
    Ok(())
}

/// An invalid expression would never match, so its rule would silently let everything pass.
fn is_valid_pattern(kind: &TokenKind, span: &Span) -> bool {
    let pattern = match kind {
        TokenKind::RawString => Some(span.text().to_owned()),
        TokenKind::String => serde_json::from_str(&format!("\"{}\"", span.text())).ok(),
        _ => None,
    };
    pattern.is_none_or(|pattern| regex::Regex::new(&pattern).is_ok())
}

/// Returns each dotted name that a parenthesis follows, with the token after that parenthesis.
fn calls(source: &Source) -> anyhow::Result<Vec<(String, Token)>> {
    let (mut lexer, mut calls, mut name, mut end) =
        (Lexer::new(source), Vec::new(), String::new(), 0);
    let mut called = None;
    loop {
        let token = lexer.next_token()?;
        calls.extend(called.take().map(|name| (name, token.clone())));
        let Token(kind, span) = token;
        let is_adjacent = std::mem::replace(&mut end, span.end) == span.start;
        match (kind, span.text()) {
            (TokenKind::Eof, _) => return Ok(calls),
            (TokenKind::Ident, word) if is_adjacent && name.ends_with('.') => name.push_str(word),
            (TokenKind::Ident, word) => word.clone_into(&mut name),
            (TokenKind::Symbol, ".") => name.push('.'),
            (TokenKind::Symbol, "(") if is_adjacent && !name.is_empty() => {
                called = Some(std::mem::take(&mut name))
            }
            _ => name.clear(),
        }
    }
}

fn functions(module: &Module) -> impl Iterator<Item = &str> {
    module.policy.iter().filter_map(|rule| match &**rule {
        Rule::Spec { head: RuleHead::Func { refr, .. }, .. } | Rule::Default { refr, .. } => {
            Some(refr.span().text())
        }
        Rule::Spec { .. } => None,
    })
}

/// Returns the names that a module's imports introduce.
fn imports(module: &Module) -> BTreeSet<&str> {
    let names =
        module.imports.iter().map(|import| import.r#as.as_ref().unwrap_or(import.refr.span()));
    names.map(|name| last_part(name.text())).collect()
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
