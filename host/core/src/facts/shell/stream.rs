//! What is known about the input or output of a command.

use std::rc::Rc;

use super::word::Word;

/// The data in a pipe.
#[derive(Clone, Debug, Default)]
pub(super) enum Stream {
    #[default]
    Unknown,
    Text(Rc<str>),
    /// File names, or patterns that match them.
    Names(Rc<[Word]>),
}

impl Stream {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Splits the data into arguments. If it is unknown, the result is one word displayed as
    /// `shown`.
    pub(super) fn words(&self, shown: &str) -> Vec<Word> {
        match self {
            Self::Unknown => vec![Word::unknown(shown)],
            Self::Text(text) => text.split_whitespace().map(Word::literal).collect(),
            Self::Names(names) => names.to_vec(),
        }
    }
}
