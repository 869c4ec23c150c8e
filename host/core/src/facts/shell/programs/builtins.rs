//! Shell builtins, and programs that only print.

use super::scripts;
use crate::event::Access;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::Data;
use crate::facts::shell::limits::MAX_SCRIPT_BYTES;
use crate::facts::shell::source::Source;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

pub(super) fn silent(invocation: &mut Invocation) {
    invocation.print("")
}

pub(super) fn popd(invocation: &mut Invocation) {
    invocation.shell.scope.cwd = invocation.shell.scope.previous_dirs.pop().flatten()
}

pub(super) fn realpath(invocation: &mut Invocation) {
    match &invocation.parse().operands[..] {
        [] => print_path(invocation, &Word::literal("."), |path| path),
        [path] => print_path(invocation, path, |path| path),
        _ => {}
    }
}

pub(super) fn dirname(invocation: &mut Invocation) {
    if let [path] = &invocation.parse().operands[..] {
        print_path(invocation, path, |path| {
            path.rsplit_once('/').map_or(".", |(directory, _)| directory)
        });
    }
}

pub(super) fn basename(invocation: &mut Invocation) {
    if let [path] = invocation.arguments {
        invocation.stdout = Stream::Names([path.file_name()].into());
    }
}

pub(super) fn mktemp(invocation: &mut Invocation) {
    invocation.print("/tmp/tmp.XXXXXXXXXX")
}

pub(super) fn unset(invocation: &mut Invocation) {
    for name in invocation.parse().operands.iter().map(Word::text) {
        invocation.shell.set(&name, None);
        invocation.shell.scope.assignments.record(&name, &format!("{name} unset"));
    }
}

pub(super) fn shift(invocation: &mut Invocation) {
    let arguments = invocation.shell.scope.variables.get("@").cloned();
    // In a script, a loop over the arguments is rarely certain, but its first `shift` usually is.
    let is_certain = invocation.shell.is_followed_script && invocation.arguments.is_empty();
    let rest =
        arguments.as_ref().filter(|_| is_certain).map(|all| all.get(1..).unwrap_or_default());
    invocation.shell.set_arguments(rest)
}

pub(super) fn printenv(invocation: &mut Invocation) {
    let names = invocation.parse().operands;
    if names.is_empty() {
        invocation.print_data(Data::Environment);
    }
    for name in names {
        let sources = invocation.shell.sources_of_variable(&name.text());
        invocation.printed.extend(sources);
    }
}

pub(super) fn eval(invocation: &mut Invocation) {
    evaluate(invocation, invocation.arguments)
}

pub(super) fn trap(invocation: &mut Invocation) {
    if let [action, _, ..] = invocation.arguments {
        evaluate(invocation, std::slice::from_ref(action))
    }
}

pub(super) fn echo(invocation: &mut Invocation) {
    invocation.print_arguments();
    let is_flag = |word: &&Word| {
        word.text().strip_prefix('-').is_some_and(|flags| {
            !flags.is_empty() && flags.chars().all(|flag| "neE".contains(flag))
        })
    };
    let flags: String = invocation.arguments.iter().take_while(is_flag).map(Word::text).collect();
    let words: Vec<_> = invocation.arguments.iter().skip_while(is_flag).cloned().collect();
    if words.iter().any(|word| word.known().is_none())
        || words.iter().any(|word| word.glob().is_some())
    {
        return invocation.stdout = Stream::Names(words.into());
    }
    let text = words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    let text = if flags.contains('e') { unescape(&text) } else { text };
    invocation.print(if flags.contains('n') { text } else { text + "\n" });
}

/// Only the `%s` conversion is supported.
pub(super) fn printf(invocation: &mut Invocation) {
    invocation.print_arguments();
    let Some(words) = invocation.arguments.iter().map(Word::known).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let Some((format, values)) = words
        .split_first()
        .filter(|(format, _)| !format.replace("%s", "").contains('%') && !format.starts_with('-'))
    else {
        return;
    };
    if format.len().saturating_mul(values.len()) > MAX_SCRIPT_BYTES {
        invocation.shell.report_limit();
        return;
    }
    let (format, mut values, mut text) =
        (unescape(format), values.iter().peekable(), String::new());
    loop {
        for (index, piece) in format.split("%s").enumerate() {
            text.extend(
                values.next_if(|_| index > 0).map(String::as_str).into_iter().chain([piece]),
            );
        }
        if values.peek().is_none() || !format.contains("%s") {
            return invocation.print(text);
        }
    }
}

