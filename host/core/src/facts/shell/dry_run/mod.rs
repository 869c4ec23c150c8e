//! Decides whether a command only prints its help or only shows what it would do.
//!
//! Policies let such a command pass, so a flag counts only where the program is certain to read
//! it as that flag.

#[cfg(test)]
mod tests;

use super::knowledge::{self, DryRun};
use super::names::list_contains;

/// These take no value in any program that has a dry run.
const COMMON_SWITCHES: &str = "--all --debug --force --quiet --recursive --silent --verbose --yes";
/// The values that turn a flag on, as in `--dry-run=client`. Any other value turns it off.
const ENABLING_VALUES: &str = "true client server";
/// Some parsers read one of these as the value of the flag before it.
const DISABLING_VALUES: &str = "false none";

pub(super) fn is_dry_run(program: &str, arguments: &[String]) -> bool {
    if !arguments.iter().any(|argument| argument.starts_with('-')) {
        return false;
    }
    knowledge::dry_run(program).is_some_and(|row| {
        row.flags.iter().any(|&(subcommands, flags)| has_flag(row, subcommands, flags, arguments))
    })
}

/// How a program reads an argument, which depends on the argument before it.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The argument is an option or an operand.
    Free,
    /// The argument is the value of an option.
    Value,
    /// The argument follows an option that the table does not list, so it could be a value.
    Uncertain,
}

/// Returns whether one of `flags` is in effect, for one of `subcommands`.
fn has_flag(program: &DryRun, subcommands: &str, flags: &str, arguments: &[String]) -> bool {
    let (mut operands, mut are_operands_certain) = (Vec::new(), true);
    let (mut next, mut is_set, mut options_have_ended) = (Position::Free, false, false);
    let mut starts_inner_command = program.passes_on == "*";
    let mut follows_flag = false;
    for argument in arguments.iter().map(String::as_str) {
        let position = std::mem::replace(&mut next, Position::Free);
        // A cancellation counts in any position, because that can only make the result stricter.
        is_set &= !(cancels(flags, argument)
            || follows_flag && list_contains(DISABLING_VALUES, argument));
        follows_flag = false;
        if options_have_ended || (position == Position::Value && argument != "--") {
            continue;
        }
        if argument == "--" {
            options_have_ended = true;
        } else if argument.starts_with('-') && argument != "-" {
            (follows_flag, next) = read_option(program, flags, argument);
            is_set |= follows_flag && position == Position::Free;
            if position == Position::Uncertain && next == Position::Value {
                next = Position::Uncertain;
            }
        } else if !argument.starts_with('+') {
            options_have_ended = starts_inner_command;
            starts_inner_command = list_contains(program.passes_on, argument);
            are_operands_certain &= position == Position::Free;
            operands.extend(are_operands_certain.then_some(argument));
        }
    }
    let is_subcommand = |path: &str| {
        let mut operands = operands.iter();
        path == "*" || path.split('/').all(|word| operands.next() == Some(&word))
    };
    is_set && subcommands.split_ascii_whitespace().any(is_subcommand)
}

/// Returns whether `option` sets one of `flags`, and how the program reads the next argument.
fn read_option(program: &DryRun, flags: &str, option: &str) -> (bool, Position) {
    let is_switch = |name: &str| {
        list_contains(program.switches, name)
            || list_contains(COMMON_SWITCHES, name)
            || program.flags.iter().any(|(_, flags)| list_contains(flags, name))
    };
    if let Some((name, value)) = option.split_once('=') {
        return (
            list_contains(flags, name) && list_contains(ENABLING_VALUES, value),
            Position::Free,
        );
    }
    if list_contains(program.value_options, option) {
        return (false, Position::Value);
    }
    if is_switch(option) || option.starts_with("--no-") {
        return (list_contains(flags, option), Position::Free);
    }
    if option.starts_with("--") {
        return (false, Position::Uncertain);
    }
    // In a cluster such as `-avn`, the first option that takes a value uses the remaining letters.
    let mut is_set = false;
    for (index, letter) in option.char_indices().skip(1) {
        let name = format!("-{letter}");
        if list_contains(program.value_options, &name) {
            let is_last = index + letter.len_utf8() == option.len();
            return (is_set, if is_last { Position::Value } else { Position::Free });
        }
        if !is_switch(&name) {
            return (is_set, Position::Uncertain);
        }
        is_set |= list_contains(flags, &name);
    }
    (is_set, Position::Free)
}

/// Recognizes `--dry-run=false`, `--no-dry-run`, and abbreviations such as `--no-dry`.
fn cancels(flags: &str, argument: &str) -> bool {
    let (name, value) = argument.split_once('=').unwrap_or((argument, "true"));
    let abbreviates_flag = |start: &str| {
        let mut names = flags.split_ascii_whitespace().map(|flag| flag.trim_start_matches('-'));
        !start.is_empty() && names.any(|name| name.starts_with(start))
    };
    match name.strip_prefix("--no-").or_else(|| name.strip_prefix("--no")) {
        Some(negated) => abbreviates_flag(negated),
        None if list_contains(ENABLING_VALUES, value) => false,
        None => list_contains(flags, name) || name.strip_prefix("--").is_some_and(abbreviates_flag),
    }
}
