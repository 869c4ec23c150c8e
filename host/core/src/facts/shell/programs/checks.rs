//! Test runners, compilers and linters: the commands that can serve as the check.

use super::family::Family;
use crate::event::{Access, CommandTag, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::word::Word;

const RUNNERS: &str = "pytest py.test unittest nosetests tox nox jest vitest mocha ava rspec phpunit pest paratest ctest bats prove gotestsum cargo-nextest tsc mypy pyright ninja";

const HAVE_TEST_VERB: &str =
    "npm pnpm yarn bun deno cargo go dotnet swift mix make mvn gradle rails rake artisan manage.py";

pub(super) const PROGRAMS: Family = &[
    (RUNNERS, runner),
    (
        "playwright cypress dotnet swift mix zig bazel sbt rake rails flutter dart meson stack cabal deno",
        task_runner,
    ),
    ("mvn mvnw gradle gradlew", |invocation| {
        let goals = invocation.options("-f -pl -p -x --tests").operands;
        let is_release = |goal: &Word| {
            goal.text() == "deploy"
                || (goal.text().starts_with("publish") && !goal.text().ends_with("Local"))
        };
        invocation.tag_if(goals.iter().any(is_release), CommandTag::Publishes);
        runner(invocation);
    }),
    ("make gmake just task", |invocation| {
        let options = invocation.options("-C -f -j? --directory --file");
        let targets: Vec<_> = options
            .operands
            .iter()
            .map(Word::text)
            .filter(|target| !target.contains('=') && target.parse::<u32>().is_err())
            .collect();
        invocation.tag_if(targets.is_empty() && !options.has("-n --version"), CommandTag::Checks);
        for target in &targets {
            task(invocation, target);
        }
        invocation.record_opaque();
    }),
    ("go", |invocation| {
        invocation.tag_if(
            list_contains("test build vet", &invocation.options("-C").operand(0)),
            CommandTag::Checks,
        );
        invocation.record_opaque();
    }),
    ("cc gcc g++ c++ clang clang++ rustc", |invocation| {
        invocation.write(&invocation.options("-o").value("-o"));
        invocation.record_opaque();
    }),
];

/// Returns whether the program runs a check regardless of its arguments.
pub(in crate::facts) fn is_test_runner(program: &str) -> bool {
    list_contains(RUNNERS, program)
}

/// Returns whether a command that runs elsewhere, and so is not analyzed, runs tests.
pub(super) fn runs_tests(command: &[Word]) -> bool {
    let words: Vec<_> = command.iter().map(Word::text).collect();
    let is_launcher =
        |word: &&String| list_contains("npx python python3 -m php uv poetry bundle run exec", word);
    let mut rest = words.iter().skip_while(is_launcher);
    let program = rest.next().and_then(|path| path.rsplit('/').next());
    program.is_some_and(is_test_runner)
        || (program.is_some_and(|name| list_contains(HAVE_TEST_VERB, name))
            && rest.find(|word| *word != "run").is_some_and(|verb| verb == "test"))
}

pub(super) fn check(invocation: &mut Invocation) {
    invocation.tag(CommandTag::Checks);
    invocation.record_opaque();
}

fn runner(invocation: &mut Invocation) {
    let options = invocation.options("-k -m -p -t -c -n -o");
    // Recording the test files as read shows that they exist, which a replay cannot otherwise know.
    let files: Vec<_> =
        options.operands.iter().filter_map(Word::known).filter(|path| path.contains('/')).collect();
    let files: Vec<_> =
        files.iter().filter_map(|path| path.split("::").next()).map(Word::literal).collect();
    invocation.record_access(Access::Read, &files, &[FileTag::Metadata]);
    invocation.tag_if(!options.has("--version --help -h --collect-only --co"), CommandTag::Checks);
    invocation.record_opaque();
}

fn task_runner(invocation: &mut Invocation) {
    let options = invocation.options("");
    task(invocation, &options.operand(usize::from(options.operand(0) == "task")));
    // By convention, Rake's default task runs the tests.
    invocation.tag_if(
        invocation.program == "rake" && invocation.arguments.is_empty(),
        CommandTag::Checks,
    );
    invocation.tag_if(list_contains("push publish", &options.operand(1)), CommandTag::Publishes);
    invocation.record_opaque();
}

/// Guesses what a task does from its name, such as `test:unit` or `deploy-prod`.
pub(super) fn task(invocation: &mut Invocation, name: &str) {
    let has_word = |words: &str| {
        name.split(|character: char| !character.is_ascii_alphanumeric())
            .any(|word| list_contains(words, word))
    };
    let is_check = has_word("test tests check build compile lint typecheck verify spec ci e2e all");
    invocation.tag_if(is_check, CommandTag::Checks);
    invocation.tag_if(
        !is_check && has_word("publish deploy") && !has_word("local dry"),
        CommandTag::Publishes,
    );
}

/// Analyzes a program that is in no table.
pub(super) fn unknown_program(invocation: &mut Invocation) {
    unknown_script(invocation, invocation.program);
}

/// A script with unknown content is opaque. It counts as a check if its name suggests one.
pub(super) fn unknown_script(invocation: &mut Invocation, path: &str) {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    let runs_tests =
        list_contains("test tests runtests run_tests run-tests run_test doctest check ci", stem)
            || is_test_runner(&name)
            || (path.starts_with("tests/") && stem.starts_with("run"));
    invocation.tag_if(runs_tests, CommandTag::Checks);
    invocation.record_opaque();
}
