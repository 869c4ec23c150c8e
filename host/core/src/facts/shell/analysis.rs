//! The entry point of the analysis, which connects the shell to the table of programs.

use std::collections::{BTreeSet, HashSet};

use super::execute::execute;
use super::names::list_contains;
use super::state::Shell;
use super::stream::Stream;
use crate::event::{CallTag, Command, Effects};
use crate::facts::paths::PathResolver;
use crate::text::digest;

const IDLE_PROGRAMS: &str = ": clear date echo false printf pwd sleep true whoami";

/// The effects of a script, and the tags that apply to the call that runs it.
pub(in crate::facts) struct Analysis {
    pub(in crate::facts) effects: Effects,
    pub(in crate::facts) tags: BTreeSet<CallTag>,
    #[cfg(test)]
    pub(super) matched_rules: Vec<&'static super::knowledge::Rule>,
}

/// Analyzes a script that starts in the directory `cwd`.
pub(in crate::facts) fn analyze(script: &str, cwd: &str, paths: &PathResolver) -> Analysis {
    let mut shell = Shell::new(paths, cwd, execute);
    shell.context.call_digest = digest(script);
    shell.script(script, &Stream::Unknown);
    shell.finish_flow();
    if shell.is_exhausted() {
        shell.report_limit();
    }
    remove_repeats(&mut shell.effects.commands);
    shell.tags.extend(is_idle(&shell.effects).then_some(CallTag::Idle));
    Analysis {
        effects: shell.effects,
        tags: shell.tags,
        #[cfg(test)]
        matched_rules: shell.matched_rules,
    }
}

/// Returns whether a script changes nothing, and prints only what its author already knew.
fn is_idle(effects: &Effects) -> bool {
    let is_fixed = |argument: &String| !argument.contains(['$', '`', '*']);
    let does_nothing = |command: &Command| {
        list_contains(IDLE_PROGRAMS, &command.program) && command.arguments.iter().all(is_fixed)
    };
    effects.files.is_empty()
        && effects.opaque.is_empty()
        && effects.commands.iter().all(does_nothing)
}

fn remove_repeats(commands: &mut Vec<Command>) {
    if commands.len() > 1 {
        let mut seen = HashSet::new();
        let is_first: Vec<_> = commands.iter().map(|command| seen.insert(command)).collect();
        let mut is_first = is_first.into_iter();
        commands.retain(|_| is_first.next() == Some(true));
    }
}
