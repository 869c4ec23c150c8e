//! Records how a call sets each variable, even where the resulting value is unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::limits::MAX_DETAIL;
use super::names::list_contains;
use super::word::{Word, quote};
use crate::text::abbreviate;

/// These change only how a program's output looks.
const DISPLAY_VARIABLES: &str = "AWS_PAGER CARGO_TERM_COLOR CLICOLOR CLICOLOR_FORCE COLORTERM COLUMNS FORCE_COLOR \
    GH_PAGER GIT_PAGER LANG LC_ALL LINES NO_COLOR PAGER PYTHONUNBUFFERED RUST_BACKTRACE TERM";

#[derive(Clone, Default, PartialEq)]
pub(super) struct Assignments(BTreeMap<String, Assignment>);

#[derive(Clone, PartialEq)]
pub(super) struct Assignment {
    /// For example, `AWS_PROFILE=prod` or `AWS_PROFILE unset`.
    description: Rc<str>,
    is_exported: bool,
}

impl Assignments {
    pub(super) fn assign(&mut self, name: &str, value: &[Word]) {
        self.record(name, &format!("{name}={}", show(value)));
    }

    /// Records a change to part of a variable, as in `NAME+=value`.
    pub(super) fn extend(&mut self, name: &str, value: &[Word]) {
        let earlier = self.0.get(name).map(|earlier| format!("{} then ", earlier.description));
        self.record(name, &format!("{}{name}+={}", earlier.unwrap_or_default(), show(value)));
    }

    pub(super) fn record(&mut self, name: &str, description: &str) {
        // A name that starts with a capital letter may have been exported before the call.
        let is_exported = name.starts_with(char::is_uppercase)
            || self.0.get(name).is_some_and(|earlier| earlier.is_exported);
        let description = abbreviate(description, MAX_DETAIL).into();
        self.0.insert(name.to_owned(), Assignment { description, is_exported });
    }

    pub(super) fn export(&mut self, name: &str) {
        let inherited =
            || Assignment { description: format!("{name} exported").into(), is_exported: true };
        self.0.entry(name.to_owned()).or_insert_with(inherited).is_exported = true;
    }

    pub(super) fn get(&self, name: &str) -> Option<Assignment> {
        self.0.get(name).cloned()
    }

    /// Restores the assignment that [`Self::get`] returned.
    pub(super) fn restore(&mut self, name: String, earlier: Option<Assignment>) {
        match earlier {
            Some(earlier) => self.0.insert(name, earlier),
            None => self.0.remove(&name),
        };
    }

    /// Accounts for a branch that may not have run: each variable may still be as in `before`.
    pub(super) fn merge(&mut self, before: &Self) {
        for (name, now) in &mut self.0 {
            let earlier = before.0.get(name).map(|earlier| &*earlier.description);
            if earlier != Some(&now.description) {
                let either = format!("{} or {}", now.description, earlier.unwrap_or("unchanged"));
                now.description = abbreviate(&either, MAX_DETAIL).into();
            }
        }
    }

    /// Lists the exported variables, and those that `arguments` or `details` use unexpanded.
    pub(super) fn describe(&self, arguments: &[Word], details: &[String]) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let unexpanded: Vec<_> =
            arguments.iter().filter(|word| word.known().is_none()).map(Word::text).collect();
        let exported = self.0.iter().filter(|(name, assignment)| {
            assignment.is_exported && !list_contains(DISPLAY_VARIABLES, name)
        });
        let mut pending: Vec<_> = exported.map(|(name, _)| name.as_str()).collect();
        pending.extend(unexpanded.iter().chain(details).flat_map(|text| references(text)));
        let mut shown = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if let Some(Assignment { description, .. }) = self.0.get(name)
                && shown.insert(&**description)
            {
                pending.extend(references(description));
            }
        }
        (!shown.is_empty()).then(|| Vec::from_iter(shown).join(" "))
    }
}

fn show(value: &[Word]) -> String {
    value.iter().map(|word| quote(&word.text())).collect::<Vec<_>>().join(" ")
}

/// Returns the names in expansions such as `$NAME` and `${NAME:-default}`.
pub(super) fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches(['{', '(', '!', '#'])
            .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
            .next()
    })
}
