//! Test runners, compilers and linters: the commands that can decide "done".

use super::Table;
use crate::event::{Access, CommandTag, FileTag};
use crate::facts::shell::options::lists;
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

const RUNNERS: &str = "pytest py.test unittest nosetests tox nox jest vitest mocha ava rspec phpunit ctest bats prove tsc mypy pyright ninja";

pub(super) const PROGRAMS: Table = &[
    (RUNNERS, runner),
    (
        "playwright cypress dotnet swift mix zig bazel sbt rake rails flutter dart meson stack cabal deno",
        by_verb,
    ),
    ("mvn mvnw gradle gradlew", |run| {
        let goals = run.options("-f -pl -p -x --tests").operands;
        let is_release = |goal: &Word| {
            goal.text() == "deploy"
                || (goal.text().starts_with("publish") && !goal.text().ends_with("Local"))
        };
        run.tag_if(goals.iter().any(is_release), CommandTag::Publishes);
        runner(run);
    }),
    ("make gmake just task", |run| {
        let options = run.options("-C -f -j? --directory --file");
        let targets: Vec<_> = options
            .operands
            .iter()
            .map(Word::text)
            .filter(|target| !target.contains('=') && target.parse::<u32>().is_err())
            .collect();
        run.tag_if(options.has("-n"), CommandTag::DryRun);
        run.tag_if(targets.is_empty() && !options.has("-n --version"), CommandTag::Checks);
        for target in &targets {
            task(run, target);
        }
        run.opaque();
    }),
    ("go", |run| {
        run.tag_if(lists("test build vet", &run.options("-C").operand(0)), CommandTag::Checks);
        run.opaque();
    }),
    ("cc gcc g++ c++ clang clang++ rustc", |run| {
        run.write(&run.options("-o").value("-o"));
        run.opaque();
    }),
];

/// Whether it checks whatever its arguments are.
pub(in crate::facts) fn is_test_runner(program: &str) -> bool {
    lists(RUNNERS, program)
}

pub(super) fn check(run: &mut Run) {
    run.tag(CommandTag::Checks);
    run.opaque();
}

fn runner(run: &mut Run) {
    let options = run.options("-k -m -p -t -c -n -o");
    // The tests that it is pointed at are there, which a replay has no other way to know.
    let files: Vec<_> =
        options.operands.iter().filter_map(Word::known).filter(|path| path.contains('/')).collect();
    let files: Vec<_> =
        files.iter().filter_map(|path| path.split("::").next()).map(Word::literal).collect();
    run.touch(Access::Read, &files, &[FileTag::Metadata]);
    run.tag_if(!options.has("--version --help -h --collect-only --co"), CommandTag::Checks);
    run.opaque();
}

fn by_verb(run: &mut Run) {
    let options = run.options("");
    task(run, &options.operand(0));
    run.tag_if(lists("push publish", &options.operand(1)), CommandTag::Publishes);
    run.opaque();
}

/// What a task does can only be told from its name, such as `test:unit` or `deploy-prod`.
pub(super) fn task(run: &mut Run, name: &str) {
    let has_word = |words: &str| {
        name.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| lists(words, word))
    };
    let is_check = has_word("test tests check build compile lint typecheck verify spec ci e2e all");
    run.tag_if(is_check, CommandTag::Checks);
    run.tag_if(
        !is_check && has_word("publish deploy") && !has_word("local dry"),
        CommandTag::Publishes,
    );
}

/// A program that is in no table.
pub(super) fn by_name(run: &mut Run) {
    script_named(run, run.program);
}

/// A script that can't be seen into is opaque, and a check if it is named like one.
pub(super) fn script_named(run: &mut Run, path: &str) {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    let runs_tests =
        lists("test tests runtests run_tests run-tests run_test doctest check ci", stem)
            || (path.starts_with("tests/") && stem.starts_with("run"));
    run.tag_if(runs_tests, CommandTag::Checks);
    run.opaque();
}
