//! Matches the names of programs, subcommands and options against the tables.

/// Returns whether a space-separated list contains `word`.
pub(super) fn list_contains(list: &str, word: &str) -> bool {
    // The substring test is much faster, and rejects nearly every word.
    list.contains(word) && list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Removes the version from a name such as `python3.12`, `gcc-13` or `prettier@3`.
pub(super) fn without_version(program: &str) -> &str {
    let name = program.split('@').next().unwrap_or(program);
    name.trim_end_matches(|character: char| character.is_ascii_digit() || ".-".contains(character))
}
