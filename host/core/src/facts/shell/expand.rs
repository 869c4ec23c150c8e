//! Expands the words of a script into the arguments that a program receives.

use std::rc::Rc;

use shuck_ast::{
    BourneParameterExpansion, HeredocBodyPart, ParameterExpansion, ParameterOp, Pattern, Span,
    StmtSeq, WordPart, WordPartNode,
};

use super::flow::SUBSTITUTED_FILE;
use super::state::Shell;
use super::stream::Stream;
use super::word::Word;
use crate::event::Connection;
use crate::facts::paths::strip_dir;

const MAX_FIELDS: usize = 10_000;
const MAX_TRIMMED_BYTES: usize = 300;

/// The words produced so far. `current` is the word that is still being built.
#[derive(Default)]
struct Fields {
    done: Vec<Word>,
    current: Option<Word>,
    /// Whether words past the limit were left out.
    is_truncated: bool,
}

impl Fields {
    fn push(&mut self, part: &Word) {
        self.current.get_or_insert_default().push(part);
    }

    fn push_each(&mut self, words: impl IntoIterator<Item = Word>) {
        for (index, word) in words.into_iter().enumerate() {
            if self.done.len() >= MAX_FIELDS {
                self.is_truncated = true;
                break;
            }
            self.done.extend(self.current.take_if(|_| index > 0));
            self.push(&word);
        }
    }

    fn finish(mut self, shell: &mut Shell) -> Vec<Word> {
        if self.is_truncated {
            shell.report_limit();
        }
        self.done.extend(self.current);
        self.done
    }
}

