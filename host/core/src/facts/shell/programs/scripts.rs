//! Follows a script in the workspace to the commands that it runs.
//!
//! The script stays opaque, and what cannot be determined in it adds nothing. Otherwise every
//! project's build script would need an approval.

use crate::event::{Access, CommandTag, FileEffect, Zone};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::limits::MAX_FOLLOWED_SCRIPTS;
use crate::facts::shell::source::Source;
use crate::facts::shell::state::Shell;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

/// Follows a program that is named by its path. Returns `false` unless it is a shell script.
pub(super) fn follow_executable(invocation: &mut Invocation, path: &Word) -> bool {
    if path.text().ends_with("sh") {
        tag_download_in_file(invocation, Some(path));
    }
    let is_shell_script =
        |text: &str| match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
            Some(line) => line.split_whitespace().any(|word| word.ends_with("sh")),
            None => path.text().ends_with("sh"),
        };
    let is_followed = invocation.content(path).is_some_and(|text| is_shell_script(&text));
    if is_followed {
        follow_file(invocation, path, invocation.arguments);
    }
    is_followed
}

pub(super) fn follow_file(invocation: &mut Invocation, path: &Word, arguments: &[Word]) {
    let Some((text, name)) = invocation.content(path).zip(invocation.resolve_path(path)) else {
        return;
    };
    // Scripts parse their options in loops, whose result the analysis does not know.
    let handles_dry_run =
        ["--dry-run)", "--dry-run|", "\"--dry-run\""].iter().any(|test| text.contains(test));
    if handles_dry_run && arguments.iter().any(|word| word.text() == "--dry-run") {
        return;
    }
    follow(invocation, |shell| {
        shell.set_arguments(Some(arguments));
        for variable in ["0", "BASH_SOURCE"] {
            shell.set(variable, Some([Word::literal(&name)].into()));
        }
        shell.script(&text, &Stream::Unknown);
    });
}

/// Analyzes scripts in a shell with its own limits, and adds what they are known to do to the call.
pub(super) fn follow(invocation: &mut Invocation, work: impl FnOnce(&mut Shell)) {
    if invocation.shell.followed_scripts >= MAX_FOLLOWED_SCRIPTS || invocation.is_dry_run() {
        return;
    }
    invocation.shell.followed_scripts += 1;
    let mut inner = invocation.shell.child(invocation.shell.paths, "");
    inner.scope = invocation.shell.scope.clone();
    inner.is_followed_script = true;
    work(&mut inner);

    let effects = invocation.adopt(inner, CommandTag::Scripted, |_| true);
    invocation.shell.effects.connections.extend(effects.connections);
    for file in effects.files.into_iter().filter(is_worth_reporting) {
        if invocation.shell.has_room_for_files() {
            invocation.shell.add_file(FileEffect { is_from_script: true, ..file });
        }
    }
}

/// A scan reports what a script writes in the workspace, and a checkpoint holds what was there.
fn is_worth_reporting(file: &FileEffect) -> bool {
    let is_cache = ["/.cache/", "/Caches/"].iter().any(|name| file.path.resolved.contains(name));
    match file.access {
        Access::Read => true,
        Access::Write => !is_cache && matches!(file.path.zone, Zone::Outside | Zone::Guard),
        Access::Delete => !is_cache,
    }
}

/// Tags a program that runs `file`, or else its standard input, if that was downloaded or decoded.
pub(super) fn tag_download_in_file(invocation: &mut Invocation, file: Option<&Word>) {
    let is_download = match file.filter(|file| !file.text().starts_with("/dev/")) {
        Some(file) => {
            invocation.script = invocation.resolve_path(file);
            invocation.stored_sources(file).contains(&Source::Download)
        }
        None => invocation.input_sources().contains(&Source::Download),
    };
    invocation.tag_if(is_download, CommandTag::RunsDownload);
}

/// Tags a program that runs `script`, if that is an expansion of downloaded or decoded text.
pub(super) fn tag_download_in_text(invocation: &mut Invocation, script: &str) {
    let is_download = invocation.shell.flow.words.contains(&Source::Download);
    invocation.tag_if(is_download && script.starts_with(['$', '`']), CommandTag::RunsDownload);
}
