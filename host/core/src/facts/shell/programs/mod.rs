//! The effects of common programs, with one file for each family of programs.
//!
//! To support a program, add its name to a row of its family's table, or add a row with a function
//! that records its effects through [`Invocation`]. A program that is in no table is opaque.

mod builtins;
mod checks;
mod cloud;
mod databases;
mod editors;
mod files;
mod git;
mod interpreters;
mod network;
mod packages;
mod search;
mod wrappers;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(in crate::facts) use checks::is_test_runner;

use super::invocation::Invocation;

type Describe = fn(&mut Invocation);
/// Each row has space-separated program names, and the function that records their effects.
type Table = &'static [(&'static str, Describe)];

const FAMILIES: [Table; 12] = [
    builtins::PROGRAMS,
    files::PROGRAMS,
    search::PROGRAMS,
    editors::PROGRAMS,
    wrappers::PROGRAMS,
    git::PROGRAMS,
    interpreters::PROGRAMS,
    checks::PROGRAMS,
    packages::PROGRAMS,
    network::PROGRAMS,
    cloud::PROGRAMS,
    databases::PROGRAMS,
];

static BY_NAME: LazyLock<HashMap<&str, Describe>> = LazyLock::new(|| rows().collect());

fn rows() -> impl Iterator<Item = (&'static str, Describe)> {
    let rows = FAMILIES.into_iter().flatten();
    rows.flat_map(|&(names, describe)| {
        names.split_ascii_whitespace().map(move |name| (name, describe))
    })
}

pub(super) fn find(program: &str) -> Describe {
    let row = BY_NAME.get(program).or_else(|| BY_NAME.get(without_version(program)));
    row.copied().unwrap_or(checks::by_name)
}

/// Removes the version from a name such as `python3.12`, `gcc-13` or `prettier@3`.
pub(super) fn without_version(program: &str) -> &str {
    let name = program.split('@').next().unwrap_or(program);
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter))
}

/// Analyses a script that the call has written and now runs by its path.
pub(super) fn script(invocation: &mut Invocation, text: &str) {
    match text.lines().next().filter(|line| line.starts_with("#!")) {
        Some(line) if !line.contains("sh") => interpreters::scan(invocation, text),
        _ => wrappers::in_new_shell(invocation, text, invocation.arguments),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_program_is_in_two_rows() {
        let mut seen = std::collections::HashSet::new();
        let doubled: Vec<_> =
            rows().map(|(name, _)| name).filter(|name| !seen.insert(*name)).collect();
        assert_eq!(doubled, [""; 0]);
    }
}
