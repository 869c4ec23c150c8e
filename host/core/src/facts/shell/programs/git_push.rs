//! What `git push` would send, and where.

use crate::event::{CommandTag, Connection, Discarded, Push, Staging};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

/// Each of these costs a query when the call also pushes.
const MAX_STAGINGS: usize = 16;

/// Records what a subcommand changes about a later push in the same call.
pub(super) fn record_history(invocation: &mut Invocation, name: &str, options: &Options) {
    match name {
        "checkout" | "switch" if options.separator.is_none() => {
            let branch = options.value("-b -B -c -C").or_else(|| options.operands.first().cloned());
            invocation.shell.context.checked_out = branch.map(|branch| branch.text());
        }
        "add" | "stage"
            if !options.has("-u --update")
                && invocation.shell.context.staged.len() < MAX_STAGINGS =>
        {
            let paths =
                options.operands.iter().filter_map(|path| invocation.resolve_path(path)).collect();
            let staging = Staging { paths, includes_ignored: options.has("-f --force") };
            invocation.shell.context.staged.push(staging);
        }
        "commit" => invocation.shell.context.has_committed = true,
        _ => {}
    }
}

pub(super) fn push(invocation: &mut Invocation, options: &Options) {
    let refs: Vec<_> = options.operands_from(1).iter().map(Word::text).collect();
    let deletes = options.has("-d --delete") || refs.iter().any(|name| name.starts_with(':'));
    let is_forced = deletes
        || options.has("-f --force --force-with-lease --mirror --prune")
        || refs.iter().any(|name| name.starts_with('+'));
    let is_version = |name: &String| {
        name.strip_prefix('v').is_some_and(|rest| {
            rest.contains('.') && rest.starts_with(|character: char| character.is_ascii_digit())
        })
    };
    let has_tags = options.has("--tags --follow-tags")
        || refs.iter().any(|name| name.contains("refs/tags/") || is_version(name));
    invocation.tag(CommandTag::Pushes);
    invocation.tag_if(is_forced, CommandTag::ForcePushes);
    invocation.tag_if(has_tags, CommandTag::Publishes);
    invocation.shell.effects.connections.push(Connection::to(None, true));

    let Some(directory) = invocation.resolve_path(&Word::literal(".")) else { return };
    let context = &invocation.shell.context;
    let current = context.checked_out.as_deref().unwrap_or("HEAD");
    let branch = |name: &str| match name {
        "HEAD" | "@" | "$(git branch --show-current)" | "$(git rev-parse --abbrev-ref HEAD)" => {
            current.to_owned()
        }
        name => name.trim_start_matches("refs/heads/").to_owned(),
    };
    let sides = |name: &String| {
        let name = name.trim_start_matches('+');
        let (source, destination) = name.split_once(':').unwrap_or((name, name));
        (branch(source), branch(destination))
    };
    let refs = if refs.is_empty() { vec!["HEAD".to_owned()] } else { refs };
    let (mut sources, mut branches): (Vec<_>, Vec<_>) = refs.iter().map(sides).unzip();
    sources.retain(|source| !source.is_empty() && !options.has("-d --delete"));
    if has_tags || options.has("--all --branches --mirror --prune") {
        branches.clear();
    }
    let remote = options.operands.first().map_or("origin".to_owned(), Word::text);
    if sources.is_empty() && !branches.is_empty() {
        let tracking =
            branches.iter().map(|name| format!("refs/remotes/{remote}/{name}")).collect();
        let directory = directory.clone();
        invocation.git.discarded =
            Some(Discarded { directory, branches: tracking, ..Discarded::default() });
    }
    let staged = context.has_committed.then(|| context.staged.clone());
    invocation.git.push = Some(Push { directory, remote, sources, branches, staged });
}
