//! Applies the rules that the data files have for a program.

use super::{
    analyzers, checks, cmdlets, databases, editors, elsewhere, inline_code, network, scripts,
    tasks, wrappers,
};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::{
    Condition, Effect, Place, Program, has_verb, matches_arguments,
};
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

/// Records the effects of the program that `path` names.
pub(in crate::facts::shell) fn analyze(invocation: &mut Invocation, path: &Word) {
    if path.text().contains('/') {
        if let Some(text) = invocation.written_content(path) {
            return match text.lines().next().filter(|line| line.starts_with("#!")) {
                Some(line) if !line.contains("sh") => inline_code::scan(invocation, &text),
                _ => wrappers::in_new_shell(invocation, &text, invocation.arguments),
            };
        }
        // A project's `scripts/test` is not the builtin `test`, but its `gradlew` is Gradle.
        let is_known_tool =
            invocation.known.is_some_and(|known| known.is_test_runner || known.is_script);
        if !is_known_tool && scripts::follow_executable(invocation, path) {
            return checks::unknown_script(invocation, invocation.program);
        }
        // A project's own program can have the name of one that only reads.
        let is_projects = !path.is_absolute() && !path.text().starts_with('~');
        if is_projects && invocation.known.is_some_and(|known| !known.is_opaque) {
            invocation.record_opaque();
        }
    }
    match invocation.known {
        Some(program) => apply_rules(invocation, program),
        None => checks::unknown_script(invocation, invocation.program),
    }
}

fn apply_rules(invocation: &mut Invocation, program: &'static Program) {
    let options = if program.has_options_first {
        invocation.leading_options(program.value_options)
    } else {
        invocation.parse()
    };
    let operands: Vec<_> = options.operands.iter().map(Word::text).collect();
    let mut is_opaque = program.is_opaque;
    for rule in program.rules {
        let holds = |condition: &Condition| match *condition {
            Condition::Program(names) => list_contains(names, invocation.program),
            Condition::Arguments(patterns) => {
                patterns.iter().any(|pattern| matches_arguments(pattern, &options, &operands))
            }
            Condition::Verb(verbs) => has_verb(&program.verb, verbs, &options.operands),
            Condition::Variable(names) => {
                names.split(' ').any(|name| invocation.shell.scope.assignments.get(name).is_some())
            }
            Condition::Given(data) => invocation.is_given(data),
        };
        let lacks_command = |effect: &Effect| match *effect {
            Effect::Run(selector, _, place) if place != Place::Host => {
                inner_command(invocation, &options, selector).is_empty()
            }
            Effect::Code(selector) => options.select(selector).is_empty(),
            _ => false,
        };
        if !rule.conditions.iter().all(holds) || rule.effects.iter().any(lacks_command) {
            continue;
        }
        #[cfg(test)]
        invocation
            .shell
            .matched_rules
            .extend(selects_something(rule.effects, &options).then_some(rule));
        for effect in rule.effects {
            apply(invocation, &options, effect);
            is_opaque = match *effect {
                Effect::Opaque(is_opaque) => is_opaque,
                // These record what is opaque themselves.
                Effect::Analyze(_) | Effect::CmdletFor(_) | Effect::Run(..) => false,
                _ => is_opaque,
            };
        }
        if rule.is_last {
            break;
        }
    }
    if is_opaque {
        invocation.record_opaque();
    }
}

fn apply(invocation: &mut Invocation, options: &Options, effect: &Effect) {
    let first = |selector| options.select(selector).into_iter().next();
    match *effect {
        Effect::Tag(tag) => invocation.tag(tag),
        Effect::CallTag(tag) => invocation.tag_call(tag),
        Effect::Files(selector, access, tags) => {
            invocation.record_access(access, &options.select(selector), tags)
        }
        Effect::Format(selector) => editors::format(invocation, &options.select(selector)),
        Effect::Fetch(selector) => invocation.connect(first(selector).as_ref(), false),
        Effect::Send(selector) => invocation.connect(first(selector).as_ref(), true),
        Effect::Post(selector) => network::post(invocation, &options.select(selector)),
        Effect::Run(selector, directory, place) => {
            let command = inner_command(invocation, options, selector);
            let is_script = selector.starts_with('-') && selector != "--";
            match place {
                Place::Here if is_script => {
                    let script = command.last().map(Word::text).unwrap_or_default();
                    wrappers::in_new_shell(invocation, &script, &[])
                }
                Place::Here => invocation.in_dir(first(directory).as_ref(), |invocation| {
                    wrappers::run_with_assignments(invocation, &command)
                }),
                Place::Host => elsewhere::on_host(invocation, first("$1").as_ref(), &command),
                _ => elsewhere::in_container(invocation, place, &command, is_script),
            }
        }
        Effect::Task(selector) => {
            tasks::guess(invocation, &first(selector).unwrap_or_default().text())
        }
        Effect::Code(selector) => {
            inline_code::scan(invocation, &first(selector).unwrap_or_default().text())
        }
        Effect::CmdletFor(command) => cmdlets::run_on_paths(invocation, command),
        Effect::Database(change) => databases::connect(invocation, options, change, Place::Here),
        Effect::Statements(statements, files, place) => {
            let (statements, files) = (options.select(statements), options.select(files));
            let change = databases::classify(invocation, &statements, &files);
            databases::connect(invocation, options, change, place)
        }
        Effect::Prints(data) => invocation.print_data(data),
        Effect::Hides(data) => invocation.hidden.push(data),
        Effect::Analyze(analyzer) => analyzers::run(analyzer, invocation),
        Effect::Opaque(_) => {}
    }
}

/// Returns the command that starts after `--` or at an operand, or that is an option's value.
fn inner_command(invocation: &Invocation, options: &Options, selector: &str) -> Vec<Word> {
    let arguments = invocation.arguments;
    if selector == "--" {
        let mut parts = arguments.splitn(2, |word| word.text() == "--");
        return parts.nth(1).unwrap_or_default().to_vec();
    }
    let Some(Ok(position)) = selector.strip_prefix('$').map(str::parse::<usize>) else {
        return options.values(selector);
    };
    // Options can come before each operand, but those after the last belong to the inner command.
    let operands =
        |words: &[Word]| Options::parse_leading(words, invocation.value_options()).operands;
    (1..position).fold(operands(arguments), |rest, _| operands(rest.get(1..).unwrap_or_default()))
}

/// Returns `false` if the effects apply to some of the arguments, and there are none.
#[cfg(test)]
fn selects_something(effects: &[Effect], options: &Options) -> bool {
    effects.iter().all(|effect| match *effect {
        Effect::Files(selector, ..)
        | Effect::Task(selector)
        | Effect::Fetch(selector)
        | Effect::Send(selector) => selector == "?" || !options.select(selector).is_empty(),
        _ => true,
    })
}
