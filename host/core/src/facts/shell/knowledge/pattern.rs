//! Matches the conditions of a rule against a command's arguments.

use super::model::VerbPosition;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

/// Wildcards are matched only against this many bytes, which bounds the work for a long argument.
const MAX_GLOB_INPUT: usize = 2048;

/// Returns whether every term of a pattern holds. `operands` has the text of `options.operands`.
pub(in crate::facts::shell) fn matches_arguments(
    pattern: &str,
    options: &Options,
    operands: &[String],
) -> bool {
    let (conditions, sequence): (Vec<_>, Vec<_>) =
        pattern.split(' ').partition(|term| term.starts_with(['-', '!']));
    let occurs = |term: &str| {
        if term.starts_with('-') {
            has_option(term, options)
        } else {
            operands.iter().any(|operand| matches_any(term, operand))
        }
    };
    let holds =
        |term: &&str| term.strip_prefix('!').map_or_else(|| occurs(term), |rest| !occurs(rest));
    matches_sequence(&sequence, operands) && conditions.iter().all(holds)
}

fn matches_sequence(terms: &[&str], operands: &[String]) -> bool {
    match terms {
        [] => true,
        ["$", ..] => operands.is_empty(),
        ["..", rest @ ..] => (0..operands.len())
            .any(|start| matches_sequence(rest, operands.get(start..).unwrap_or_default())),
        [term, rest @ ..] => operands.split_first().is_some_and(|(operand, following)| {
            matches_any(term, operand) && matches_sequence(rest, following)
        }),
    }
}

fn has_option(term: &str, options: &Options) -> bool {
    let (names, values) = term.split_once('=').map_or((term, None), |(a, b)| (a, Some(b)));
    options.given().any(|(name, value)| {
        matches_any(names, name)
            && values
                .is_none_or(|values| value.is_some_and(|value| matches_any(values, &value.text())))
    })
}

fn matches_any(alternatives: &str, word: &str) -> bool {
    alternatives.split('|').any(|pattern| matches_glob(pattern, word))
}

/// Unlike in a path, `*` also matches a slash.
pub(in crate::facts::shell) fn matches_glob(pattern: &str, word: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '{']) {
        return pattern == word;
    }
    let start = word.get(..word.floor_char_boundary(MAX_GLOB_INPUT)).unwrap_or(word);
    fast_glob::glob_match(pattern.replace('/', "\0"), start.replace('/', "\0"))
}

/// Returns whether the command's verb is in `verbs`. Words after the verb are names, even if they
/// look like verbs.
pub(in crate::facts::shell) fn has_verb(
    position: &VerbPosition,
    verbs: &str,
    operands: &[Word],
) -> bool {
    let words = operands.iter().map(Word::text);
    let words = words.skip_while(|word| list_contains(position.ignoring, word));
    let candidates = words.skip(position.after).take(position.within);
    candidates.take_while(|word| !is_verb(position.reading, word)).any(|word| is_verb(verbs, &word))
}

/// `apps:destroy` has its verb last, and `delete-bucket` first.
fn is_verb(verbs: &str, word: &str) -> bool {
    let stem = word.rsplit(':').next().and_then(|verb| verb.split('-').next());
    list_contains(verbs, word) || stem.is_some_and(|stem| list_contains(verbs, stem))
}
