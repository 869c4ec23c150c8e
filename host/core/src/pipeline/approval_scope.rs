//! Determines what an answer to a question applies to, and for how long.

use std::collections::BTreeSet;

use crate::event::{
    Access, Action, CallFacts, CallTag, Command, CommandTag, Event, Finding, Fingerprint,
};
use crate::text::one_line;

const MAX_CONTEXT_CHARS: usize = 600;
/// A command with one of these tags can destroy something new each time that it runs.
const DESTRUCTIVE: [CommandTag; 9] = [
    CommandTag::AffectsAll,
    CommandTag::ChangesInfrastructure,
    CommandTag::Deletes,
    CommandTag::DiscardsWork,
    CommandTag::ErasesDisk,
    CommandTag::ForcePushes,
    CommandTag::Publishes,
    CommandTag::Spends,
    CommandTag::WipesData,
];

/// Narrows a question about a tool call to what the user will be shown.
///
/// A finding without a target is about the whole call. A finding whose target starts with the name
/// of a program is about the commands that run it. Both get the context of those commands, because
/// the same command can reach another system from another directory or with other variables.
#[doc(hidden)]
pub fn with_scope(mut finding: Finding, event: &Event) -> Finding {
    if let Some(call) = event.call().filter(|_| finding.action == Action::Ask) {
        let commands = commands_named(finding.target.as_deref(), call);
        finding.context = shared_context(&commands);
        finding.once =
            commands.into_iter().any(is_destructive) || deletes(finding.target.as_deref(), call);
        finding.target.get_or_insert_with(|| format!("call {}", call.fingerprint));
    }
    finding
}

fn is_destructive(command: &Command) -> bool {
    let has = |tag| command.tags.contains(&tag);
    DESTRUCTIVE.into_iter().any(has) && (!has(CommandTag::Deploys) || has(CommandTag::Deletes))
}

fn deletes(target: Option<&str>, call: &CallFacts) -> bool {
    let Some(target) = target else {
        let mut opaque = call.effects.opaque.iter();
        return call.tags.contains(&CallTag::Mcp)
            || opaque.any(|effect| effect.access == Some(Access::Delete));
    };
    call.effects
        .files
        .iter()
        .any(|file| file.access == Access::Delete && file.path.short() == target)
}

fn commands_named<'a>(target: Option<&str>, call: &'a CallFacts) -> Vec<&'a Command> {
    let commands = call.effects.commands.iter();
    let Some(target) = target else { return commands.collect() };
    let runs_program = |command: &&Command| {
        let rest = target.strip_prefix(&command.program);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let (exact, others): (Vec<_>, _) =
        commands.filter(runs_program).partition(|command| command.line() == target);
    if exact.is_empty() { others } else { exact }
}

fn shared_context(commands: &[&Command]) -> Option<String> {
    let contexts: BTreeSet<_> = commands.iter().map(|command| command.context.as_deref()).collect();
    contexts.iter().flatten().next()?;
    let phrases = contexts.iter().map(|context| context.unwrap_or("in the workspace root"));
    let whole = phrases.collect::<Vec<_>>().join("; ");
    let shown = one_line(&whole, MAX_CONTEXT_CHARS);
    Some(if shown == whole { shown } else { format!("{shown} {}", Fingerprint::of(whole)) })
}
