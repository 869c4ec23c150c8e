//! The shell's own commands, and programs that only print.

use super::Table;
use crate::event::{Access, CallTag};
use crate::facts::shell::Stream;
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    (": true false set shopt umask ulimit hash alias unalias disown", |run| run.print("")),
    (
        "arch cal clear date df expr free getconf getent groups help history hostname id ifconfig jobs kill killall \
         ldd locale lsb_release lscpu lsof man netstat nproc pkill printenv ps seq ss sync top tput tr tty uname uptime w \
         whereis who whoami yes bc factor",
        |_| {},
    ),
    ("test [ which type pgrep pidof", |run| run.mark(CallTag::Searches)),
    ("sleep wait", |run| run.mark(CallTag::Waits)),
    ("echo", echo),
    ("printf", printf),
    ("cd pushd", change_folder),
    ("popd", |run| run.shell.scope.cwd = run.shell.scope.previous_folders.pop().flatten()),
    ("pwd", |run| print_path(run, &Word::literal("."), |path| path)),
    ("realpath readlink", |run| {
        run.options("").operands.iter().take(1).for_each(|path| print_path(run, path, |path| path))
    }),
    ("dirname", |run| {
        run.arguments.iter().take(1).for_each(|path| {
            print_path(run, path, |path| path.rsplit_once('/').map_or(".", |(folder, _)| folder))
        })
    }),
    ("basename", |run| {
        if let [path] = run.arguments {
            run.stdout = Stream::Names([path.file_name()].into());
        }
    }),
    ("mktemp", |run| run.print("/tmp/tmp.XXXXXXXXXX")),
    ("read mapfile readarray", read),
    ("unset getopts", |run| {
        run.arguments.iter().for_each(|name| run.shell.set(&name.text(), None))
    }),
    ("shift", |run| run.shell.set_arguments(None)),
    ("eval", |run| evaluate(run, run.arguments)),
    ("trap", |run| {
        evaluate(
            run,
            run.arguments.get(..1).filter(|_| run.arguments.len() > 1).unwrap_or_default(),
        )
    }),
    ("source .", source),
];

fn echo(run: &mut Run) {
    let is_flag = |word: &&Word| {
        word.text().strip_prefix('-').is_some_and(|flags| {
            !flags.is_empty() && flags.chars().all(|flag| "neE".contains(flag))
        })
    };
    let flags: String = run.arguments.iter().take_while(is_flag).map(Word::text).collect();
    let words: Vec<_> = run.arguments.iter().skip_while(is_flag).cloned().collect();
    if words.iter().any(|word| word.known().is_none())
        || words.iter().any(|word| word.glob().is_some())
    {
        return run.stdout = Stream::Names(words.into());
    }
    let text = words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    let text = if flags.contains('e') { unescape(&text) } else { text };
    run.print(if flags.contains('n') { text } else { text + "\n" });
}

/// Only `%s` is followed.
fn printf(run: &mut Run) {
    let Some(words) = run.arguments.iter().map(Word::known).collect::<Option<Vec<_>>>() else {
        return;
    };
    let Some((format, values)) = words
        .split_first()
        .filter(|(format, _)| !format.replace("%s", "").contains('%') && !format.starts_with('-'))
    else {
        return;
    };
    if format.len().saturating_mul(values.len()) > 1 << 20 {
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
            return run.print(text);
        }
    }
}

fn unescape(text: &str) -> String {
    let pieces: Vec<_> =
        text.split("\\\\").map(|piece| piece.replace("\\n", "\n").replace("\\t", "\t")).collect();
    pieces.join("\\")
}

fn change_folder(run: &mut Run) {
    let target = run.options("").operands.pop().unwrap_or_else(|| Word::unquoted("~"));
    let folder = if target.text() == "-" {
        run.shell.scope.previous_folders.pop().flatten()
    } else {
        run.folder_named(&target)
    };
    // A `cd` that fails leaves the rest of the command running where it was.
    let could_be_new = !run.shell.effects.opaque.is_empty()
        || run.shell.effects.files.iter().any(|file| file.access == Access::Write);
    let is_missing = |folder: &String| {
        run.shell.scene.is_folder(&run.shell.scene.locate("", folder)) == Some(false)
    };
    if could_be_new || !target.is_exact() || !folder.as_ref().is_some_and(is_missing) {
        let previous = std::mem::replace(
            &mut run.shell.scope.cwd,
            folder.filter(|folder| folder.len() < 4096),
        );
        run.shell.scope.previous_folders.push(previous);
    }
    run.print("");
}

fn print_path(run: &mut Run, path: &Word, part: fn(&str) -> &str) {
    if let Some(resolved) =
        run.folder_named(path).filter(|path_text| path.is_exact() && path_text.starts_with('/'))
    {
        run.print(part(&resolved));
    }
}

/// As in `find … | while read file`, where the variable stands for every line.
fn read(run: &mut Run) {
    let names = run.options("-d -n -N -p -t -u").operands;
    let lines = matches!(run.stdin, Stream::Names(_)).then(|| run.stdin.words("").into());
    for name in &names {
        run.shell.set(&name.text(), lines.clone().filter(|_| names.len() == 1));
    }
}

fn evaluate(run: &mut Run, words: &[Word]) {
    if words.iter().any(|word| word.known().is_none()) {
        run.opaque();
    }
    // An unknown part reads as it was written, and so is unknown again.
    let script = words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    run.stdout = run.shell.script(&script, run.stdin);
}

fn source(run: &mut Run) {
    let Some(file) = run.arguments.first() else { return };
    run.read([file]);
    match run.content_of(file) {
        Some(script) => run.stdout = run.shell.script(&script, run.stdin),
        None => run.opaque(),
    }
}
