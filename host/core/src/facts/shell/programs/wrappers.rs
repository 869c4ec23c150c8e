//! Programs that run another program, or a script.

use super::checks;
use super::family::Family;
use crate::event::CallTag;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Family = &[
    ("sh bash dash zsh ksh ash", shell),
    ("builtin nohup setsid unbuffer busybox chronic cross-env valgrind", |invocation| {
        wrap(invocation, "", 0)
    }),
    ("exec", |invocation| wrap(invocation, "-a", 0)),
    ("caffeinate", |invocation| wrap(invocation, "-t -w", 0)),
    ("xvfb-run", |invocation| wrap(invocation, "-e -f -n -p -s -w --server-args --server-num", 0)),
    ("command", |invocation| {
        if invocation.leading_options("").has("-v -V") {
            invocation.tag_call(CallTag::Searches)
        } else {
            wrap(invocation, "", 0)
        }
    }),
    ("sudo doas", |invocation| wrap(invocation, "-u -g -p -C -h -r -t -U --user --group", 0)),
    ("nice ionice", |invocation| wrap(invocation, "-n -c -p --adjustment --class", 0)),
    ("stdbuf", |invocation| wrap(invocation, "-i -o -e", 0)),
    ("time", |invocation| wrap(invocation, "-f -o --format --output", 0)),
    ("strace ltrace", |invocation| wrap(invocation, "-e -o -p -s -u -E -P --output", 0)),
    ("timeout gtimeout", |invocation| wrap(invocation, "-s --signal -k --kill-after", 1)),
    ("taskset chrt", |invocation| wrap(invocation, "", 1)),
    ("flock su runuser script", |invocation| {
        match invocation.options("-c --command -w -u").value("-c --command") {
            Some(script) => in_new_shell(invocation, &script.text(), &[]),
            None if invocation.program == "flock" => wrap(invocation, "-w -E", 1),
            None => invocation.record_opaque(),
        }
    }),
    ("env", |invocation| {
        let options = invocation.leading_options("-u --unset -C --chdir -S --split-string");
        match options.value("-S --split-string") {
            Some(line) => in_new_shell(invocation, &line.text(), &[]),
            None => invocation.in_dir(options.value("-C --chdir").as_ref(), |invocation| {
                wrap(invocation, "-u --unset -C --chdir", 0)
            }),
        }
    }),
    ("watch", |invocation| {
        invocation.tag_call(CallTag::Waits);
        let words: Vec<_> =
            invocation.leading_options("-n --interval").operands.iter().map(Word::text).collect();
        in_new_shell(invocation, &words.join(" "), &[]);
    }),
    // These give credentials or settings to the command after `--`.
    ("aws-vault chamber doppler dotenv dotenvx infisical op", |invocation| {
        invocation.record_opaque();
        let separator = invocation.arguments.iter().position(|word| word.text() == "--");
        invocation.run(
            separator.and_then(|index| invocation.arguments.get(index + 1..)).unwrap_or_default(),
        );
    }),
    ("xargs parallel", xargs),
];

/// Analyzes the command that follows the wrapper's options, `skipped` operands and any assignments.
pub(super) fn wrap(invocation: &mut Invocation, value_options: &str, skipped: usize) {
    let options = invocation.leading_options(value_options);
    let words = options.operands_from(skipped);
    let (assignments, command) = words.split_at(
        words.iter().take_while(|word| word.text() == "-" || assignment(word).is_some()).count(),
    );
    if assignments.is_empty() {
        return invocation.run(command);
    }
    let stdin = invocation.stdin;
    invocation.wrap(command, |shell| {
        shell.subshell(|shell| {
            for (name, value) in assignments.iter().filter_map(assignment) {
                shell.bind(&name, [value].into());
                shell.scope.assignments.export(&name);
            }
            shell.nested(|shell| shell.execute(command, stdin))
        })
    });
}

fn assignment(word: &Word) -> Option<(String, Word)> {
    word.split_assignment().filter(|(name, _)| !name.contains('/'))
}

fn shell(invocation: &mut Invocation) {
    let options = invocation.leading_options("-o -O --rcfile --init-file");
    let script = match options.operands.first() {
        _ if options.has("-n --version") => return,
        Some(script) if options.has("-c") => {
            if script.known().is_none() {
                invocation.record_opaque();
            }
            return in_new_shell(invocation, &script.text(), options.operands_from(2));
        }
        Some(file) if !options.has("-s") && file.text() != "-" => {
            invocation.read([file]);
            invocation.written_content(file)
        }
        _ => invocation.stdin.text().map(Into::into),
    };
    match script {
        Some(script) => in_new_shell(invocation, &script, options.operands_from(1)),
        None => checks::unknown_script(invocation, &options.operand(0)),
    }
}

pub(super) fn in_new_shell(invocation: &mut Invocation, script: &str, arguments: &[Word]) {
    // A script that was read from standard input has consumed that input.
    let stdin =
        if invocation.stdin.text() == Some(script) { &Stream::Unknown } else { invocation.stdin };
    invocation.wrap(arguments, |shell| {
        shell.subshell(|shell| {
            shell.set_arguments(Some(arguments));
            shell.script(script, stdin)
        })
    });
}

fn xargs(invocation: &mut Invocation) {
    let options = invocation.leading_options(
        "-I -i? -a --arg-file -d --delimiter -E -L -n --max-args -P --max-procs -s -j",
    );
    let mut command = options.operands.clone();
    let input = match command.iter().position(|word| word.text() == ":::") {
        Some(separator) => command.split_off(separator).split_off(1),
        None if options.has("-a --arg-file") => vec![Word::unknown("$(cat …)")],
        None => invocation.stdin.words("$(…)"),
    };
    let input: Vec<_> = input
        .into_iter()
        .flat_map(|word| invocation.shell.glob_matches(&word).unwrap_or_else(|| vec![word]))
        .collect();
    let placeholder = options
        .value("-I -i --replace")
        .map_or_else(|| "{}".to_owned(), |placeholder| placeholder.text());
    if !command.is_empty() && !command.iter().any(|word| word.text().contains(&placeholder)) {
        command.push(Word::literal(&placeholder));
    }
    run_for_each(invocation, &command, &placeholder, &input);
    invocation.stdout = Stream::Unknown;
}

/// Analyzes a command with each value in place of the placeholder.
pub(super) fn run_for_each(
    invocation: &mut Invocation,
    command: &[Word],
    placeholder: &str,
    values: &[Word],
) {
    let is_placeholder = |word: &Word| word.text() == placeholder;
    let takes_a_list = command.iter().filter(|word| word.text().contains(placeholder)).count() == 1
        && command.iter().any(is_placeholder)
        && !command.first().is_some_and(|program| list_contains("sh bash", &program.text()));
    if takes_a_list {
        let words: Vec<_> = command
            .iter()
            .flat_map(|word| if is_placeholder(word) { values } else { std::slice::from_ref(word) })
            .cloned()
            .collect();
        return invocation.run(&words);
    }
    let run_with = |invocation: &mut Invocation, value: &Word| {
        invocation.run(
            &command.iter().map(|word| word.substitute(placeholder, value)).collect::<Vec<_>>(),
        );
    };
    let mut remaining = values;
    while let Some((value, rest)) =
        remaining.split_first().filter(|_| invocation.shell.can_iterate())
    {
        run_with(invocation, value);
        remaining = rest;
    }
    if !remaining.is_empty() {
        invocation.shell.skip_values(remaining);
        run_with(invocation, &Word::unknown("$(…)"));
    }
}
