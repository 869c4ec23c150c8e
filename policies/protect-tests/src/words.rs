//! Finds a name in a line only where a word starts: `test` is in `skipTests`, but not in `latest`.

/// The rest of `line` from each place where a word or a sign starts.
pub(crate) fn starts(line: &str) -> impl Iterator<Item = &str> {
    let earlier = std::iter::once(' ').chain(line.chars());
    line.char_indices().zip(earlier).filter_map(|((index, letter), previous)| {
        let goes_on = (previous.is_lowercase() && letter.is_lowercase())
            || (previous.is_uppercase() && letter.is_uppercase());
        line.get(index..).filter(|_| !goes_on && !letter.is_whitespace())
    })
}

pub(crate) fn mentions(line: &str, name: &str) -> bool {
    line.contains(name) && starts(line).any(|rest| rest.starts_with(name))
}
