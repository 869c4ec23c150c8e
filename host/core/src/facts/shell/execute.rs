//! Looks up a program, records its effects, and adds it to the list of commands.

use super::invocation::Invocation;
use super::state::Shell;
use super::stream::Stream;
use super::word::Word;
use super::{dry_run, programs};
use crate::event::{Command, CommandTag};

/// The size of all the arguments that a call lists, which bounds the work for policies.
const MAX_LISTED_BYTES: usize = 4 << 20;
/// Past that limit, each command lists only this much, which is enough for its subcommand.
const MIN_LISTED_BYTES: usize = 256;
/// What an argument costs in addition to its text.
const ARGUMENT_OVERHEAD: usize = 16;

/// Analyzes a program with its arguments, and returns what it prints.
pub(super) fn execute(shell: &mut Shell, words: &[Word], stdin: &Stream) -> Stream {
    let Some((path, arguments)) = words.split_first() else { return Stream::Unknown };
    shell.steps += 1;
    let program = path.file_name().text();
    let position = shell.effects.commands.len();
    let texts: Vec<_> = arguments.iter().map(Word::text).collect();
    let is_dry_run = dry_run::is_dry_run(&program, &texts);
    let context = shell.describe_context(path, arguments);
    let mut invocation = Invocation::new(shell, &program, arguments, stdin, context);
    invocation.tag_if(is_dry_run, CommandTag::DryRun);
    programs::analyze(&mut invocation, path);
    invocation.finish_flow();

    let Invocation { stdout, tags, context, git, script, .. } = invocation;
    let command =
        Command { program, arguments: limit_arguments(shell, texts), tags, context, git, script };
    shell.record_command(&command);
    shell.effects.commands.insert(position, command);
    stdout
}

/// Removes the arguments that exceed the call's limit, and records that it did.
fn limit_arguments(shell: &mut Shell, mut arguments: Vec<String>) -> Vec<String> {
    let remaining = MAX_LISTED_BYTES.saturating_sub(shell.listed_bytes).max(MIN_LISTED_BYTES);
    let (given, mut size) = (arguments.len(), 0);
    arguments.retain(|argument| {
        size += argument.len() + ARGUMENT_OVERHEAD;
        size <= remaining
    });
    shell.listed_bytes += size.min(remaining);
    if arguments.len() < given {
        shell.report_limit();
    }
    arguments
}
