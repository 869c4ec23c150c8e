//! The entry point of the analysis, which connects the shell to the table of programs.

use std::collections::{BTreeSet, HashSet};

use super::execute::execute;
use super::state::Shell;
use super::stream::Stream;
use crate::event::{CallTag, Command, Effects};
use crate::facts::paths::PathResolver;
use crate::text::digest;

/// The effects of a script, and the tags that apply to the call that runs it.
pub(in crate::facts) struct Analysis {
    pub(in crate::facts) effects: Effects,
    pub(in crate::facts) tags: BTreeSet<CallTag>,
}

/// Analyzes a script that starts in the directory `cwd`.
pub(in crate::facts) fn analyze(script: &str, cwd: &str, paths: &PathResolver) -> Analysis {
    let mut shell = Shell::new(paths, cwd, execute);
    shell.context.call_digest = digest(script);
    shell.script(script, &Stream::Unknown);
    if shell.is_exhausted() {
        shell.report_limit();
    }
    remove_repeats(&mut shell.effects.commands);
    Analysis { effects: shell.effects, tags: shell.tags }
}

fn remove_repeats(commands: &mut Vec<Command>) {
    if commands.len() > 1 {
        let mut seen = HashSet::new();
        let is_first: Vec<_> = commands.iter().map(|command| seen.insert(command)).collect();
        let mut is_first = is_first.into_iter();
        commands.retain(|_| is_first.next() == Some(true));
    }
}