impl Shell<'_> {
    /// Performs every expansion. With disk access, it also matches wildcards against files.
    pub(super) fn expand(&mut self, word: &shuck_ast::Word) -> Vec<Word> {
        let words = self.expand_keeping_wildcards(word);
        if words.iter().all(Word::is_exact) {
            return words;
        }
        words
            .into_iter()
            .flat_map(|word| self.glob_matches(&word).unwrap_or_else(|| vec![word]))
            .collect()
    }

    pub(super) fn expand_keeping_wildcards(&mut self, word: &shuck_ast::Word) -> Vec<Word> {
        let mut fields = Fields::default();
        self.parts(&word.parts, false, &mut fields);
        let mut words = fields.finish(self);
        if words.iter().any(Word::has_braces) {
            let expand = |word: Word| {
                word.expand_braces().unwrap_or_else(|| {
                    self.report_limit();
                    vec![Word::unknown("{…}")]
                })
            };
            words = words.into_iter().flat_map(expand).collect();
        }
        self.expanded_bytes += words.iter().map(|word| word.size() + 32).sum::<usize>();
        words
    }

    /// Expands without splitting on spaces, as on the right of an assignment.
    pub(super) fn expand_unsplit(&mut self, word: &shuck_ast::Word) -> Vec<Word> {
        let mut fields = Fields::default();
        fields.push(&Word::default());
        self.parts(&word.parts, true, &mut fields);
        fields.finish(self)
    }

    pub(super) fn here_document(&mut self, document: &shuck_ast::Heredoc) -> Stream {
        let source = Rc::clone(&self.source);
        let mut text = String::new();
        for part in &document.body.parts {
            let words = match &part.kind {
                HeredocBodyPart::Literal(literal) => {
                    text.push_str(literal.as_str(&source, part.span));
                    continue;
                }
                HeredocBodyPart::Variable(name) => self.variable(name.as_str()),
                HeredocBodyPart::CommandSubstitution { body, .. } => self
                    .substitution(body, part.span)
                    .text()
                    .map(|text| vec![Word::literal(text.trim_end())]),
                HeredocBodyPart::Parameter(parameter) => self.parameter(parameter),
                HeredocBodyPart::ArithmeticExpansion { .. } => self.hidden_substitutions(part.span),
            };
            // An unknown part keeps its source text, so that a script in the document can still be
            // parsed.
            match words {
                Some(words) if !self.is_exhausted() => {
                    for word in &words {
                        text.push_str(&word.text());
                    }
                }
                _ => text.push_str(self.written_as(part.span)),
            }
        }
        if document.delimiter.strip_tabs {
            text = text.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect();
        }
        Stream::Text(text.into())
    }

    pub(super) fn glob_matches(&mut self, word: &Word) -> Option<Vec<Word>> {
        let directory = self.base_dir(word)?;
        let matches = self.paths.glob(&directory, word.glob()?)?;
        self.steps += 10;
        let as_written = |path: &String| {
            let relative = strip_dir(&directory, path).filter(|_| !word.is_absolute());
            Word::literal(relative.filter(|name| !name.starts_with('-')).unwrap_or(path))
        };
        (!matches.is_empty()).then(|| matches.iter().map(as_written).collect())
    }

    fn parts(&mut self, parts: &[WordPartNode], is_quoted: bool, fields: &mut Fields) {
        for part in parts {
            self.part(part, is_quoted, fields);
        }
    }

    fn part(&mut self, part: &WordPartNode, is_quoted: bool, fields: &mut Fields) {
        let source = Rc::clone(&self.source);
        let value = match &part.kind {
            WordPart::Literal(text) => {
                return fields.push(&Word::unquoted(text.syntax_str(&source, part.span)));
            }
            WordPart::SingleQuoted { value, .. } => {
                return fields.push(&Word::literal(value.slice(&source)));
            }
            WordPart::DoubleQuoted { parts, .. } => {
                fields.push(&Word::default());
                // In some words the parser has already resolved the escapes, so its spans are too
                // short.
                let is_resolved = parts
                    .last()
                    .is_some_and(|last| last.span.end.offset() + 1 < part.span.end.offset());
                return parts.iter().for_each(|part| match &part.kind {
                    WordPart::Literal(text) if is_resolved => {
                        fields.push(&Word::literal(text.as_str(&source, part.span)))
                    }
                    WordPart::Literal(text) => {
                        fields.push(&Word::double_quoted(text.syntax_str(&source, part.span)))
                    }
                    _ => self.part(part, true, fields),
                });
            }
            WordPart::Variable(name) => self.variable(name.as_str()),
            WordPart::Parameter(parameter) => self.parameter(parameter),
            WordPart::ArrayAccess(reference) if reference.has_array_selector() => {
                self.variable(reference.name.as_str())
            }
            WordPart::CommandSubstitution { body, .. } => {
                match self.substitution(body, part.span) {
                    Stream::Text(text) => Some(vec![Word::literal(text.trim_end_matches('\n'))]),
                    Stream::Names(names) => return fields.push_each(names.iter().cloned()),
                    Stream::Unknown => None,
                }
            }
            WordPart::ProcessSubstitution { body, .. } => {
                self.substitution(body, part.span);
                // The argument is always the same, so only the context can show what it holds.
                let written = self.written_as(part.span).to_owned();
                self.record_switch(&written);
                Some(vec![Word::literal(SUBSTITUTED_FILE)])
            }
            _ => self.hidden_substitutions(part.span),
        };
        match value.filter(|_| !self.is_exhausted()) {
            Some(words) if is_quoted => fields.push_each(words),
            Some(words) => fields.push_each(words.iter().flat_map(Word::split)),
            None => fields.push(&Word::unknown(
                Some(self.written_as(part.span)).filter(|text| !text.is_empty()).unwrap_or("$?"),
            )),
        }
    }

    fn variable(&mut self, name: &str) -> Option<Vec<Word>> {
        self.add_to_words(self.sources_of_variable(name));
        if let Some(words) = self.scope.variables.get(name) {
            self.expanded_bytes += words.iter().map(Word::size).sum::<usize>();
            return (!self.is_exhausted()).then(|| words.to_vec());
        }
        let word = match name {
            "HOME" => Word::unquoted("~"),
            "PWD" => Word::literal(
                self.scope.cwd.as_deref().map(|cwd| if cwd.is_empty() { "." } else { cwd })?,
            ),
            "TMPDIR" => Word::literal(&format!("{}/", self.paths.temporary_dir())),
            "FUSEBOX_HOME" => Word::unquoted("~/.local/state/fusebox"),
            "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" => Word::literal(self.paths.workspace()?),
            _ => return None,
        };
        Some(vec![word])
    }

    fn parameter(&mut self, parameter: &ParameterExpansion) -> Option<Vec<Word>> {
        match parameter.bourne()? {
            BourneParameterExpansion::Access { reference }
                if reference.subscript.is_none()
                    || reference.has_array_selector()
                    || reference.name.as_str() == "BASH_SOURCE" =>
            {
                self.variable(reference.name.as_str())
            }
            BourneParameterExpansion::Operation { reference, operator, operand, .. }
                if matches!(
                    **operator,
                    ParameterOp::UseDefault | ParameterOp::AssignDefault | ParameterOp::Error
                ) =>
            {
                self.hidden_substitutions(parameter.span);
                let (name, source) = (reference.name.as_str(), Rc::clone(&self.source));
                let default = operand.as_ref().map_or("", |text| text.slice(&source));
                let words = self
                    .variable(name)
                    .or_else(|| self.has_local_default(name, default).then(Vec::new))?;
                if words.iter().any(|word| !word.is_empty()) {
                    return Some(words);
                }
                (matches!(**operator, ParameterOp::UseDefault)
                    && !default.contains(['$', '`', '"', '\'', '~']))
                .then(|| vec![Word::literal(default)])
            }
            // This only tests whether the variable is set.
            BourneParameterExpansion::Operation { operator, .. }
                if matches!(**operator, ParameterOp::UseReplacement) =>
            {
                self.hidden_substitutions(parameter.span)
            }
            BourneParameterExpansion::Operation { reference, operator, .. } => {
                self.hidden_substitutions(parameter.span);
                let values = self.variable(reference.name.as_str())?;
                self.steps += u32::try_from(values.len()).ok()?;
                values.iter().map(|value| self.trimmed(value, operator)).collect()
            }
            _ => self.hidden_substitutions(parameter.span),
        }
    }

    /// Returns whether a variable that nothing seems to set defaults to a URL of this machine.
    fn has_local_default(&self, name: &str, default: &str) -> bool {
        default.contains("://")
            && Connection::to(Some(default), false).loopback
            && !self.flow.has_loaded_settings
            && !self.scope.sources.contains_key(name)
            && !self.paths.variable_names().iter().any(|set| set == name)
    }

    /// Evaluates an expansion such as `${file%.py}` or `${file/old/new}`, if all its parts are
    /// plain text.
    fn trimmed(&self, value: &Word, operator: &ParameterOp) -> Option<Word> {
        let text = value.known().filter(|text| text.len() <= MAX_TRIMMED_BYTES)?;
        let plain = |text: &str| {
            (text.len() < 100 && !text.contains(['$', '`', '\\', '"', '\'', '{', '[']))
                .then(|| text.to_owned())
        };
        let written = |pattern: &Pattern| plain(self.written_as(pattern.span));
        // Unlike in a path, `*` also matches a slash here.
        let matches = |pattern: &str, part: &str| {
            fast_glob::glob_match(pattern.replace('/', "\0"), part.replace('/', "\0"))
        };
        let mut cuts = (0..=text.len()).filter_map(|index| text.split_at_checked(index));
        let kept = match operator {
            ParameterOp::RemovePrefixShort { pattern }
            | ParameterOp::RemovePrefixLong { pattern } => {
                let pattern = written(pattern)?;
                let mut ends =
                    cuts.by_ref().filter(|(start, _)| matches(&pattern, start)).map(|(_, end)| end);
                if matches!(operator, ParameterOp::RemovePrefixShort { .. }) {
                    ends.next()
                } else {
                    ends.next_back()
                }
            }
            ParameterOp::RemoveSuffixShort { pattern }
            | ParameterOp::RemoveSuffixLong { pattern } => {
                let pattern = written(pattern)?;
                let mut starts =
                    cuts.by_ref().filter(|(_, end)| matches(&pattern, end)).map(|(start, _)| start);
                if matches!(operator, ParameterOp::RemoveSuffixLong { .. }) {
                    starts.next()
                } else {
                    starts.next_back()
                }
            }
            ParameterOp::ReplaceFirst { pattern, replacement, .. }
            | ParameterOp::ReplaceAll { pattern, replacement, .. } => {
                let old = written(pattern)
                    .filter(|old| !old.is_empty() && !old.contains(['*', '?', '#', '%']))?;
                let times = if matches!(operator, ParameterOp::ReplaceFirst { .. }) {
                    1
                } else {
                    usize::MAX
                };
                return Some(Word::literal(&text.replacen(
                    &old,
                    &plain(replacement.slice(&self.source))?,
                    times,
                )));
            }
            _ => return None,
        };
        let kept = kept.unwrap_or(&text);
        Some(if value.is_exact() { Word::literal(kept) } else { Word::unquoted(kept) })
    }

    fn substitution(&mut self, body: &StmtSeq, span: Span) -> Stream {
        // The parser leaves an empty body where it fails, or reaches one of its inner limits.
        if body.is_empty() && self.written_as(span).chars().any(char::is_alphanumeric) {
            self.unsupported("a command substitution could not be parsed");
            let written = self.written_as(span).trim_start_matches(['$', '<', '>']).to_owned();
            let inside =
                written.strip_prefix(['(', '`']).and_then(|rest| rest.strip_suffix([')', '`']));
            self.substitute(|shell| shell.script(inside.unwrap_or_default(), &Stream::Unknown));
        }
        self.substitute(|shell| shell.sequence(body, &Stream::Unknown))
    }

    /// Analyzes the command substitutions inside a construct whose own value is unknown.
    pub(super) fn hidden_substitutions(&mut self, span: Span) -> Option<Vec<Word>> {
        let source = Rc::clone(&self.source);
        let mut text = source.get(span.start.offset()..span.end.offset())?;
        while let Some((_, rest)) = text.split_once("$(").filter(|_| !self.is_exhausted()) {
            let mut depth = 1_usize;
            let is_closed = |character| {
                depth = depth + usize::from(character == '(') - usize::from(character == ')');
                depth == 0
            };
            let (inside, after) = if rest.starts_with('(') {
                ("", rest)
            } else {
                rest.split_once(is_closed).unwrap_or((rest, ""))
            };
            self.substitute(|shell| shell.script(inside, &Stream::Unknown));
            text = after;
        }
        for inside in text.split('`').skip(1).step_by(2) {
            self.substitute(|shell| shell.script(inside, &Stream::Unknown));
        }
        None
    }

    pub(super) fn written_as(&self, span: Span) -> &str {
        self.source.get(span.start.offset()..span.end.offset()).unwrap_or_default()
    }
}
