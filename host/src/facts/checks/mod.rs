//! Which calls run the check, and what came of each run.

mod output;
mod rounds;

pub(super) use rounds::Rounds;

use super::{Scene, shell};
use crate::event::{
    CallFacts, CallTag, Check, Command, CommandTag, Fingerprint, Outcome, ToolResult,
};
use output::Reading;

/// The commands of a call that run the check: the configured one, else any test or build.
fn among<'a>(
    commands: &'a [Command],
    configured: &'a [Command],
) -> impl Iterator<Item = &'a Command> {
    let is_configured = |command: &Command, check: &Command| {
        command.program == check.program
            && verb(check).is_none_or(|wanted| verb(command) == Some(wanted))
    };
    commands.iter().filter(move |command| match configured {
        _ if command.tags.contains(&CommandTag::DryRun) => false,
        [] => command.tags.contains(&CommandTag::Checks),
        checks => checks.iter().any(|check| is_configured(command, check)),
    })
}

/// What tells `cargo test` from `cargo build`, and `sh check.sh` from another script. What a test
/// runner is pointed at is none: a part of the tests is the check too.
fn verb(command: &Command) -> Option<&str> {
    let mut arguments = command.arguments.iter().map(|argument| argument.trim_start_matches("./"));
    let first =
        arguments.find(|&argument| argument != "run").filter(|first| !first.starts_with('-'));
    first.filter(|_| !shell::is_test_runner(&command.program))
}

/// Tags the call, and those of its commands that run the check.
pub(super) fn recognise(call: &mut CallFacts, configured: Option<&str>, scene: &Scene) {
    if call.effects.commands.is_empty() || call.tags.contains(&CallTag::Background) {
        return;
    }
    let mut configured = configured.map_or_else(Vec::new, |check| {
        shell::analyse(check, &scene.folder(None), scene).effects.commands
    });
    let is_known = |command: &Command| command.tags.contains(&CommandTag::Checks);
    if configured.iter().any(is_known) {
        configured.retain(is_known);
    } else {
        configured.drain(..configured.len().saturating_sub(1));
    }
    let found: Vec<_> = among(&call.effects.commands, &configured).cloned().collect();
    for command in call.effects.commands.iter_mut().filter(|command| found.contains(command)) {
        command.tags.insert(CommandTag::Checks);
        call.tags.insert(CallTag::Checks);
    }
}

/// The run of the check that a call was, unless nothing shows how it went.
pub(super) fn of_result(result: &ToolResult) -> Option<Check> {
    let call = result.call.as_ref().filter(|call| call.tags.contains(&CallTag::Checks))?;
    let exited_well = match result.outcome {
        Outcome::Succeeded => true,
        Outcome::Failed => false,
        Outcome::Denied | Outcome::Interrupted => return None,
    };
    let commands = &call.effects.commands;
    let reading = Reading::of(&result.output);
    // After a pipe or a semicolon, the exit code is another program's.
    let is_last = commands.last().is_some_and(|last| last.tags.contains(&CommandTag::Checks));
    let passed = match reading.passed {
        Some(passed)
            if !is_last
                || commands
                    .iter()
                    .filter(|command| command.tags.contains(&CommandTag::Checks))
                    .count()
                    > 1 =>
        {
            passed && (exited_well || !is_last)
        }
        None if !is_last && (exited_well || result.fingerprint.is_none()) => return None,
        _ => exited_well,
    };
    let names_tests =
        |command: &&Command| command.program == "cd" || command.tags.contains(&CommandTag::Checks);
    let words = commands
        .iter()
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
    reading.describe(&mut check);
    Some(check)
}

/// Fills in the facts of a run that was reported as such.
pub(super) fn complete(check: &mut Check) {
    check.identity.get_or_insert_with(|| Fingerprint::of(&check.command));
    if check.fingerprint.is_none() {
        let reading = Reading::of(&check.output);
        check.passed &= !(check.command.contains(['|', ';']) && reading.passed == Some(false));
        reading.describe(check);
    }
}

#[cfg(test)]
mod tests;
