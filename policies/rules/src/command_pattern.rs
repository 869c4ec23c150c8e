//! Matches a command against a pattern such as `git push * main`.

use fusebox_sdk::Command;

use crate::patterns::matches_glob;

/// Options that always take a value, by program and subcommand. Their values are never operands.
const OPTIONS_WITH_VALUES: &[(&str, &str, &[&str])] =
    &[("git", "push", &["-o", "--push-option", "--repo", "--receive-pack", "--exec"])];

/// What one argument can be. Most options are unknown, so an argument can be ambiguous.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Operand,
    /// An option, or the word after an option. It may match a word of the pattern or be skipped.
    Ambiguous,
    /// A known option with a value, or that value. It is always skipped.
    Skipped,
}

/// Returns whether a command matches a pattern.
///
/// The pattern's options may appear anywhere in the command. Its other words must be the command's
/// first operands, in order. Other options in the command, and their values, are ignored.
pub(crate) fn matches_command(pattern: &str, command: &Command) -> bool {
    let mut words = pattern.split_whitespace();
    let program = words.next().and_then(|program| program.rsplit('/').next());
    if !program.is_some_and(|program| matches_glob(program, &command.program)) {
        return false;
    }
    let arguments: Vec<_> = command.arguments.iter().zip(roles(command)).collect();
    // Entry `n` says whether the words so far can account for exactly the first `n` arguments.
    let mut reachable: Vec<_> = (0..=arguments.len()).map(|count| count == 0).collect();
    let mut previous_option = None;
    for word in words {
        if word.starts_with('-') {
            if !has_argument(command, word) {
                return false;
            }
            previous_option = Some(word);
            continue;
        }
        // In the pattern `kubectl -n prod delete`, `prod` moves together with its option.
        let is_value =
            previous_option.take().is_some_and(|option| has_value(command, option, word));
        let mut next: Vec<_> = reachable.iter().map(|&reached| reached && is_value).collect();
        let mut is_candidate = false;
        for ((&(argument, role), reached), after) in
            arguments.iter().zip(&reachable).zip(next.iter_mut().skip(1))
        {
            is_candidate |= reached;
            *after |= is_candidate && role != Role::Skipped && matches_glob(word, argument);
            is_candidate &= role != Role::Operand;
        }
        reachable = next;
    }
    reachable.contains(&true)
}

/// Returns whether any argument matches. It also finds `-f` in `-rf`, and `--force` in `--force=yes`.
pub(crate) fn has_argument(command: &Command, pattern: &str) -> bool {
    let letter = pattern.strip_prefix('-').filter(|letter| letter.len() == 1 && *letter != "-");
    command.arguments.iter().any(|argument| {
        let is_cluster = argument
            .strip_prefix('-')
            .is_some_and(|letters| letters.bytes().all(|byte| byte.is_ascii_alphabetic()));
        matches_glob(pattern, argument)
            || letter.is_some_and(|letter| is_cluster && argument.contains(letter))
            || split_long_option(argument).is_some_and(|(name, _)| matches_glob(pattern, name))
    })
}

/// Returns whether a command has `option value` or `option=value`.
fn has_value(command: &Command, option: &str, value: &str) -> bool {
    let arguments = || command.arguments.iter().map(String::as_str);
    let mut pairs =
        arguments().zip(arguments().skip(1)).chain(arguments().filter_map(split_long_option));
    pairs.any(|(name, given)| matches_glob(option, name) && matches_glob(value, given))
}

fn split_long_option(argument: &str) -> Option<(&str, &str)> {
    argument.split_once('=').filter(|(name, _)| name.starts_with("--"))
}

fn roles(command: &Command) -> impl Iterator<Item = Role> {
    let mut known_options: &[&str] = &[];
    let mut next_role = Role::Operand;
    command.arguments.iter().map(move |argument| {
        let role;
        (role, next_role) = match argument.as_str() {
            _ if next_role == Role::Skipped => (Role::Skipped, Role::Operand),
            option if known_options.contains(&option) => (Role::Skipped, Role::Skipped),
            // None of these takes a value: `--`, `--name=value`, and `+nightly` for Cargo.
            option
                if option == "--"
                    || option.starts_with('+')
                    || split_long_option(option).is_some() =>
            {
                (Role::Ambiguous, Role::Operand)
            }
            option if option.starts_with('-') => (Role::Ambiguous, Role::Ambiguous),
            _ => (next_role, Role::Operand),
        };
        let mut known = OPTIONS_WITH_VALUES.iter();
        known_options = known
            .find(|(program, subcommand, _)| *program == command.program && subcommand == argument)
            .map_or(known_options, |(.., options)| options);
        role
    })
}
