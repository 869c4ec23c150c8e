//! Errors in a configuration, with their file, line and key, and a suggestion where possible.

use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

/// The lowest Jaro-Winkler similarity at which a word is suggested as a correction.
const MIN_SIMILARITY: f64 = 0.75;

/// A configuration cannot be read, or its policies cannot be loaded.
///
/// The message shows the line that caused the error, if there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{rendered}")]
pub struct ConfigError {
    kind: ConfigErrorKind,
    rendered: String,
    key: Option<String>,
    position: Option<(PathBuf, usize)>,
}

/// The category of a [`ConfigError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigErrorKind {
    /// The file cannot be read.
    Read,
    /// The text is not valid TOML.
    Syntax,
    /// A key is unknown, or its value is not allowed.
    Value,
    /// A policy cannot be loaded, or rejects its settings.
    Policy,
    /// A hook needs a policy that has not been compiled.
    #[doc(hidden)]
    Uncompiled,
}

impl ConfigError {
    /// Creates an error that has no position in a file.
    #[doc(hidden)]
    pub fn new(kind: ConfigErrorKind, message: String) -> Self {
        Self { kind, rendered: message, key: None, position: None }
    }

    /// Returns the category of the error.
    pub fn kind(&self) -> ConfigErrorKind {
        self.kind
    }

    /// Returns the key that caused the error, such as `policy.budget.max_usd`, if there is one.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Returns the file and the line of the error, if they are known. The first line is 1.
    pub fn position(&self) -> Option<(&Path, usize)> {
        self.position.as_ref().map(|(path, line)| (path.as_path(), *line))
    }

    pub(super) fn syntax(error: &toml::de::Error, path: &Path, text: &str) -> Self {
        Self::new(ConfigErrorKind::Syntax, format!("invalid TOML: {}", error.message()))
            .with_snippet(path, text, error.span(), None)
    }

    fn with_snippet(
        self,
        path: &Path,
        text: &str,
        span: Option<Range<usize>>,
        help: Option<&str>,
    ) -> Self {
        let name = path.display().to_string();
        let Some(span) = span else {
            return Self { rendered: format!("{name}: {}", self.rendered), ..self };
        };
        let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let snippet =
            Snippet::source(text).path(&name).annotation(AnnotationKind::Primary.span(span));
        let report = Level::ERROR.no_name().primary_title(&self.rendered).element(snippet);
        let report = report.elements(help.map(|help| Level::HELP.message(help)));
        let rendered = Renderer::plain().render(&[report]);
        Self { rendered, position: Some((path.to_owned(), line)), ..self }
    }
}

/// An error about one key, before its line is known.
pub(super) struct KeyError {
    pub(super) kind: ConfigErrorKind,
    keys: Vec<String>,
    message: String,
    help: Option<String>,
}

impl KeyError {
    pub(super) fn new<'a>(keys: impl IntoIterator<Item = &'a str>, message: &str) -> Self {
        Self {
            kind: ConfigErrorKind::Value,
            keys: keys.into_iter().map(str::to_owned).collect(),
            message: message.to_owned(),
            help: unknown_name(message)
                .and_then(|(wrong, expected)| suggest_nearest(wrong, expected)),
        }
    }

    /// Suggests the candidate that is most like the wrong word, or lists them all if none is.
    pub(super) fn suggesting<'a>(
        self,
        wrong: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let candidates: Vec<_> = candidates.into_iter().collect();
        let help = suggest_nearest(wrong, candidates.iter().copied())
            .unwrap_or_else(|| format!("expected one of: {}", candidates.join(", ")));
        Self { help: Some(help), ..self }
    }

    pub(super) fn locate(self, path: &Path, text: &str) -> ConfigError {
        let key = (!self.keys.is_empty()).then(|| self.keys.join("."));
        let title = match &key {
            Some(key) => format!("{key}: {}", self.message),
            None => self.message,
        };
        let error = ConfigError { key, ..ConfigError::new(self.kind, title) };
        error.with_snippet(path, text, key_span(text, &self.keys), self.help.as_deref())
    }
}

/// Extracts the unknown field or variant, and the expected ones, from one of Serde's errors.
///
/// Serde reports these only as text. The result is used for a suggestion and for nothing else.
pub(super) fn unknown_name(message: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    Some((quoted.next()?, quoted))
}

fn suggest_nearest<'a>(wrong: &str, candidates: impl Iterator<Item = &'a str>) -> Option<String> {
    let wrong = wrong.to_lowercase();
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&wrong, candidate), candidate));
    let (_, best) =
        scored.filter(|&(score, _)| score >= MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{best}`?"))
}

/// Returns the span of the innermost of these nested keys that the text contains.
fn key_span(text: &str, keys: &[String]) -> Option<Range<usize>> {
    let root = DeTable::parse(text).ok()?;
    let (mut table, mut span) = (Some(root.get_ref()), None);
    for wanted in keys {
        let Some((key, value)) =
            table.and_then(|table| table.iter().find(|(key, _)| key.get_ref() == wanted))
        else {
            break;
        };
        (table, span) = (DeValue::as_table(value.get_ref()), Some(key.span()));
    }
    span
}

#[cfg(test)]
mod tests {
    use serde::de::Error as _;
    use serde::de::value::Error;

    use super::*;

    #[test]
    fn unknown_name_reads_the_errors_that_serde_writes() {
        let known = &["mode", "limits", "grants"];
        for error in [Error::unknown_field("mod", known), Error::unknown_variant("mod", known)] {
            let message = error.to_string();
            let (wrong, expected) = unknown_name(&message).unwrap();
            assert_eq!((wrong, expected.collect()), ("mod", known.to_vec()));
        }
        assert!(unknown_name(&Error::missing_field("mode").to_string()).is_none());
    }
}
