//! The effects of Git's subcommands.

use super::editors::apply_diff;
use super::files::{Transfer, copy};
use super::git_discards::{discard, record_discards, tracked_files};
use super::git_push::{push, record_history};
use crate::event::{Access, CallTag, FileTag, GitDetails};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

/// These subcommands do not change the working tree.
const HARMLESS: &str = "add annotate blame cat-file check-ignore cherry count-objects describe diff diff-tree for-each-ref fsck \
    help init log ls-remote ls-tree merge-base name-rev notes range-diff remote rev-list shortlog show show-branch show-ref \
    status symbolic-ref tag verify-commit version whatchanged";

pub(super) fn git(invocation: &mut Invocation) {
    let global = invocation.leading_options("-C -c --git-dir --work-tree --namespace");
    let directories = global.values("-C --work-tree");
    let directory = directories
        .into_iter()
        .reduce(|outer, inner| if inner.is_absolute() { inner } else { outer.join(&inner) });
    if !global.operands.is_empty() {
        invocation.in_dir(directory.as_ref(), |invocation| {
            subcommand(invocation, &global.operand(0), global.operands_from(1))
        });
    }
    // The command may then work on another repository than the one around its directory.
    if global.has("--git-dir --work-tree") {
        invocation.git = GitDetails::default();
    }
}

fn subcommand(invocation: &mut Invocation, name: &str, arguments: &[Word]) {
    let options = Options::parse(
        arguments,
        "-b -B -c -C -m -o -s --source --repo --push-option -e --exclude",
    );
    let first = options.operand(0);
    record_history(invocation, name, &options);
    match name {
        "worktree" if first == "add" => add_worktree(invocation, &options),
        "rev-parse" if options.has("--show-toplevel") => {
            invocation.shell.paths.workspace().into_iter().for_each(|root| invocation.print(root))
        }
        "ls-files" if !options.operands.is_empty() && !options.has("-o --others -m -d") => {
            let mut as_pattern = |spec: &Word| match spec.known() {
                Some(text) if text.contains('*') => Word::unquoted(&text.replacen('*', "**/*", 1)),
                Some(_) if invocation.is_dir(spec) => spec.join(&Word::unquoted("**/*")),
                _ => spec.clone(),
            };
            let patterns = options.operands.iter().map(&mut as_pattern).collect();
            invocation.stdout = Stream::Names(patterns);
        }
        "grep" => invocation.tag_call(CallTag::Searches),
        "show" | "cat-file" => invocation.read(
            &options
                .operands
                .iter()
                .filter_map(|object| Some(Word::literal(object.known()?.split_once(':')?.1)))
                .collect::<Vec<_>>(),
        ),
        "config"
            if options.has("--global --system")
                && (options.operands.len() > 1 || options.has("--unset"))
                && first != "get" =>
        {
            invocation.write([&Word::unquoted(if options.has("--system") {
                "/etc/gitconfig"
            } else {
                "~/.gitconfig"
            })]);
        }
        "config" | "rev-parse" | "ls-files" => {}
        "push" => push(invocation, &options),
        "fetch" => invocation.connect(None, false),
        "clone" => {
            invocation.connect(options.operands.first(), false);
            invocation.record_access(
                Access::Write,
                options
                    .operands
                    .last()
                    .filter(|_| options.operands.len() > 1 && !options.has("--depth --branch")),
                &[FileTag::Metadata],
            );
            invocation.record_opaque();
        }
        "rm" if options.has("--cached") || invocation.is_dry_run() => {}
        "rm" => invocation.record_access(
            Access::Delete,
            &pathspecs(&options.operands),
            if options.has("-r") { &[FileTag::Tree] } else { &[] },
        ),
        "mv" => copy(invocation, &options, Transfer::Move),
        "apply" if options.has("--check --stat --numstat --cached") => {}
        "apply" => apply_diff(invocation, options.operands.first(), 1),
        "checkout" => checkout(invocation, &options),
        "restore" if options.has("-S --staged") && !options.has("-W --worktree") => {}
        "restore" => restore(invocation, options.value("-s --source").as_ref(), &options.operands),
        "branch" => record_discards(invocation, name, &options, arguments),
        "clean" if invocation.is_dry_run() => {}
        "stash" | "reflog" | "worktree"
            if list_contains("list show", &first)
                || (name == "reflog" && !list_contains("expire delete", &first)) => {}
        "reset" if !options.has("--hard --merge --keep") => {}
        _ if list_contains(HARMLESS, name) => {}
        _ => {
            record_discards(invocation, name, &options, arguments);
            // Even a commit runs hooks, which may format files.
            invocation.record_opaque();
        }
    }
}

/// Records the directory of a new worktree, unless something is already there.
fn add_worktree(invocation: &mut Invocation, options: &Options) {
    let directory = options.operands.get(1).filter(|word| word.is_exact());
    let path =
        directory.and_then(|word| invocation.effect_on(Access::Read, word)).map(|file| file.path);
    let new = path.filter(|path| invocation.shell.paths.exists(path) != Some(true));
    invocation.git.new_worktree = new.map(|path| path.resolved);
    invocation.record_opaque();
}

/// Without `--`, a file is distinguished from a branch by checking the disk or by guessing from the
/// name.
fn checkout(invocation: &mut Invocation, options: &Options) {
    let is_path = |invocation: &mut Invocation, word: &Word| {
        let text = word.text();
        let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| {
            end.starts_with(char::is_alphabetic) && !end.contains('/') && end != "x"
        });
        let exists = invocation
            .effect_on(Access::Read, word)
            .and_then(|file| invocation.shell.paths.exists(&file.path));
        exists == Some(true)
            || has_extension
            || text == "."
            || text.ends_with('/')
            || word.glob().is_some()
    };
    let revisions = match (options.separator, options.operands.first()) {
        (Some(revisions), _) => revisions,
        _ if options.has("-b -B --orphan --detach") => options.operands.len(),
        (None, Some(first)) => usize::from(!is_path(invocation, first)),
        (None, None) => 0,
    };
    match options.operands_from(revisions) {
        [] => {
            if options.has("-f --force") {
                // `-B` also resets a branch.
                discard(invocation, &[], (!options.has("-B")).then(tracked_files));
            }
            invocation.record_opaque();
        }
        paths if options.has("--ours --theirs") => invocation.rewrite(paths),
        paths => restore(invocation, options.operands.first().filter(|_| revisions > 0), paths),
    }
}

fn restore(invocation: &mut Invocation, revision: Option<&Word>, paths: &[Word]) {
    discard(invocation, paths, Some(tracked_files()));
    let is_from_head = revision.is_none_or(|revision| list_contains("HEAD @", &revision.text()));
    for path in pathspecs(paths) {
        let tags = [
            Some(FileTag::Exists),
            is_from_head.then_some(FileTag::Reverts),
            invocation.is_dir(&path).then_some(FileTag::Tree),
        ];
        invocation.record_access(
            Access::Write,
            [&path],
            &tags.into_iter().flatten().collect::<Vec<_>>(),
        );
    }
}

/// Git expands wildcards itself, even if they are quoted.
fn pathspecs(paths: &[Word]) -> Vec<Word> {
    paths
        .iter()
        .map(|path| {
            path.known()
                .filter(|text| text.contains('*'))
                .map_or_else(|| path.clone(), |text| Word::unquoted(&text))
        })
        .collect()
}
