//! Programs that run another program, or a script.

use super::{checks, scripts};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::Data;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

pub(super) fn env(invocation: &mut Invocation) {
    let options = invocation.leading_options("-u --unset -C --chdir -S --split-string");
    match options.value("-S --split-string") {
        Some(line) => in_new_shell(invocation, &line.text(), &[]),
        None if invocation.arguments.is_empty() => invocation.print_data(Data::Environment),
        None => invocation.in_dir(options.value("-C --chdir").as_ref(), |invocation| {
            run_with_assignments(invocation, &options.operands)
        }),
    }
}

pub(super) fn watch(invocation: &mut Invocation) {
    let words: Vec<_> =
        invocation.leading_options("-n --interval").operands.iter().map(Word::text).collect();
    in_new_shell(invocation, &words.join(" "), &[]);
}

/// Analyzes a command that can start with assignments.
pub(super) fn run_with_assignments(invocation: &mut Invocation, words: &[Word]) {
    // In `env $(cat .env) app`, the unknown word holds assignments.
    let is_setting = |word: &&Word| {
        let text = word.text();
        text == "-"
            || assignment(word).is_some()
            || (text.starts_with("$(") && text.contains(".env"))
    };
    let (assignments, command) = words.split_at(words.iter().take_while(is_setting).count());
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

pub(super) fn shell(invocation: &mut Invocation) {
    let options = invocation.leading_options("-o -O --rcfile --init-file");
    let script = match options.operands.first() {
        _ if options.has("-n --version") => return,
        Some(script) if options.has("-c") => {
            scripts::tag_download_in_text(invocation, &script.text());
            if script.known().is_none() {
                invocation.record_opaque();
            }
            return in_new_shell(invocation, &script.text(), options.operands_from(2));
        }
        Some(file) if !options.has("-s") && file.text() != "-" => {
            invocation.read([file]);
            scripts::tag_download_in_file(invocation, Some(file));
            let written = invocation.written_content(file);
            if written.is_none() {
                scripts::follow_file(invocation, file, options.operands_from(1));
            }
            written
        }
        _ => {
            scripts::tag_download_in_file(invocation, None);
            invocation.stdin.text().map(Into::into)
        }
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

pub(super) fn xargs(invocation: &mut Invocation) {
    let options = invocation.leading_options(
        "-I -J -R -S -i? -a --arg-file -d --delimiter -E -L -n --max-args -P --max-procs -s -j",
    );
    let mut command = options.operands.clone();
    // Without a command, it prints its input.
    invocation.is_filter = command.first().is_none_or(|program| program.text() == "echo");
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
        .value("-I -J -i --replace")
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
