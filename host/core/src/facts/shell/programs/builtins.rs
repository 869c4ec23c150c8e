//! Shell builtins, and programs that only print.

use super::family::Family;
use crate::event::{Access, CallTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::limits::MAX_SCRIPT_BYTES;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Family = &[
    (": true false set shopt umask ulimit hash alias unalias disown", |invocation| {
        invocation.print("")
    }),
    (
        "arch cal clear date df expr free getconf getent groups help history hostname id ifconfig jobs kill killall \
         ldd locale lsb_release lscpu lsof man netstat nproc pkill printenv ps seq ss sync top tput tr tty uname uptime w \
         whereis who whoami yes bc factor",
        |_| {},
    ),
    ("test [ which type pgrep pidof", |invocation| invocation.tag_call(CallTag::Searches)),
    ("sleep wait", |invocation| invocation.tag_call(CallTag::Waits)),
    ("echo", echo),
    ("printf", printf),
    ("cd pushd", change_dir),
    ("popd", |invocation| {
        invocation.shell.scope.cwd = invocation.shell.scope.previous_dirs.pop().flatten()
    }),
    ("pwd", |invocation| print_path(invocation, &Word::literal("."), |path| path)),
    ("realpath readlink", |invocation| {
        if let [path] = &invocation.options("").operands[..] {
            print_path(invocation, path, |path| path);
        }
    }),
    ("dirname", |invocation| {
        if let [path] = invocation.arguments {
            print_path(invocation, path, |path| {
                path.rsplit_once('/').map_or(".", |(directory, _)| directory)
            });
        }
    }),
    ("basename", |invocation| {
        if let [path] = invocation.arguments {
            invocation.stdout = Stream::Names([path.file_name()].into());
        }
    }),
    ("mktemp", |invocation| invocation.print("/tmp/tmp.XXXXXXXXXX")),
    ("read mapfile readarray", read),
    ("unset getopts", |invocation| {
        for name in invocation.options("").operands.iter().map(Word::text) {
            invocation.shell.set(&name, None);
            invocation.shell.scope.assignments.record(&name, &format!("{name} unset"));
        }
    }),
    ("shift", |invocation| invocation.shell.set_arguments(None)),
    ("eval", |invocation| evaluate(invocation, invocation.arguments)),
    ("trap", |invocation| {
        evaluate(
            invocation,
            invocation
                .arguments
                .get(..1)
                .filter(|_| invocation.arguments.len() > 1)
                .unwrap_or_default(),
        )
    }),
    ("source .", source),
];

fn echo(invocation: &mut Invocation) {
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
fn printf(invocation: &mut Invocation) {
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

fn change_dir(invocation: &mut Invocation) {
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
fn read(invocation: &mut Invocation) {
    let names = invocation.options("-d -n -N -p -t -u").operands;
    let lines =
        matches!(invocation.stdin, Stream::Names(_)).then(|| invocation.stdin.words("").into());
    let input = invocation.shell.context.input.clone().unwrap_or_else(|| "standard input".into());
    for name in names.iter().map(Word::text) {
        invocation.shell.set(&name, lines.clone().filter(|_| names.len() == 1));
        invocation.shell.scope.assignments.record(&name, &format!("{name} read from {input}"));
    }
}

fn evaluate(invocation: &mut Invocation, words: &[Word]) {
    // An unknown part keeps its source text, so it is unknown again after parsing.
    let script = words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    if words.iter().any(|word| word.known().is_none()) {
        invocation.record_opaque();
        invocation.shell.record_switch(&format!("eval {script}"));
    }
    invocation.stdout = invocation.shell.script(&script, invocation.stdin);
}

fn source(invocation: &mut Invocation) {
    let Some(file) = invocation.arguments.first() else { return };
    invocation.read([file]);
    match invocation.written_content(file) {
        Some(script) => invocation.stdout = invocation.shell.script(&script, invocation.stdin),
        None => invocation.record_opaque(),
    }
}
