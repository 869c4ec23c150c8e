//! The built-in prices.

use super::names::Release;
use super::price::Price;

/// The rows are sorted by model, first day and request size. `prices/update.py` writes the table.
const TABLE: &str = include_str!("../../../prices/prices.tsv");

/// What a request in fast mode costs, as a multiple of the standard price. The figures for Claude
/// are what Claude Code charges, and those for GPT are from OpenAI's documentation.
const FAST_FACTORS: &[(&str, f64)] = &[
    ("claude-fable-5-2 claude-opus-4-8 claude-opus-5 claude-opus-5-5 claude-opus-5-6", 2.0),
    ("claude-opus-4-6 claude-opus-4-7", 6.0),
    ("claude-sonnet-5-6", 1.0),
    ("gpt-5-5", 2.5),
    ("gpt-5-6 gpt-5-6-luna gpt-5-6-sol gpt-5-6-terra", 2.0),
];

/// Returns the day on which the table was generated.
pub(super) fn day() -> &'static str {
    TABLE.split([' ', ',']).find(|word| word.starts_with("20")).unwrap_or_default()
}

/// Returns the price on `day` of a request with `context` tokens.
pub(super) fn price(model: &str, day: &str, context: u64) -> Option<Price> {
    TABLE.lines().rev().find_map(|row| {
        let mut cells = row.split('\t');
        cells.next()?.split(',').find(|&name| name == model)?;
        let (since, above) = (cells.next()?, cells.next()?.parse::<u64>().ok()?);
        (since <= day && (above == 0 || context > above)).then(|| Price::from_cells(cells))?
    })
}

pub(super) fn fast_factor(model: &str) -> Option<f64> {
    let row = FAST_FACTORS.iter().find(|(models, _)| models.split(' ').any(|name| name == model));
    row.map(|&(_, factor)| factor)
}

/// Returns the latest listed model in the same family, unless `model` is older than all of them.
pub(super) fn latest_relative(model: &str) -> Option<&'static str> {
    let release = Release::parse(model);
    let relatives: Vec<_> = names()
        .map(|name| (Release::parse(name), name))
        .filter(|(other, _)| other.family == release.family && !other.version.is_empty())
        .map(|(other, name)| (other.version, name))
        .collect();
    let (oldest, _) = relatives.iter().min()?;
    relatives.iter().max().filter(|_| release.version >= *oldest).map(|&(_, name)| name)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let rows = TABLE.lines().filter(|row| !row.starts_with('#'));
    rows.filter_map(|row| row.split('\t').next()).flat_map(|names| names.split(','))
}
