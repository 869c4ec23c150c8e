//! What the git subcommands that discard work would discard.

use crate::event::{Access, CommandTag, Discarded};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

/// Records what a subcommand other than `checkout` and `restore` discards, if anything.
pub(super) fn record_discards(
    invocation: &mut Invocation,
    name: &str,
    options: &Options,
    arguments: &[Word],
) {
    let (first, is_forced) = (options.operand(0), options.has("-f --force"));
    let what = match name {
        "clean" => return clean(invocation, options, arguments),
        "reset" if options.has("--hard") => reset(options),
        "branch" if options.has("-D") || (options.has("-d --delete") && is_forced) => {
            deleted_branches(options)
        }
        "switch" if is_forced || options.has("--discard-changes") => {
            (!options.has("-C --force-create")).then(tracked_files)
        }
        "filter-branch" | "filter-repo" | "reflog" | "prune" => None,
        "stash" if list_contains("drop clear", &first) => None,
        "worktree" if first == "remove" && is_forced => {
            let removed =
                options.operands.get(1).and_then(|word| invocation.effect_on(Access::Read, word));
            invocation.git.removed_worktree = removed.map(|file| file.path);
            None
        }
        "submodule" if first == "deinit" && is_forced => None,
        "update-ref" if options.has("-d") => None,
        _ => return,
    };
    discard(invocation, &[], what);
}

/// Records that a command discards work under `paths`. `what` is `None` if checkpoints cannot hold it.
pub(super) fn discard(invocation: &mut Invocation, paths: &[Word], what: Option<Discarded>) {
    invocation.tag(CommandTag::DiscardsWork);
    // A pattern could match anything in the directory that it starts in.
    let scope = |path: &Word| {
        let resolved = invocation.effect_on(Access::Read, path)?.path.resolved;
        let fixed = resolved.split('/').take_while(|name| !name.contains(['*', '?', '[']));
        (!path.text().starts_with(':')).then(|| fixed.collect::<Vec<_>>().join("/"))
    };
    let scopes: Option<Vec<_>> =
        [&[Word::literal(".")], paths].concat().iter().map(scope).collect();
    invocation.git.discarded = what.zip(scopes).map(|(what, mut paths)| Discarded {
        directory: paths.remove(0),
        paths,
        ..what
    });
}

pub(super) fn tracked_files() -> Discarded {
    Discarded { tracked_files: true, ..Discarded::default() }
}

fn clean(invocation: &mut Invocation, options: &Options, arguments: &[Word]) {
    let forces = |text: String| match text.strip_prefix('-') {
        Some("-force") => 1,
        Some(letters) if !letters.starts_with('-') => letters.matches('f').count(),
        _ => 0,
    };
    let what = Some(Discarded {
        untracked_files: !options.has("-X"),
        ignored_files: options.has("-x -X -e --exclude"),
        nested_repositories: arguments.iter().map(Word::text).map(forces).sum::<usize>() > 1,
        ..Discarded::default()
    });
    let here = [Word::literal(".")];
    discard(invocation, if options.operands.is_empty() { &here } else { &options.operands }, what);
}

fn reset(options: &Options) -> Option<Discarded> {
    let revision = options.operands.first().map_or(Some("HEAD".to_owned()), Word::known)?;
    if list_contains("HEAD @", &revision) {
        return Some(tracked_files());
    }
    Some(Discarded {
        branches: vec!["HEAD".to_owned()],
        new_head: Some(revision),
        ..tracked_files()
    })
}

fn deleted_branches(options: &Options) -> Option<Discarded> {
    let branches: Vec<_> = options.operands.iter().map(Word::known).collect::<Option<_>>()?;
    (!branches.is_empty() && !options.has("-r --remotes"))
        .then(|| Discarded { branches, ..Discarded::default() })
}
