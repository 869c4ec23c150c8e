//! Masks a credential in text that was derived from the text where the credential was found.
//!
//! A password is recognized by its label. The analysis can separate the two: in
//! `PASSWORD=hunter22; mysql -p$PASSWORD`, the argument `-phunter22` has no label.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde_json::Value;

use super::detect::{Kind, MIN_SECRET, Match, PRIVATE_KEY, find};
use super::markers::{marker, redact, replace};
use super::private_key;
use crate::text::one_line;

/// The credentials in a call's input or in a check's output, each with its kind.
#[derive(Default)]
pub(in crate::facts) struct Secrets(BTreeMap<String, Kind>);

impl Secrets {
    pub(in crate::facts) fn from_text(text: &str) -> Self {
        let mut secrets = Self::default();
        for Match { kind, range } in find(text) {
            secrets.insert(kind, text.get(range).unwrap_or_default());
        }
        secrets
    }

    pub(super) fn insert(&mut self, kind: Kind, secret: &str) {
        if kind == PRIVATE_KEY {
            self.0.extend(private_key::lines(secret).map(|line| (line.to_owned(), kind)));
        } else if secret.len() >= MIN_SECRET {
            self.0.insert(secret.to_owned(), kind);
        }
    }

    /// Removes the secrets that `masked` still contains, because they also occur without a label.
    ///
    /// Masking those would protect nothing, and would let a call hide any word from the policies
    /// by also writing it after `password=`.
    pub(super) fn remove_visible(&mut self, masked: &Value) {
        match masked {
            _ if self.0.is_empty() => {}
            Value::String(text) => {
                for Match { range, .. } in self.occurrences(text) {
                    self.0.remove(text.get(range).unwrap_or_default());
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.remove_visible(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.remove_visible(field)),
            _ => {}
        }
    }

    /// Masks these secrets, and any other credential in `text`. Returns whether `text` changed.
    pub(in crate::facts) fn mask(&self, text: &mut String) -> bool {
        let has_credentials = !redact(text).is_empty();
        let occurrences = self.occurrences(text);
        replace(text, &occurrences, marker);
        has_credentials || !occurrences.is_empty()
    }

    /// Returns the start of `text` as one masked line.
    ///
    /// Masking comes first, because a credential that has been cut in two is not recognized.
    pub(in crate::facts) fn excerpt(&self, text: &str, limit: usize) -> String {
        let mut text = text.to_owned();
        self.mask(&mut text);
        one_line(&text, limit)
    }

    pub(in crate::facts) fn occurrences(&self, text: &str) -> Vec<Match> {
        let mut found = Vec::<Match>::new();
        if self.0.is_empty() {
            return found;
        }
        for (start, _) in text.char_indices() {
            if found.last().is_none_or(|last| last.range.end <= start)
                && let Some((secret, kind)) =
                    text.get(start..).and_then(|rest| self.prefix_of(rest))
            {
                found.push(Match { kind, range: start..start + secret.len() });
            }
        }
        found
    }

    /// Returns the longest secret that `text` starts with.
    fn prefix_of(&self, mut text: &str) -> Option<(&str, Kind)> {
        while text.len() >= MIN_SECRET {
            let earlier = (Bound::Unbounded, Bound::Included(text));
            let (secret, kind) = self.0.range::<str, _>(earlier).next_back()?;
            let shared = secret.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
            if shared == secret.len() {
                return Some((secret, kind));
            }
            text = text.get(..text.floor_char_boundary(shared))?;
        }
        None
    }
}
