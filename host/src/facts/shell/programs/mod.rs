//! What the usual programs do, one family to a file.
//!
//! To teach Fusebox a program, add its name to a row of its family's table, or add a row with a
//! function that describes it through [`Run`]. A program that is in no table is opaque.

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

use super::run::Run;

type Describe = fn(&mut Run);
/// Each row has the names of programs, with spaces between, and what they do.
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
    // Such as `python3.12`, `gcc-13` or `prettier@3`.
    let unversioned = || {
        program
            .split('@')
            .next()
            .unwrap_or(program)
            .trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter))
    };
    BY_NAME.get(program).or_else(|| BY_NAME.get(unversioned())).copied().unwrap_or(checks::by_name)
}

/// A script that the command has itself written, and now runs by its path.
pub(super) fn script(run: &mut Run, text: &str) {
    match text.lines().next().filter(|line| line.starts_with("#!")) {
        Some(line) if !line.contains("sh") => interpreters::scan(run, text),
        _ => wrappers::in_new_shell(run, text, run.arguments),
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
