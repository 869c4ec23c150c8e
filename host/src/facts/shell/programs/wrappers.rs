//! Programs that run another program, or a script.

use super::Table;
use crate::event::CallTag;
use crate::facts::shell::Stream;
use crate::facts::shell::options::lists;
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    ("sh bash dash zsh ksh ash", shell),
    ("builtin nohup setsid unbuffer busybox chronic cross-env valgrind", |run| wrap(run, "", 0)),
    ("exec", |run| wrap(run, "-a", 0)),
    ("caffeinate", |run| wrap(run, "-t -w", 0)),
    ("xvfb-run", |run| wrap(run, "-e -f -n -p -s -w --server-args --server-num", 0)),
    ("command", |run| {
        if run.leading_options("").has("-v -V") {
            run.mark(CallTag::Searches)
        } else {
            wrap(run, "", 0)
        }
    }),
    ("sudo doas", |run| wrap(run, "-u -g -p -C -h -r -t -U --user --group", 0)),
    ("nice ionice", |run| wrap(run, "-n -c -p --adjustment --class", 0)),
    ("stdbuf", |run| wrap(run, "-i -o -e", 0)),
    ("time", |run| wrap(run, "-f -o --format --output", 0)),
    ("strace ltrace", |run| wrap(run, "-e -o -p -s -u -E -P --output", 0)),
    ("timeout gtimeout", |run| wrap(run, "-s --signal -k --kill-after", 1)),
    ("taskset chrt", |run| wrap(run, "", 1)),
    ("flock su runuser script", |run| {
        match run.options("-c --command -w -u").value("-c --command") {
            Some(script) => in_new_shell(run, &script.text(), &[]),
            None if run.program == "flock" => wrap(run, "-w -E", 1),
            None => run.opaque(),
        }
    }),
    ("env", |run| {
        let options = run.leading_options("-u --unset -C --chdir -S --split-string");
        match options.value("-S --split-string") {
            Some(line) => in_new_shell(run, &line.text(), &[]),
            None => run.within(options.value("-C --chdir").as_ref(), |run| {
                wrap(run, "-u --unset -C --chdir", 0)
            }),
        }
    }),
    ("watch", |run| {
        run.mark(CallTag::Waits);
        let words: Vec<_> =
            run.leading_options("-n --interval").operands.iter().map(Word::text).collect();
        in_new_shell(run, &words.join(" "), &[]);
    }),
    ("xargs parallel", xargs),
];

/// Runs what follows its options, `skipped` operands of its own, and any assignments.
pub(super) fn wrap(run: &mut Run, valued: &str, skipped: usize) {
    let options = run.leading_options(valued);
    let words = options.operands_from(skipped);
    let (assignments, command) = words.split_at(
        words.iter().take_while(|word| word.text() == "-" || assignment(word).is_some()).count(),
    );
    if assignments.is_empty() {
        return run.run(command);
    }
    let stdin = run.stdin;
    run.stdout = run.shell.subshell(|shell| {
        for (name, value) in assignments.iter().filter_map(assignment) {
            shell.set(&name, Some([value].into()));
        }
        shell.nested(|shell| shell.execute(command, stdin))
    });
}

fn assignment(word: &Word) -> Option<(String, Word)> {
    word.split_assignment().filter(|(name, _)| !name.contains('/'))
}

fn shell(run: &mut Run) {
    let options = run.leading_options("-o -O --rcfile --init-file");
    let script = match options.operands.first() {
        _ if options.has("-n --version") => return,
        Some(script) if options.has("-c") => {
            if script.known().is_none() {
                run.opaque();
            }
            return in_new_shell(run, &script.text(), options.operands_from(2));
        }
        Some(file) if !options.has("-s") && file.text() != "-" => {
            run.read([file]);
            run.content_of(file)
        }
        _ => run.stdin.text().map(Into::into),
    };
    match script {
        Some(script) => in_new_shell(run, &script, options.operands_from(1)),
        None => super::checks::script_named(run, &options.operand(0)),
    }
}

pub(super) fn in_new_shell(run: &mut Run, script: &str, arguments: &[Word]) {
    // A script on standard input has used that up.
    let stdin = if run.stdin.text() == Some(script) { &Stream::Unknown } else { run.stdin };
    run.stdout = run.shell.subshell(|shell| {
        shell.set_arguments(Some(arguments));
        shell.script(script, stdin)
    });
}

fn xargs(run: &mut Run) {
    let options = run.leading_options(
        "-I -i? -a --arg-file -d --delimiter -E -L -n --max-args -P --max-procs -s -j",
    );
    let mut command = options.operands.clone();
    let input = match command.iter().position(|word| word.text() == ":::") {
        Some(separator) => command.split_off(separator).split_off(1),
        None if options.has("-a --arg-file") => vec![Word::unknown("$(cat …)")],
        None => run.stdin.words("$(…)"),
    };
    let input: Vec<_> = input
        .into_iter()
        .flat_map(|word| run.shell.matches_of(&word).unwrap_or_else(|| vec![word]))
        .collect();
    let placeholder = options
        .value("-I -i --replace")
        .map_or_else(|| "{}".to_owned(), |placeholder| placeholder.text());
    if !command.is_empty() && !command.iter().any(|word| word.text().contains(&placeholder)) {
        command.push(Word::literal(&placeholder));
    }
    run_for_each(run, &command, &placeholder, &input);
    run.stdout = Stream::Unknown;
}

/// Runs a command with each value in place of the placeholder.
pub(super) fn run_for_each(run: &mut Run, command: &[Word], placeholder: &str, values: &[Word]) {
    const MAX_RUNS: usize = 64;
    let is_placeholder = |word: &Word| word.text() == placeholder;
    let takes_a_list = command.iter().filter(|word| word.text().contains(placeholder)).count() == 1
        && command.iter().any(is_placeholder)
        && !command.first().is_some_and(|program| lists("sh bash", &program.text()));
    if takes_a_list {
        let words: Vec<_> = command
            .iter()
            .flat_map(|word| if is_placeholder(word) { values } else { std::slice::from_ref(word) })
            .cloned()
            .collect();
        return run.run(&words);
    }
    let unknown = [Word::unknown("$(…)")];
    for value in if values.len() > MAX_RUNS { &unknown } else { values } {
        run.run(
            &command.iter().map(|word| word.substitute(placeholder, value)).collect::<Vec<_>>(),
        );
    }
}
