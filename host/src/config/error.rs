//! Shows a mistake in a configuration: its file, line and key, and what may have been meant.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use super::Source;

/// How alike two words must be, by Jaro-Winkler, for one to be a slip for the other.
const SIMILAR: f64 = 0.75;

/// A configuration can't be read, or its policies can't be loaded. Its text shows the line at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{rendered}")]
pub struct ConfigError {
    rendered: String,
}

impl ConfigError {
    pub(crate) fn unplaced(message: &str) -> Self {
        Self { rendered: message.to_owned() }
    }

    pub(super) fn syntax(error: &toml::de::Error, source: &Source) -> Self {
        Self::at(source, error.span(), &format!("invalid TOML: {}", error.message()), None)
    }

    fn at(source: &Source, span: Option<Range<usize>>, title: &str, help: Option<&str>) -> Self {
        let path = source.path.display().to_string();
        let Some(span) = span else {
            return Self::unplaced(&format!("{path}: {title}"));
        };
        let snippet = Snippet::source(&source.text)
            .path(&path)
            .annotation(AnnotationKind::Primary.span(span));
        let report = Level::ERROR.no_name().primary_title(title).element(snippet);
        let report = report.elements(help.map(|help| Level::HELP.message(help)));
        Self { rendered: Renderer::plain().render(&[report]) }
    }
}

/// Something wrong with one key.
pub(super) struct Mistake {
    keys: Vec<String>,
    message: String,
    help: Option<String>,
}

impl Mistake {
    pub(super) fn new<'a>(keys: impl IntoIterator<Item = &'a str>, message: &str) -> Self {
        let mistake = Self {
            keys: keys.into_iter().map(str::to_owned).collect(),
            message: message.to_owned(),
            help: None,
        };
        match unknown_name(message) {
            Some((wrong, expected)) => Self { help: nearest(wrong, expected), ..mistake },
            None => mistake,
        }
    }

    /// Offers the candidate that is nearest to the wrong word, else all of them.
    pub(super) fn suggesting<'a>(
        self,
        wrong: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let candidates: Vec<_> = candidates.into_iter().collect();
        let help = nearest(wrong, candidates.iter().copied())
            .unwrap_or_else(|| format!("known: {}", candidates.join(", ")));
        Self { help: Some(help), ..self }
    }

    pub(super) fn place(self, source: &Source) -> ConfigError {
        let title = if self.keys.is_empty() {
            self.message
        } else {
            format!("{}: {}", self.keys.join("."), self.message)
        };
        ConfigError::at(source, span_of(&source.text, &self.keys), &title, self.help.as_deref())
    }
}

fn nearest<'a>(wrong: &str, candidates: impl Iterator<Item = &'a str>) -> Option<String> {
    let wrong = wrong.to_lowercase();
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&wrong, candidate), candidate));
    let (_, best) =
        scored.filter(|&(score, _)| score >= SIMILAR).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{best}`?"))
}

/// Where the last of the keys that the text has is written.
fn span_of(text: &str, keys: &[String]) -> Option<Range<usize>> {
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

/// Extracts the unknown field or variant, and the expected ones, from one of Serde's errors.
///
/// Serde reports these only as text. The result is used for a suggestion and for nothing else.
pub(super) fn unknown_name(message: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    Some((quoted.next()?, quoted))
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
