//! Recognizes the calls that run the check, and determines the result of each run.

mod failing;
mod output;
mod rounds;
mod runners;

use std::collections::HashSet;

use output::Summary;
pub(super) use rounds::Rounds;

use super::{PathResolver, shell};
use crate::event::{
    CallFacts, CallTag, Check, Command, CommandTag, Fingerprint, Outcome, ResultTag, ToolResult,
};

/// Returns the commands that run the configured check, or any test or build if none is configured.
fn check_commands<'a>(
    commands: &'a [Command],
    configured: &'a [Command],
) -> impl Iterator<Item = &'a Command> {
    let is_configured = |command: &Command, check: &Command| {
        command.program == check.program
            && verb(check).is_none_or(|wanted| verb(command) == Some(wanted))
    };
    commands.iter().filter(move |command| match configured {
        _ if may_skip_tests(command) => false,
        [] => command.tags.contains(&CommandTag::Checks),
        checks => checks.iter().any(|check| is_configured(command, check)),
    })
}

/// A script's options are unknown, so it never has the dry-run tag. If it is given one of these
/// flags, its success still does not show that the tests pass.
fn may_skip_tests(command: &Command) -> bool {
    let is_flag =
        |argument: &String| ["--help", "--dry-run", "--dryrun"].contains(&argument.as_str());
    command.tags.contains(&CommandTag::DryRun) || command.arguments.iter().any(is_flag)
}

/// Returns the argument that distinguishes `cargo test` from `cargo build`, or `sh check.sh` from
/// another script. A test runner has none, because running some of the tests also counts as the
/// check.
fn verb(command: &Command) -> Option<&str> {
    let mut arguments = command.arguments.iter().map(|argument| argument.trim_start_matches("./"));
    let first =
        arguments.find(|&argument| argument != "run").filter(|first| !first.starts_with('-'));
    first.filter(|_| !shell::is_test_runner(&command.program))
}

/// Tags the call, and those of its commands that run the check.
pub(super) fn recognize(call: &mut CallFacts, configured: Option<&str>, paths: &PathResolver) {
    if call.effects.commands.is_empty() || call.tags.contains(&CallTag::Background) {
        return;
    }
    let mut configured = configured.map_or_else(Vec::new, |check| {
        shell::analyze(check, &paths.working_dir(None), paths).effects.commands
    });
    let is_known = |command: &Command| command.tags.contains(&CommandTag::Checks);
    if configured.iter().any(is_known) {
        configured.retain(is_known);
    } else {
        configured.drain(..configured.len().saturating_sub(1));
    }
    let found: Vec<_> = check_commands(&call.effects.commands, &configured).cloned().collect();
    for command in call.effects.commands.iter_mut().filter(|command| found.contains(command)) {
        command.tags.insert(CommandTag::Checks);
        call.tags.insert(CallTag::Checks);
    }
}

/// Returns the check that a call ran, unless its result cannot be determined.
pub(super) fn from_result(call: &CallFacts, result: &ToolResult) -> Option<Check> {
    let exited_with_zero = match result.outcome {
        Outcome::Succeeded => true,
        Outcome::Failed => false,
        Outcome::Denied | Outcome::Interrupted => return None,
    };
    // A command that is repeated in another context counts once.
    let mut seen = HashSet::new();
    let mut commands = Vec::from_iter(&call.effects.commands);
    commands.retain(|command| seen.insert((&command.program, &command.arguments)));
    let summary = Summary::parse(&result.output);
    // After a pipe or a semicolon, the exit code belongs to another program.
    let is_last = commands.last().is_some_and(|last| last.tags.contains(&CommandTag::Checks));
    let passed = match summary.passed {
        reported if result.has(ResultTag::UnknownOutcome) => reported?,
        Some(passed)
            if !is_last
                || commands
                    .iter()
                    .filter(|command| command.tags.contains(&CommandTag::Checks))
                    .count()
                    > 1 =>
        {
            passed && (exited_with_zero || !is_last)
        }
        None if !is_last && (exited_with_zero || result.fingerprint.is_none()) => return None,
        _ => exited_with_zero,
    };
    let names_tests =
        |command: &&Command| command.program == "cd" || command.tags.contains(&CommandTag::Checks);
    let words = commands
        .into_iter()
        .filter(names_tests)
        .flat_map(|command| std::iter::once(&command.program).chain(&command.arguments));
    let identity: Vec<_> =
        words.filter(|word| !word.starts_with('-')).map(String::as_str).collect();
    let mut check = Check {
        command: call.summary.clone(),
        passed,
        output: result.output.clone(),
        identity: Some(Fingerprint::of(identity.join("\0"))),
        ..Check::default()
    };
    let has_total = summary.has_total();
    summary.add_details(&mut check);
    if !passed && !has_total && result.has(ResultTag::Truncated) {
        // The failures in the remaining part are not all of them.
        check.failures = None;
    }
    Some(check)
}

/// Returns whether an output includes a test runner's summary.
pub(super) fn reports_tests(output: &str) -> bool {
    Summary::parse(output).passed.is_some()
}

/// Adds the facts to a check that was reported as its own event.
pub(super) fn add_facts(check: &mut Check) {
    check.identity.get_or_insert_with(|| Fingerprint::of(&check.command));
    if check.fingerprint.is_none() {
        let summary = Summary::parse(&check.output);
        check.passed &= !(check.command.contains(['|', ';']) && summary.passed == Some(false));
        summary.add_details(check);
    }
}

#[cfg(test)]
mod tests;