fn unescape(text: &str) -> String {
    let pieces: Vec<_> =
        text.split("\\\\").map(|piece| piece.replace("\\n", "\n").replace("\\t", "\t")).collect();
    pieces.join("\\")
}

pub(super) fn change_dir(invocation: &mut Invocation) {
    let target = invocation.options("").operands.pop().unwrap_or_else(|| Word::unquoted("~"));
    let directory = if target.text() == "-" {
        invocation.shell.scope.previous_dirs.pop().flatten()
    } else {
        invocation.resolve_path(&target)
    };
    invocation.shell.record_directory_change(&target);
    // If `cd` fails, the rest of the command runs in the same directory as before.
    let could_be_new = !invocation.shell.effects.opaque.is_empty()
        || invocation.shell.effects.files.iter().any(|file| file.access == Access::Write);
    let is_missing = |directory: &String| {
        invocation.shell.paths.is_dir(&invocation.shell.paths.locate("", directory)) == Some(false)
    };
    if could_be_new || !target.is_exact() || !directory.as_ref().is_some_and(is_missing) {
        let previous = std::mem::replace(
            &mut invocation.shell.scope.cwd,
            directory.filter(|directory| directory.len() < 4096),
        );
        invocation.shell.scope.previous_dirs.push(previous);
    } else {
        // Another process could create the directory before the command runs.
        invocation.shell.record_switch(&format!("cd {}", directory.unwrap_or_default()));
    }
    invocation.print("");
}

fn print_path(invocation: &mut Invocation, path: &Word, part: fn(&str) -> &str) {
    if let Some(resolved) = invocation
        .resolve_path(path)
        .filter(|path_text| path.is_exact() && path_text.starts_with('/'))
    {
        invocation.print(part(&resolved));
    }
}

/// In `find … | while read file`, the variable represents all the lines at once.
pub(super) fn read(invocation: &mut Invocation) {
    let names = invocation.options("-d -n -N -p -t -u").operands;
    let lines =
        matches!(invocation.stdin, Stream::Names(_)).then(|| invocation.stdin.words("").into());
    let input = invocation.shell.context.input.clone().unwrap_or_else(|| "standard input".into());
    for name in names.iter().map(Word::text) {
        invocation.shell.set(&name, lines.clone().filter(|_| names.len() == 1));
        invocation.shell.scope.assignments.record(&name, &format!("{name} read from {input}"));
        invocation.shell.scope.sources.insert(name, invocation.shell.flow.input.clone());
    }
}

fn evaluate(invocation: &mut Invocation, words: &[Word]) {
    // An unknown part keeps its source text, so it is unknown again after parsing.
    let script = words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    scripts::tag_download_in_text(invocation, &script);
    if words.iter().any(|word| word.known().is_none()) {
        invocation.record_opaque();
        invocation.shell.record_switch(&format!("eval {script}"));
    }
    invocation.stdout = invocation.shell.script(&script, invocation.stdin);
}

pub(super) fn source(invocation: &mut Invocation) {
    let Some(file) = invocation.arguments.first() else { return };
    invocation.read([file]);
    scripts::tag_download_in_file(invocation, Some(file));
    // The content goes into the environment, and is not printed.
    let loaded = std::mem::take(&mut invocation.files_read);
    let is_settings = |source: &Source| matches!(source, Source::File(path) if path.contains("env") && !path.ends_with("activate"));
    invocation.shell.flow.has_loaded_settings |= loaded.iter().any(is_settings);
    if let Some(script) = invocation.written_content(file) {
        return invocation.stdout = invocation.shell.script(&script, invocation.stdin);
    }
    if file.text().ends_with("sh") {
        scripts::follow_file(invocation, file, invocation.arguments.get(1..).unwrap_or_default());
    }
    // The data that it receives through `<(…)` is not shown either.
    invocation.is_filter = true;
    invocation.hidden.push(Data::Values);
    invocation.record_opaque()
}
