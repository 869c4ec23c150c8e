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

pub(in crate::facts) use checks::is_test_runner;

use super::options::lists;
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

pub(super) fn find(program: &str) -> Describe {
    let row = |name: &str| FAMILIES.iter().copied().flatten().find(|(names, _)| lists(names, name));
    // Such as `python3.12`, `gcc-13` or `prettier@3`.
    let unversioned = || {
        program
            .split('@')
            .next()
            .unwrap_or(program)
            .trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter))
    };
    row(program).or_else(|| row(unversioned())).map_or(checks::by_name, |&(_, describe)| describe)
}

/// A script that the command has itself written, and now runs by its path.
pub(super) fn script(run: &mut Run, text: &str) {
    match text.lines().next().filter(|line| line.starts_with("#!")) {
        Some(line) if !line.contains("sh") => interpreters::scan(run, text),
        _ => wrappers::in_new_shell(run, text, run.arguments),
    }
}
