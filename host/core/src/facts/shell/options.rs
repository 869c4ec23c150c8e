//! Splits arguments into options and operands, as `getopt` does.

use std::collections::BTreeSet;

use super::names::list_contains;
use super::word::Word;

/// Options are named in lists such as `"-r -R --recursive"`.
#[derive(Default)]
pub(super) struct Options {
    given: Vec<(String, Option<Word>)>,
    pub(super) operands: Vec<Word>,
    /// How many operands came before `--`, if that was given.
    pub(super) separator: Option<usize>,
}

impl Options {
    /// `value_options` lists the options that take a value. A `?` after an option means that its
    /// value is optional, and so must be attached to it.
    pub(super) fn parse(arguments: &[Word], value_options: &str) -> Self {
        Self::read(arguments, value_options, false)
    }

    /// Stops reading options at the first operand, as a program that runs another program does.
    pub(super) fn parse_leading(arguments: &[Word], value_options: &str) -> Self {
        Self::read(arguments, value_options, true)
    }

    fn read(arguments: &[Word], value_options: &str, ends_at_operand: bool) -> Self {
        let mut parsed = Self::default();
        let mut arguments = arguments.iter().cloned();
        while let Some(argument) = arguments.next() {
            let text = argument.text();
            if text == "--" {
                parsed.separator = Some(parsed.operands.len());
                break;
            } else if !text.starts_with('-') || text == "-" {
                parsed.operands.push(argument);
                if ends_at_operand {
                    break;
                }
            } else if list_contains(value_options, &text) {
                parsed.given.push((text, arguments.next()));
            } else if text.starts_with("--") {
                parsed.given.push(
                    argument
                        .split_assignment()
                        .map_or((text, None), |(name, value)| (name, Some(value))),
                );
            } else {
                parsed.read_cluster(&argument, &text, value_options, &mut arguments);
            }
        }
        parsed.operands.extend(arguments);
        parsed
    }

    /// Reads a cluster of short options, such as `-rf`, `-n5` or `-pi.bak`.
    fn read_cluster(
        &mut self,
        cluster: &Word,
        text: &str,
        value_options: &str,
        following: &mut impl Iterator<Item = Word>,
    ) {
        // Skipping repeated letters bounds the work for a long cluster. White space marks prose.
        let mut seen = BTreeSet::new();
        let letters = text.char_indices().skip(1).take_while(|(_, letter)| !letter.is_whitespace());
        for (index, letter) in letters.filter(|&(_, letter)| seen.insert(letter)) {
            let name: String = ['-', letter].into_iter().collect();
            let needs_value = list_contains(value_options, &name);
            let may_have_value =
                value_options.contains('?') && list_contains(value_options, &format!("{name}?"));
            if needs_value || may_have_value {
                let attached = text
                    .get(..index + letter.len_utf8())
                    .and_then(|start| cluster.strip_prefix(start));
                let value = attached
                    .filter(|value| !value.is_empty())
                    .or_else(|| needs_value.then(|| following.next())?);
                return self.given.push((name, value));
            }
            self.given.push((name, None));
        }
    }

    /// Returns each option with its value, in order.
    pub(super) fn given(&self) -> impl Iterator<Item = (&str, Option<&Word>)> {
        self.given.iter().map(|(name, value)| (name.as_str(), value.as_ref()))
    }

    /// Returns the arguments that a selector names: `$2` for an operand, `$2..` for that one and
    /// the rest, `$*` for all, `$last` for the last, or a list of options for their values.
    pub(super) fn select(&self, selector: &str) -> Vec<Word> {
        let index = |number: &str| number.parse::<usize>().map_or(0, |n| n.saturating_sub(1));
        match selector.strip_prefix('$') {
            None => self.values(selector),
            Some("last") => self.operands.last().cloned().into_iter().collect(),
            Some("*") => self.operands.clone(),
            Some(number) => match number.strip_suffix("..") {
                Some(first) => self.operands_from(index(first)).to_vec(),
                None => self.operands.get(index(number)).cloned().into_iter().collect(),
            },
        }
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.given.iter().any(|(name, _)| list_contains(names, name))
    }

    pub(super) fn values(&self, names: &str) -> Vec<Word> {
        self.given
            .iter()
            .filter(|(name, _)| list_contains(names, name))
            .filter_map(|(_, value)| value.clone())
            .collect()
    }

    /// Returns the last value that was given.
    pub(super) fn value(&self, names: &str) -> Option<Word> {
        self.values(names).pop()
    }

    /// Returns the text of an operand, or an empty string if there are too few.
    pub(super) fn operand(&self, index: usize) -> String {
        self.operands.get(index).map(Word::text).unwrap_or_default()
    }

    pub(super) fn operands_from(&self, index: usize) -> &[Word] {
        self.operands.get(index..).unwrap_or_default()
    }
}
