//! Matches names only at the start of a word. For example, `test` matches in `skip_test`, but not
//! in `latest`.

/// Returns the rest of `line` from each position where a word or a symbol starts.
pub(crate) fn starts(line: &str) -> impl Iterator<Item = &str> {
    let earlier = std::iter::once(' ').chain(line.chars());
    line.char_indices().zip(earlier).filter_map(|((index, letter), previous)| {
        let is_inside_word = (previous.is_lowercase() && letter.is_lowercase())
            || (previous.is_uppercase() && letter.is_uppercase());
        line.get(index..).filter(|_| !is_inside_word && !letter.is_whitespace())
    })
}

pub(crate) fn mentions(line: &str, name: &str) -> bool {
    line.contains(name) && starts(line).any(|rest| rest.starts_with(name))
}
