//! What Fusebox knows about programs. The build script generates it from the files in `programs`.

mod model;
mod pattern;
#[cfg(test)]
mod tests;

pub(in crate::facts) use model::DataChange;
pub(super) use model::{Analyzer, Condition, Data, DryRun, Effect, Place, Program, Rule};
use model::{Switch, Tables, VerbPosition};
pub(super) use pattern::{has_verb, matches_arguments, matches_glob};

use super::names::{list_contains, without_version};
use crate::event::{Access, CallTag, CommandTag, FileTag};

static TABLES: Tables = include!(concat!(env!("OUT_DIR"), "/programs.rs"));

pub(super) fn program(name: &str) -> Option<&'static Program> {
    let find = |name: &str| {
        let row = TABLES.names.binary_search_by_key(&name, |&(name, _)| name).ok()?;
        TABLES.programs.get(TABLES.names.get(row)?.1)
    };
    find(name).or_else(|| find(without_version(name)))
}

/// Returns whether the program runs a check regardless of its arguments.
pub(in crate::facts) fn is_test_runner(name: &str) -> bool {
    program(name).is_some_and(|program| program.is_test_runner)
}

pub(super) fn dry_run(name: &str) -> Option<&'static DryRun> {
    let names = [name, without_version(name)];
    TABLES.dry_runs.iter().find(|entry| names.iter().any(|name| list_contains(entry.names, name)))
}

/// Returns whether a command can change the target of the commands after it.
pub(super) fn can_change_target(name: &str, arguments: &[String]) -> bool {
    let matches = |usage: &&str| {
        let mut names = arguments.iter().filter_map(|argument| argument.split('=').next());
        usage.split_ascii_whitespace().all(|word| names.any(|name| name == word))
    };
    let mut switches = TABLES.switches.iter();
    switches.any(|switch| list_contains(switch.names, name) && switch.uses.iter().any(matches))
}

/// Returns the key, in a session's state, of the stored settings that select a program's target.
pub(super) fn stored_settings(name: &str) -> Option<&'static str> {
    TABLES.stored_settings.iter().find(|group| list_contains(group, name))?.split(' ').next()
}
